//! A grey thumbnail that tells apart pictures with one fingerprint, such as invoices on one template, without decoding.

use serde::{Deserialize, Serialize};

use super::grey::luma_at;
use crate::descriptor::plane::byte;
use crate::picture::Picture;
use crate::simd::vectorized;

const SIDE: u32 = 64;
/// In grey levels, what a cell may differ by between copies of one size, and of two sizes: the first number, and the
/// second divided by the pixels across a cell.
const SAME_SIZE_NOISE: (f32, f32) = (5.0, 70.0);
const RESAMPLING_NOISE: (f32, f32) = (12.0, 170.0);
const CELLS_AT_ONCE: usize = 256;

const VERY_NEAR: f32 = 0.4;
const STANDS_OUT: f32 = 0.6;
const SMALLEST_CROWD: usize = 4;

/// How far two sketches are apart.
#[derive(Clone, Copy)]
pub struct Gap {
    /// The 4-norm of the differences, in which both one changed word and many moved stars outweigh noise.
    pub levels: u16,
    /// The greatest difference, as a share of what copies may show.
    share: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sketch {
    /// That of the original.
    size: (u32, u32),
    brightness: f32,
    #[serde(with = "serde_bytes")]
    cells: Vec<u8>,
}

impl Sketch {
    pub fn new(picture: &Picture, size: (u32, u32)) -> Self {
        let grey = luma_at(picture, (SIDE, SIDE));
        Self { size, brightness: grey.mean(), cells: grey.map(byte).values }
    }

    /// `None` if it is far more than copies show.
    pub fn gap(&self, other: &Self) -> Option<Gap> {
        let cell_side = |(width, height): (u32, u32)| (width as f32 * height as f32).sqrt() / SIDE as f32;
        let (least, of_pixel) = if self.size == other.size { SAME_SIZE_NOISE } else { RESAMPLING_NOISE };
        let gain = (self.brightness - other.brightness).abs() / self.brightness.min(other.brightness).max(1.0);
        let allowed = least + of_pixel / cell_side(self.size).min(cell_side(other.size)) + 300.0 * gain.min(0.15);
        let widest = widest_gap(&self.cells, &other.cells, (2.0 * allowed) as u8)?;
        Some(Gap { levels: four_norm(&self.cells, &other.cells), share: f32::from(widest) / allowed })
    }
}

impl Gap {
    pub const NONE: Self = Self { levels: 0, share: 0.0 };
}

/// The pictures that a fingerprint has proposed.
#[derive(Clone)]
pub struct Lookalikes<T> {
    pub proposed: usize,
    /// Those whose sketches have a gap.
    pub near: Vec<(Gap, T)>,
}

impl<T> Lookalikes<T> {
    /// Those whose pixels are worth comparing, the nearest first.
    ///
    /// In a `crowd` many come as near as a crude copy would, so there one must be very near or stand out from the rest.
    pub fn shortlist(mut self, crowd: usize) -> impl Iterator<Item = T> {
        self.near.sort_by_key(|(gap, _)| gap.levels);
        let is_crowd = self.proposed >= crowd && self.near.len() >= SMALLEST_CROWD;
        let rest = if is_crowd { self.near[crowd.min(self.near.len()) - 1].0.levels.into() } else { f32::INFINITY };
        let is_worth_it =
            move |gap: Gap| gap.share <= VERY_NEAR || (gap.share <= 1.0 && f32::from(gap.levels) <= STANDS_OUT * rest);
        self.near.into_iter().filter_map(move |(gap, candidate)| is_worth_it(gap).then_some(candidate))
    }
}

vectorized! { narrow:
    fn widest_gap(one: &[u8], other: &[u8], allowed: u8) -> Option<u8> {
        let mut widest = 0;
        for (one, other) in one.chunks(CELLS_AT_ONCE).zip(other.chunks(CELLS_AT_ONCE)) {
            widest = one.iter().zip(other).fold(widest, |widest, (one, other)| widest.max(one.abs_diff(*other)));
            if widest > allowed {
                return None;
            }
        }
        Some(widest)
    }
}

vectorized! { narrow:
    fn four_norm(one: &[u8], other: &[u8]) -> u16 {
        let gaps = one.iter().zip(other).map(|(one, other)| u32::from(one.abs_diff(*other)));
        let total: u64 = gaps.map(|gap| u64::from(gap.pow(4))).sum();
        (total as f32).powf(0.25).round() as u16
    }
}
