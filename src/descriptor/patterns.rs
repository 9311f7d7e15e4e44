//! Local binary patterns (Ojala, Pietikäinen and Mäenpää): which of a pixel's eight neighbours are brighter than it.

use super::plane::{Patch, Plane};
use crate::simd::vectorized;

/// One for each pattern whose brighter neighbours form a single arc, and one for all the others.
pub(super) const BINS: usize = 59;

/// A neighbour must be this much brighter, or smooth areas would show the noise of their compression.
const MARGIN: f32 = 3.1;

const BIN_OF: [u8; 256] = {
    let mut bins = [BINS as u8 - 1; _];
    let (mut pattern, mut next) = (0, 0);
    while pattern < bins.len() {
        if (pattern as u8 ^ (pattern as u8).rotate_left(1)).count_ones() <= 2 {
            bins[pattern] = next;
            next += 1;
        }
        pattern += 1;
    }
    bins
};

vectorized! { narrow:
    /// The share of the pixels in each bin.
    pub(super) fn histogram(luma: &Plane) -> [f32; BINS] {
        let patterns = luma.filter(None, |[[a, b, c], [d, own, f], [g, h, i]]: Patch<f32>| {
            [a, b, c, f, i, h, g, d].iter().fold(0u32, |bits, &other| bits << 1 | u32::from(other > own + MARGIN))
        });
        let mut counts = [0u32; BIN_OF.len()];
        for &pattern in &patterns.values {
            counts[usize::from(pattern as u8)] += 1;
        }
        let mut bins = [0.0; BINS];
        for (count, bin) in counts.into_iter().zip(BIN_OF) {
            bins[usize::from(bin)] += count as f32 / patterns.values.len() as f32;
        }
        bins
    }
}
