//! The order of a listing by a key of the metadata or of `exif`.
//!
//! Booleans come before numbers and those before text, an array stands where its first element in that order does, and
//! images without such a value come last. Ties go by id.

use std::cmp::Ordering;

use itertools::Itertools;

use super::exif;
use super::terms::{self, Edge, INDEXED_BYTES, Origin};

pub struct Sorting {
    /// Without one, by id alone.
    pub key: Option<String>,
    pub is_descending: bool,
    /// Whether ids go as people read them, and not by their bytes.
    pub is_natural: bool,
    pub after: Option<Position>,
    /// How many to pass over, from there.
    pub offset: usize,
}

/// Where an image stands.
#[derive(Clone)]
pub struct Position {
    /// The start of its term for the key.
    pub term: Option<Vec<u8>>,
    pub id: Box<str>,
}

impl Sorting {
    pub const TERM_BYTES: usize = INDEXED_BYTES;

    /// Whether this is the order in which a catalog keeps its ids.
    pub fn is_plain(&self) -> bool {
        self.key.is_none() && !self.is_descending && !self.is_natural && self.offset == 0
    }

    pub fn origin(&self) -> Origin {
        self.key.as_deref().and_then(exif::sorted_key).map_or(Origin::Metadata, |_| Origin::Exif)
    }

    /// The range of the terms that count.
    pub fn terms(&self) -> Option<[Edge<String>; 2]> {
        let key = self.key.as_deref()?;
        let prefix = terms::key_prefix(exif::sorted_key(key).unwrap_or(key));
        let [booleans, _] = terms::starting_with(&format!("{prefix}b"));
        let [_, texts] = terms::starting_with(&format!("{prefix}t"));
        Some([booleans, texts])
    }

    pub fn compare_terms(&self, one: Option<&[u8]>, other: Option<&[u8]>) -> Ordering {
        match (one, other) {
            (Some(one), Some(other)) => self.directed(one.cmp(other)),
            _ => one.is_none().cmp(&other.is_none()),
        }
    }

    pub fn compare(&self, one: (Option<&[u8]>, &str), other: (Option<&[u8]>, &str)) -> Ordering {
        self.compare_terms(one.0, other.0).then_with(|| self.directed(self.compare_ids(one.1, other.1)))
    }

    /// The first `limit` items past the offset, in order.
    pub fn page<T>(
        &self,
        items: impl Iterator<Item = T>,
        limit: usize,
        compare: impl Fn(&T, &T) -> Ordering,
    ) -> Vec<T> {
        if self.offset == 0 {
            return items.k_smallest_relaxed_by(limit, compare).collect();
        }
        let mut all = items.collect_vec();
        if self.offset >= all.len() {
            return Vec::new();
        }
        all.select_nth_unstable_by(self.offset, &compare);
        all.drain(self.offset..).k_smallest_relaxed_by(limit, compare).collect()
    }

    fn compare_ids(&self, one: &str, other: &str) -> Ordering {
        let naturally =
            if self.is_natural { compare_as_read(one.as_bytes(), other.as_bytes()) } else { Ordering::Equal };
        naturally.then_with(|| one.cmp(other))
    }

    fn directed(&self, order: Ordering) -> Ordering {
        if self.is_descending { order.reverse() } else { order }
    }
}

fn compare_as_read(one: &[u8], other: &[u8]) -> Ordering {
    // Most ids share their folder, which is passed over quickly. A number must be read from its start.
    let shared = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    let start = one[..shared].iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1);
    as_read(&one[start..]).cmp(as_read(&other[start..]))
}

/// An id's letters without their ASCII case, and each of its numbers as a length and digits, so that 2 precedes 10.
fn as_read(id: &[u8]) -> impl Iterator<Item = (u8, usize, &[u8])> {
    id.chunk_by(|one, next| one.is_ascii_digit() && next.is_ascii_digit()).map(|run| {
        if !run[0].is_ascii_digit() {
            return (run[0].to_ascii_lowercase(), 0, &run[..0]);
        }
        let zeros = run.iter().take_while(|&&digit| digit == b'0').count();
        (b'0', run.len() - zeros, &run[zeros..])
    })
}
