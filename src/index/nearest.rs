//! Where a search puts the rows that it scores.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

pub trait Collector {
    /// The largest distance that could still be kept. Equal rows are offered, since one may sort first.
    fn limit(&self) -> f32;
    /// How many more hits it needs before its limit starts to fall.
    fn lacking(&self) -> usize;
    /// Says that these rows are about to be scored, so that what an offer reads can be fetched meanwhile.
    fn expect(&self, _segment: usize, _rows: &mut dyn Iterator<Item = usize>) {}
    fn offer(&mut self, segment: usize, row: usize, distance: f32);
}

/// Hits have one total order everywhere: by distance, then by key.
#[derive(Clone, Copy, Debug)]
pub struct Hit<K> {
    pub distance: f32,
    pub key: K,
}

impl<K: Ord> Ord for Hit<K> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.distance.total_cmp(&other.distance).then_with(|| self.key.cmp(&other.key))
    }
}

impl<K: Ord> PartialOrd for Hit<K> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K: Ord> PartialEq for Hit<K> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<K: Ord> Eq for Hit<K> {}

/// The `count` best hits so far, none farther than `max_distance`.
pub struct Nearest<K> {
    count: usize,
    max_distance: f32,
    kept: BinaryHeap<Hit<K>>,
}

impl<K: Ord> Nearest<K> {
    pub fn new(count: usize, max_distance: f32) -> Self {
        Self { count, max_distance, kept: BinaryHeap::with_capacity(count.min(1024)) }
    }

    pub fn limit(&self) -> f32 {
        self.kept.peek().filter(|_| self.kept.len() == self.count).map_or(self.max_distance, |worst| worst.distance)
    }

    pub fn lacking(&self) -> usize {
        self.count - self.kept.len()
    }

    pub fn push(&mut self, hit: Hit<K>) {
        if hit.distance > self.max_distance {
            return;
        }
        if self.kept.len() < self.count {
            self.kept.push(hit);
        } else if let Some(mut worst) = self.kept.peek_mut()
            && hit < *worst
        {
            *worst = hit;
        }
    }

    pub fn into_sorted(self) -> Vec<Hit<K>> {
        let mut hits = self.kept.into_vec();
        hits.sort_unstable();
        hits
    }
}

/// Keeps each hit as its segment and row.
impl Collector for Nearest<(usize, usize)> {
    fn limit(&self) -> f32 {
        Nearest::limit(self)
    }

    fn lacking(&self) -> usize {
        Nearest::lacking(self)
    }

    fn offer(&mut self, segment: usize, row: usize, distance: f32) {
        self.push(Hit { distance, key: (segment, row) });
    }
}
