//! A segment of the index with its rows' records, and the ways of finding a row without searching.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use fixedbitset::FixedBitSet;
use hashbrown::{DefaultHashBuilder, HashTable};
use itertools::Itertools;

use super::fields::Fields;
use crate::catalog::Fit;
use crate::index::{Matrix, Normalizer, Schema, Segment};
use crate::record::{ContentHash, Filter, Record};

/// Rows on their way to a shelf.
pub struct Rows {
    pub records: Vec<Arc<Record>>,
    pub matrices: Vec<Matrix>,
}

impl Rows {
    pub fn new(fit: &Fit) -> Self {
        Self { records: Vec::new(), matrices: fit.normalizers().map(Normalizer::matrix).collect() }
    }

    pub fn reserve(&mut self, rows: usize) {
        self.matrices.iter_mut().for_each(|matrix| matrix.reserve(rows));
    }

    pub fn push(&mut self, record: Arc<Record>, vectors: &[Option<Vec<f32>>]) {
        self.records.push(record);
        self.matrices.iter_mut().zip(vectors).for_each(|(matrix, vector)| matrix.push(vector.as_deref()));
    }
}

pub struct Shelf {
    pub segment: Segment,
    pub records: Vec<Arc<Record>>,
    /// The first version of the table in which each row is dead. Only the writer sets it, before it publishes that
    /// version, so every snapshot keeps seeing its own rows without a copy of its own.
    deaths: Vec<AtomicU32>,
    by_id: Vec<u32>,
    by_hash: Vec<u32>,
    rows_of_ids: HashTable<u32>,
    hasher: DefaultHashBuilder,
    fields: Fields,
    pub bytes: u64,
}

impl Shelf {
    pub fn new(schema: Arc<Schema>, Rows { records: unordered, matrices }: Rows) -> Self {
        let (segment, order) = Segment::build(schema, matrices);
        let mut new_rows = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&old, new)| new_rows[old as usize] = new);
        // Going through the records as they came keeps memory access in order, and a full load is sorted by id already.
        let rows = || unordered.iter().zip(new_rows.iter().copied());
        let by_id = rows().sorted_by(|a, b| a.0.id.cmp(&b.0.id)).map(|(_, row)| row).collect();
        let by_hash =
            rows().map(|(record, row)| (hash_order(&record.hash), row)).sorted_unstable().map(|(_, row)| row).collect();
        let (hasher, mut rows_of_ids) = (DefaultHashBuilder::default(), HashTable::with_capacity(order.len()));
        for (record, row) in rows() {
            rows_of_ids.insert_unique(hasher.hash_one(&*record.id), row, |_| unreachable!("room was reserved"));
        }
        let record_bytes =
            |record: &Arc<Record>| size_of::<Record>() + record.id.len() + record.metadata.as_str().len();
        let bytes = (segment.bytes() + unordered.iter().map(record_bytes).sum::<usize>()) as u64;
        let mut unordered: Vec<_> = unordered.into_iter().map(Some).collect();
        let records = order.iter().filter_map(|&old| unordered[old as usize].take()).collect();
        let deaths = order.iter().map(|_| AtomicU32::new(u32::MAX)).collect();
        Self { segment, records, deaths, by_id, by_hash, rows_of_ids, hasher, fields: Fields::default(), bytes }
    }

    pub fn is_alive(&self, row: usize, version: u32) -> bool {
        self.deaths[row].load(Ordering::Relaxed) > version
    }

    pub fn kill(&self, row: usize, version: u32) {
        self.deaths[row].store(version, Ordering::Relaxed);
    }

    pub fn row_of(&self, id: &str) -> Option<usize> {
        let found = self.rows_of_ids.find(self.hasher.hash_one(id), |&row| &*self.records[row as usize].id == id);
        found.map(|&row| row as usize)
    }

    pub fn rows_after(&self, id: &str) -> impl Iterator<Item = usize> + use<'_> {
        let start = self.by_id.partition_point(|&row| &*self.records[row as usize].id <= id);
        self.by_id[start..].iter().map(|&row| row as usize)
    }

    /// Rows in the order of their hashes, from `start` on.
    pub fn rows_by_hash(&self, start: u128) -> impl Iterator<Item = usize> {
        let start = self.by_hash.partition_point(|&row| hash_order(&self.records[row as usize].hash) < start);
        self.by_hash[start..].iter().map(|&row| row as usize)
    }

    /// `None` when every row passes.
    pub fn matching(&self, filter: &Filter) -> Option<Arc<FixedBitSet>> {
        (!filter.is_empty()).then(|| self.fields.matching(&self.records, filter))
    }
}

pub fn hash_order(hash: &ContentHash) -> u128 {
    u128::from_be_bytes(hash.as_bytes().as_chunks().0[0])
}
