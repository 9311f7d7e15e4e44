//! Turns a filter into a bitmap of one shelf's rows, through sorted lists of values that are built on first use.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use parking_lot::Mutex;

use crate::record::{Condition, Filter, Label, Record, Scalar};

const FIELDS_KEPT: usize = 32;
const BITMAPS_KEPT: usize = 32;

#[derive(Default)]
pub struct Fields {
    postings: Cache<Field, Postings>,
    bitmaps: Cache<Filter, FixedBitSet>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Field {
    Labels,
    Rejected,
    Metadata(String),
}

impl Field {
    fn values(&self, record: &Record) -> Vec<Scalar> {
        match self {
            Self::Labels => record.labels.iter().map(|label| text(label.as_str())).collect(),
            Self::Rejected => record.rejected.iter().map(|key| text(key)).collect(),
            Self::Metadata(key) => record.metadata.get(key).iter().flat_map(Scalar::all_in).collect(),
        }
    }
}

fn text(text: &str) -> Scalar {
    Scalar::Text(text.into())
}

impl Fields {
    /// The rows that pass, dead ones included.
    pub fn matching(&self, records: &[Arc<Record>], filter: &Filter) -> Arc<FixedBitSet> {
        self.bitmaps.get(filter, BITMAPS_KEPT, || {
            let field = |field: Field| self.postings.get(&field, FIELDS_KEPT, || Postings::new(&field, records));
            let bitmap = |rows: &mut dyn Iterator<Item = &[u32]>| {
                let mut bitmap = FixedBitSet::with_capacity(records.len());
                rows.for_each(|rows| rows.iter().for_each(|&row| bitmap.insert(row as usize)));
                bitmap
            };
            let with = |name: Field, value: &str| bitmap(&mut [field(name).equal_to(&text(value))].into_iter());
            let labelled = |label: &Label| with(Field::Labels, label.as_str());
            let rejected = |label: &Label| with(Field::Rejected, &label.key());

            let required = (filter.labels.iter().map(labelled))
                .chain(filter.rejected.iter().map(rejected))
                .chain(filter.labelled.then(|| bitmap(&mut [&field(Field::Labels).rows[..]].into_iter())))
                .chain(filter.metadata.iter().map(|(key, condition)| {
                    bitmap(&mut field(Field::Metadata(key.clone())).passing(condition).into_iter())
                }));
            let forbidden = filter.not_labels.iter().map(labelled).chain(filter.not_rejected.iter().map(rejected));
            let mut passing = FixedBitSet::with_capacity(records.len());
            passing.insert_range(..);
            required.for_each(|rows| passing.intersect_with(&rows));
            forbidden.for_each(|rows| passing.difference_with(&rows));
            passing
        })
    }
}

/// A field's distinct values in order, and the rows of each, end to end.
struct Postings {
    values: Vec<Scalar>,
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Postings {
    fn new(field: &Field, records: &[Arc<Record>]) -> Self {
        let pairs = records
            .iter()
            .zip(0..)
            .flat_map(|(record, row)| field.values(record).into_iter().zip(std::iter::repeat(row)));
        let mut postings = Self { values: Vec::new(), starts: Vec::new(), rows: Vec::new() };
        for (value, row) in pairs.sorted_unstable() {
            if postings.values.last() != Some(&value) {
                postings.values.push(value);
                postings.starts.push(postings.rows.len() as u32);
            }
            postings.rows.push(row);
        }
        postings.starts.push(postings.rows.len() as u32);
        postings
    }

    fn rows_of(&self, first: usize, end: usize) -> &[u32] {
        &self.rows[self.starts[first] as usize..self.starts[end] as usize]
    }

    fn equal_to(&self, value: &Scalar) -> &[u32] {
        self.values.binary_search(value).map_or(&[], |index| self.rows_of(index, index + 1))
    }

    fn passing(&self, condition: &Condition) -> Vec<&[u32]> {
        if let Some(choices) = &condition.choices {
            return choices
                .iter()
                .filter(|choice| condition.place(choice).is_eq())
                .map(|choice| self.equal_to(choice))
                .collect();
        }
        let first = self.values.partition_point(|value| condition.place(value).is_lt());
        let end = self.values.partition_point(|value| condition.place(value).is_le());
        vec![self.rows_of(first, end.max(first))]
    }
}

/// Computes each value once, however many ask at the same time, and forgets one when it is full.
struct Cache<K, V>(Mutex<HashMap<K, Arc<OnceLock<Arc<V>>>>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V> Cache<K, V> {
    fn get(&self, key: &K, capacity: usize, compute: impl FnOnce() -> V) -> Arc<V> {
        let mut slots = self.0.lock();
        let slot = slots.get(key).cloned().unwrap_or_else(|| {
            if slots.len() == capacity {
                slots.extract_if(|_, _| true).next();
            }
            slots.entry(key.clone()).or_default().clone()
        });
        drop(slots);
        slot.get_or_init(|| Arc::new(compute())).clone()
    }
}
