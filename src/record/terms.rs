//! Labels and metadata as texts to index, and a filter as tests of those texts. The table in memory and PostgreSQL
//! both work from these, so a filter means the same in each. PostgreSQL stores them, so they are part of the format.
//!
//! `{"price": 5}` has one term: the key's prefix, a letter for the type, and digits that sort as numbers do. A range of
//! prices is then a range of terms.

use std::cell::LazyCell;
use std::cmp::Ordering;

use super::{Condition, Edge, Filter, Label, Marks, Metadata, Record, Scalar};

const LABELLED: &str = "a";
const GIVEN: &str = "l";
const REJECTED: &str = "r";
/// A longer key is hashed, so that it is not repeated for each element of its array.
const LONGEST_PLAIN_KEY: usize = 24;

/// The part of an image that a term comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Marks,
    Metadata,
}

/// An image passes if it has a term that passes the test or, when `negated`, none.
pub struct Clause {
    pub origin: Origin,
    pub test: Test,
    pub negated: bool,
}

pub enum Test {
    /// In order.
    OneOf(Vec<String>),
    Within(Vec<Edge<String>>),
}

impl Test {
    pub fn passes(&self, term: &str) -> bool {
        match self {
            Self::OneOf(terms) => terms.binary_search_by(|one| one.as_str().cmp(term)).is_ok(),
            Self::Within(edges) => edges.iter().all(|edge| edge.admits(term.cmp(&edge.at))),
        }
    }
}

/// Tests one image at a time, without an index.
pub struct Matcher(Vec<Clause>);

impl Matcher {
    pub fn new(filter: &Filter) -> Self {
        Self(clauses(filter))
    }

    pub fn passes(&self, record: &Record) -> bool {
        let marks = LazyCell::new(|| of_marks(&record.marks));
        let metadata = LazyCell::new(|| of_metadata(&record.metadata));
        self.0.iter().all(|clause| {
            let terms = if clause.origin == Origin::Marks { &*marks } else { &*metadata };
            terms.iter().any(|term| clause.test.passes(term)) != clause.negated
        })
    }
}

pub fn of_marks(marks: &Marks) -> Vec<String> {
    let mut terms: Vec<String> = marks.labels().map(given).collect();
    if !terms.is_empty() {
        terms.push(LABELLED.to_owned());
    }
    terms.extend(marks.rejected().map(rejected));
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
        terms.extend(Scalar::all_in(&value).map(|scalar| scalar.sortable_after(&prefix)));
    }
    terms
}

/// All of them must hold.
pub fn clauses(filter: &Filter) -> Vec<Clause> {
    let on_marks = |mut terms: Vec<String>, negated| {
        terms.sort_unstable();
        Clause { origin: Origin::Marks, test: Test::OneOf(terms), negated }
    };
    let mut required: Vec<String> = filter.labels.iter().map(given).collect();
    required.extend(filter.rejected.iter().map(rejected));
    if filter.labelled {
        required.push(LABELLED.to_owned());
    }
    let mut forbidden: Vec<String> = filter.not_labels.iter().map(given).collect();
    forbidden.extend(filter.not_rejected.iter().map(rejected));

    let mut clauses: Vec<Clause> = required.into_iter().map(|term| on_marks(vec![term], false)).collect();
    if !forbidden.is_empty() {
        clauses.push(on_marks(forbidden, true));
    }
    for (key, condition) in &filter.metadata {
        clauses.push(Clause { origin: Origin::Metadata, test: test(&key_prefix(key), condition), negated: false });
    }
    clauses
}

fn test(prefix: &str, condition: &Condition) -> Test {
    let mut edges = Vec::new();
    for edge in &condition.edges {
        let at = edge.at.sortable_after(prefix);
        // Only values of the edge's own type are inside a range.
        let letter = at.as_bytes()[prefix.len()];
        let first_of = |letter: u8| format!("{prefix}{}", char::from(letter));
        edges.push(Edge { at: first_of(letter), side: Ordering::Greater, inclusive: true });
        edges.push(Edge { at: first_of(letter + 1), side: Ordering::Less, inclusive: false });
        edges.push(Edge { at, side: edge.side, inclusive: edge.inclusive });
    }
    let range = Test::Within(edges);
    let Some(choices) = &condition.choices else { return range };
    let terms = choices.iter().map(|choice| choice.sortable_after(prefix));
    Test::OneOf(terms.filter(|term| range.passes(term)).collect())
}

fn given(label: &Label) -> String {
    [GIVEN, label.key()].concat()
}

fn rejected(label: &Label) -> String {
    [REJECTED, label.key()].concat()
}

/// No key's prefix begins another's.
fn key_prefix(key: &str) -> String {
    if key.len() <= LONGEST_PLAIN_KEY && !key.contains([':', '\0']) {
        return ["k", key, ":"].concat();
    }
    ["h", &blake3::hash(key.as_bytes()).to_hex()[..LONGEST_PLAIN_KEY]].concat()
}
