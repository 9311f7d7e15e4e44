//! An HSV histogram, kept apart for smooth and for busy parts of the picture: blue sky is not blue sea.
//!
//! A pixel is shared between the two nearest levels on each axis, so a slight tint moves the histogram only slightly.

use std::array;

use super::plane::{Plane, byte, combine};
use super::working::Square;
use crate::simd::vectorized;

const HUES: usize = 8;
/// The first is grey, which has no hue.
const SATURATIONS: usize = 4;
const VALUES: usize = 5;
pub(super) const BINS: usize = (1 + HUES * (SATURATIONS - 1)) * VALUES * 2;

/// Added to the value before dividing by it, since the saturation of dark pixels is mostly noise.
const DARK: f32 = 16.0;
/// The saturation of the highest level.
const VIVID: f32 = 0.8;
/// The edge strength from which a pixel is wholly busy.
const BUSY: f32 = 20.0;

vectorized! { narrow:
    /// The share of the pixels in each bin.
    pub(super) fn histogram(square: &Square) -> [f32; BINS] {
        let [hues, saturations, values] = levels(square);
        let busyness = square.gradient.strength.map(|strength| (strength / BUSY).min(1.0));
        // A pixel lies in a cell between 16 bins. Adding to the cell's corners is one vector operation.
        let cell_of = combine([&hues, &saturations, &values], |[hue, saturation, value]| {
            byte((hue.floor() * SATURATIONS as f32 + saturation.floor()) * VALUES as f32 + value.floor())
        });
        let [hues, saturations, values] = [hues.map(fraction), saturations.map(fraction), values.map(fraction)];
        let mut cells = [[[0.0f32; 8]; 2]; HUES * SATURATIONS * VALUES];
        let places = hues.values.iter().zip(&saturations.values).zip(&values.values).zip(&busyness.values);
        for (&cell, (((&hue, &saturation), &value), &busy)) in cell_of.values.iter().zip(places) {
            let (by_hue, by_saturation, by_value) = (shares(hue, 4), shares(saturation, 2), shares(value, 1));
            let [mut smooth_part, mut busy_part] = cells[usize::from(cell)];
            for corner in 0..8 {
                let share = by_hue[corner] * by_saturation[corner] * by_value[corner];
                smooth_part[corner] += share * (1.0 - busy);
                busy_part[corner] += share * busy;
            }
            cells[usize::from(cell)] = [smooth_part, busy_part];
        }
        let mut bins = [0.0; BINS];
        for (cell, [smooth_part, busy_part]) in cells.iter().enumerate() {
            for corner in 0..8 {
                let bin = bin(cell, corner);
                bins[bin] += smooth_part[corner];
                bins[bin + BINS / 2] += busy_part[corner];
            }
        }
        bins.map(|mass| mass / cell_of.values.len() as f32)
    }
}

/// Hue, saturation and value, each counted in its levels.
#[inline(always)]
fn levels(square: &Square) -> [Plane; 3] {
    let [reds, greens, blues] = &square.rgb;
    let most = combine([reds, greens, blues], |[red, green, blue]| red.max(green).max(blue));
    let chroma = combine([reds, greens, blues, &most], |[red, green, blue, most]| most - red.min(green).min(blue));
    let hues = combine([reds, greens, blues, &most, &chroma], |[red, green, blue, most, chroma]| {
        let (sector, lean) = if most == green { (2.0, blue - red) } else { (4.0, red - green) };
        let (sector, lean) = if most == red { (6.0, green - blue) } else { (sector, lean) };
        fraction((sector + lean / chroma.max(f32::MIN_POSITIVE)) / 6.0) * HUES as f32
    });
    // The root gives more levels to dull colours, which are most of what photographs hold.
    let saturations = combine([&chroma, &most], |[chroma, most]| {
        (chroma / ((most + DARK) * VIVID)).min(1.0).sqrt() * (SATURATIONS - 1) as f32
    });
    [hues, saturations, most.map(|most| (most / 256.0 * VALUES as f32 - 0.5).clamp(0.0, (VALUES - 1) as f32))]
}

#[inline(always)]
fn fraction(level: f32) -> f32 {
    level - level.floor()
}

/// A pixel's share in each corner along one axis; the upper corners are those with `bit` set.
#[inline(always)]
fn shares(fraction: f32, bit: usize) -> [f32; 8] {
    array::from_fn(|corner| {
        let (start, slope) = if corner & bit == 0 { (1.0, -1.0) } else { (0.0, 1.0) };
        start + slope * fraction
    })
}

/// The bin at a corner of a cell. Corners beyond the highest saturation or value hold nothing.
#[inline(always)]
fn bin(cell: usize, corner: usize) -> usize {
    let hue = (cell / (SATURATIONS * VALUES) + (corner >> 2)) % HUES;
    let saturation = (cell / VALUES % SATURATIONS + (corner >> 1 & 1)).min(SATURATIONS - 1);
    let value = (cell % VALUES + (corner & 1)).min(VALUES - 1);
    if saturation == 0 { value } else { (hue * (SATURATIONS - 1) + saturation) * VALUES + value }
}
