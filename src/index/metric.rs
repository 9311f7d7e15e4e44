//! The two distances, and the Euclidean space in which each is bounded from below.

use serde::{Deserialize, Serialize};

use crate::simd::{merge_lanes, vectorized};

const LANES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Metric {
    SquaredEuclidean,
    /// Σ (a − b)² / (a + b) over non-negative bins; an empty pair adds 0.
    ChiSquare,
}

impl Metric {
    /// The distance between two vectors of one length, bit for bit what a search reports.
    pub fn distance(self, a: &[f32], b: &[f32]) -> f32 {
        distance(self, a, b)
    }

    #[inline(always)]
    pub(super) fn measure<T: Copy + Default>(self, query: &[f32], row: &[T], value: impl Fn(T) -> f32) -> f32 {
        let distance = match self {
            Self::SquaredEuclidean => sum_pairs(query, row, |a, b| (a - value(b)) * (a - value(b))),
            Self::ChiSquare => {
                sum_pairs(query, row, |a, b| (a - value(b)) * (a - value(b)) / (a + value(b) + f32::MIN_POSITIVE))
            }
        };
        distance.min(f32::MAX)
    }

    /// Moves a vector to where squared Euclidean distance never exceeds this metric's: Σ (√a − √b)² ≤ χ².
    #[inline(always)]
    pub fn embed(self, vector: &mut [f32]) {
        if self == Self::ChiSquare {
            vector.iter_mut().for_each(|bin| *bin = bin.sqrt());
        }
    }
}

vectorized! { widest:
    fn distance(metric: Metric, a: &[f32], b: &[f32]) -> f32 {
        metric.measure(a, b, |value| value)
    }
}

/// Adds in one fixed order, without fused multiplies, so that every CPU gets the same bits and the same ties.
#[inline(always)]
fn sum_pairs<T: Copy + Default>(a: &[f32], b: &[T], term: impl Fn(f32, T) -> f32) -> f32 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let mut total = merge_lanes(sums, |a, b| a + b);
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total += term(a, b);
    }
    total
}
