//! The order of a listing by a key of the metadata or of `exif`.
//!
//! Booleans come before numbers and those before text, an array stands where its first element in that order does, and
//! images without such a value come last. Ties go by id.

use std::cmp::Ordering;

use super::exif;
use super::terms::{self, Edge, INDEXED_BYTES, Origin};

pub struct Sorting {
    /// Without one, by id alone.
    pub key: Option<String>,
    pub is_descending: bool,
    pub after: Option<Position>,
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
        self.compare_terms(one.0, other.0).then_with(|| self.directed(one.1.cmp(other.1)))
    }

    fn directed(&self, order: Ordering) -> Ordering {
        if self.is_descending { order.reverse() } else { order }
    }
}
