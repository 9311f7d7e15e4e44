//! Labels and metadata as texts to index, and tests of those texts. PostgreSQL stores them, so they are part of the format.
//!
//! `{"price": 5}` has one term: the key's prefix, a letter for the type, and digits that sort as numbers do. A range of
//! prices is then a range of terms.

use std::cmp::Ordering;

use itertools::Itertools;

use super::{Label, Marks, Metadata, Scalar};

pub(super) const LABELLED: &str = "a";
/// Has a mark that is no prediction.
pub(super) const TAUGHT: &str = "t";
pub(super) const ANY_PREDICTED: &str = "q";
const PREDICTED: &str = "p";
const GIVEN: &str = "l";
const REJECTED: &str = "r";
/// In place of a type's letter, for a key whose value holds nothing that a filter can compare.
const INCOMPARABLE: &str = "z";
/// A longer term is cut to this in posting lists and sorts, so that long texts are not held twice.
pub const INDEXED_BYTES: usize = 256;
/// A longer key is hashed, so that it is not repeated for each element of its array.
const LONGEST_PLAIN_KEY: usize = 24;

/// The part of an image that a term comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Marks,
    Metadata,
    Exif,
}

#[derive(Clone)]
pub enum Test {
    /// In order.
    OneOf(Vec<Box<str>>),
    Within(Vec<Edge<String>>),
}

impl Test {
    pub fn one_of(terms: impl IntoIterator<Item = String>) -> Self {
        Self::OneOf(terms.into_iter().map(|term| Box::from(term.as_str())).sorted_unstable().dedup().collect())
    }

    pub fn passes(&self, term: &str) -> bool {
        match self {
            Self::OneOf(terms) => terms.binary_search_by(|one| (**one).cmp(term)).is_ok(),
            Self::Within(edges) => edges.iter().all(|edge| edge.admits(term.cmp(&edge.at))),
        }
    }
}

/// One end of a range.
#[derive(Clone)]
pub struct Edge<T> {
    pub at: T,
    /// The side of it that passes, and whether the edge itself does.
    pub side: Ordering,
    pub inclusive: bool,
}

impl<T> Edge<T> {
    /// Takes how a value compares with the edge.
    pub fn admits(&self, order: Ordering) -> bool {
        order == self.side || (order.is_eq() && self.inclusive)
    }
}

/// The range of the terms that begin so. The start must hold a letter, as every term does.
pub(super) fn starting_with(start: &str) -> [Edge<String>; 2] {
    let mut end = start.trim_end_matches(char::MAX).to_owned();
    let next = end.pop().and_then(|last| (last..=char::MAX).nth(1));
    end.extend(next);
    [
        Edge { at: start.to_owned(), side: Ordering::Greater, inclusive: true },
        Edge { at: end, side: Ordering::Less, inclusive: false },
    ]
}

pub fn of_marks(marks: &Marks) -> Vec<String> {
    let mut terms: Vec<String> = marks.labels().map(given).collect();
    if !terms.is_empty() {
        terms.push(LABELLED.to_owned());
    }
    terms.extend(marks.rejected().map(rejected));
    terms.extend(marks.predicted().map(predicted));
    terms.extend(marks.predicted().next().map(|_| ANY_PREDICTED.to_owned()));
    terms.extend(marks.all().iter().find(|mark| !mark.is_predicted()).map(|_| TAUGHT.to_owned()));
    terms
}

/// The key of the label that a term says an image has.
pub fn given_key(term: &str) -> Option<&str> {
    term.strip_prefix(GIVEN)
}

pub fn of_metadata(metadata: &Metadata) -> Vec<String> {
    let mut terms = Vec::new();
    if metadata.is_empty() {
        return terms;
    }
    for (key, value) in metadata.to_map() {
        let prefix = key_prefix(&key);
        let count = terms.len();
        terms.extend(Scalar::all_in(&value).map(|scalar| scalar.sortable_after(&prefix)));
        if terms.len() == count {
            terms.push(prefix + INCOMPARABLE);
        }
    }
    terms
}

pub(super) fn given(label: &Label) -> String {
    [GIVEN, label.key()].concat()
}

pub(super) fn predicted(label: &Label) -> String {
    [PREDICTED, label.key()].concat()
}

pub(super) fn rejected(label: &Label) -> String {
    [REJECTED, label.key()].concat()
}

/// No key's prefix begins another's.
pub(super) fn key_prefix(key: &str) -> String {
    if key.len() <= LONGEST_PLAIN_KEY && !key.contains([':', '\0']) {
        return ["k", key, ":"].concat();
    }
    ["h", &blake3::hash(key.as_bytes()).to_hex()[..LONGEST_PLAIN_KEY]].concat()
}
