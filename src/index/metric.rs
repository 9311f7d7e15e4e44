//! The two distances, and the Euclidean space in which each is bounded from below.

use serde::{Deserialize, Serialize};

use super::LANES;
use super::simd::{Cpu, Kernel, Simd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Metric {
    SquaredEuclidean,
    /// Σ (a − b)² / (a + b) over non-negative bins; an empty pair adds 0.
    ChiSquare,
}

impl Metric {
    /// The distance between two vectors of one length, bit for bit what a search reports.
    pub fn distance(self, a: &[f32], b: &[f32]) -> f32 {
        struct Distance<'a>(Metric, &'a [f32], &'a [f32]);
        impl Kernel for Distance<'_> {
            type Output = f32;
            #[inline(always)]
            fn run(self, _: impl Simd) -> f32 {
                self.0.measure(self.1, self.2, |value| value)
            }
        }
        Cpu::best().run(Distance(self, a, b))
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
    pub fn embed(self, vector: &mut [f32]) {
        if self == Self::ChiSquare {
            vector.iter_mut().for_each(|bin| *bin = bin.sqrt());
        }
    }
}

/// Adds in one fixed order, without fused multiplies, so that every CPU gets the same bits and the same ties.
#[inline(always)]
pub(super) fn sum_pairs<T: Copy + Default>(a: &[f32], b: &[T], term: impl Fn(f32, T) -> f32) -> f32 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    // Without this the optimiser splits the lanes above to suit the additions below.
    let mut total = add_lanes(std::hint::black_box(sums));
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total += term(a, b);
    }
    total
}

#[inline(always)]
fn add_lanes(lanes: [f32; LANES]) -> f32 {
    let four: [f32; 4] = std::array::from_fn(|i| (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]));
    (four[0] + four[2]) + (four[1] + four[3])
}
