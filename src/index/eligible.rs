//! The rows of a segment that pass the filter and have every vector.

use fixedbitset::FixedBitSet;

use super::CLUSTER_ROWS;
use super::probe::Query;
use super::segment::Segment;
use crate::simd::{Lanes, ones};

pub struct Eligible<'a> {
    rows: usize,
    /// Each with the bits to flip in it.
    sets: Vec<(&'a [usize], u32)>,
}

impl<'a> Eligible<'a> {
    pub fn new(segment: &'a Segment, allowed: Option<&'a FixedBitSet>, query: &Query) -> Self {
        let with_gaps = query.iter().map(|term| &segment.columns[term.column]).filter(|column| column.missing > 0);
        let present = with_gaps.map(|column| (column.matrix.missing.as_slice(), u32::MAX));
        Self {
            rows: segment.rows(),
            sets: allowed.map(|rows| (rows.as_slice(), 0)).into_iter().chain(present).collect(),
        }
    }

    pub fn has_all(&self) -> bool {
        self.sets.is_empty()
    }

    /// A bit for each row.
    #[inline(always)]
    pub fn in_cluster(&self, cluster: usize) -> u32 {
        const BLOCK: usize = usize::BITS as usize;
        let first = cluster * CLUSTER_ROWS;
        let mut bits = first_bits(self.rows - first);
        for (blocks, flip) in &self.sets {
            bits &= (blocks[first / BLOCK] >> (first % BLOCK)) as u32 ^ flip;
        }
        bits
    }

    /// A bit for each cluster that has any.
    #[inline(always)]
    pub fn clusters(&self) -> Vec<u32> {
        let clusters = self.rows.div_ceil(CLUSTER_ROWS);
        let word = |first: usize| {
            let all = first_bits(clusters - first);
            if self.has_all() {
                return all;
            }
            ones(all).map(|lane| u32::from(self.in_cluster(first + lane) != 0) << lane).sum()
        };
        (0..clusters).step_by(Lanes::COUNT).map(word).collect()
    }
}

/// At least one.
#[inline(always)]
fn first_bits(count: usize) -> u32 {
    u32::MAX >> Lanes::COUNT.saturating_sub(count)
}
