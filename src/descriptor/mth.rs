//! The multi-texton histogram: which colours keep their edge orientation, and which orientations keep their colour.

use multiversion::multiversion;

use super::edges::sobel;
use super::plane::{Patch, Plane, Rgb, combine};

const COLOURS: usize = 64;
const ORIENTATIONS: usize = 18;

/// The cosines of 10°, 20°, … 80°.
const COSINES: [f32; 8] =
    [0.984_807_7, 0.939_692_6, 0.866_025_4, 0.766_044_4, 0.642_787_6, 0.5, 0.342_020_15, 0.173_648_18];

/// Equal to no colour and no orientation.
const OUTSIDE: u8 = u8::MAX;

/// 64 colour bins, then 18 orientation bins, summing to 1.
pub(super) fn describe(rgb: &Rgb) -> Vec<f32> {
    let (textons, orientations) = (textons(rgb), orientations(rgb));
    let (same_texton, same_orientation) = (equal_neighbours(&textons), equal_neighbours(&orientations));
    let mut counts = [0u32; COLOURS + ORIENTATIONS];
    for at in 0..textons.values.len() {
        counts[usize::from(textons.values[at])] += u32::from(same_orientation.values[at]);
        counts[COLOURS + usize::from(orientations.values[at])] += u32::from(same_texton.values[at]);
    }
    // Never 0: every 2×2 block holds a pair of equal texton values.
    let total = counts.iter().sum::<u32>() as f32;
    counts.iter().map(|&count| count as f32 / total).collect()
}

/// Colours in 4×4×4 levels, set to 0 in each 2×2 block whose top pair, left pair and diagonals all differ.
#[multiversion(targets("x86_64+avx2"))]
fn textons(rgb: &Rgb) -> Plane<u8> {
    let level = |value: f32| u8::from(value >= 64.0) + u8::from(value >= 128.0) + u8::from(value >= 192.0);
    let mut colours = combine(rgb.each_ref(), |[red, green, blue]| 16 * level(red) + 4 * level(green) + level(blue));
    for rows in colours.values.chunks_exact_mut(2 * colours.width) {
        let (upper, lower) = rows.split_at_mut(colours.width);
        for ([a, b], [c, d]) in upper.as_chunks_mut().0.iter_mut().zip(lower.as_chunks_mut().0) {
            let keep = u8::from((a == b) | (a == c) | (a == d) | (b == c));
            for colour in [a, b, c, d] {
                *colour *= keep;
            }
        }
    }
    colours
}

/// The angle between the colour gradients across and down, in steps of 10°. It is 90° where either is zero.
#[multiversion(targets("x86_64+avx2"))]
fn orientations(rgb: &Rgb) -> Plane<u8> {
    let [[red_x, red_y], [green_x, green_y], [blue_x, blue_y]] = &rgb.each_ref().map(sobel);
    let cosines = combine([red_x, green_x, blue_x, red_y, green_y, blue_y], |[a, b, c, d, e, f]| {
        let lengths = ((a * a + b * b + c * c) * (d * d + e * e + f * f)).sqrt();
        (a * d + b * e + c * f) / lengths.max(f32::MIN_POSITIVE)
    });
    cosines.map(|cosine| {
        let mut steps = u32::from(cosine <= 0.0);
        for bound in COSINES {
            steps += u32::from(cosine <= bound) + u32::from(cosine <= -bound);
        }
        steps as u8
    })
}

/// How many of the next pixels at 0°, 45°, 90° and 135° hold each pixel's value.
#[multiversion(targets("x86_64+avx2"))]
fn equal_neighbours(plane: &Plane<u8>) -> Plane<u8> {
    plane.filter(Some(OUTSIDE), |[_, [_, own, right], [a, b, c]]: Patch<u8>| {
        u8::from(own == right) + u8::from(own == a) + u8::from(own == b) + u8::from(own == c)
    })
}
