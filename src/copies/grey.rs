//! A picture's brightness, blurred and sampled.

use std::ops::Range;

use crate::descriptor::plane::{Plane, opponent};
use crate::picture::{Picture, resized_grey};
use crate::simd::vectorized;

/// Across and down, in pixels. The first pixel covers 0 to 1.
pub type Point = [f32; 2];

pub fn luma(picture: &Picture) -> Plane {
    channel::<0>(picture, 0..picture.rgb().height() as usize)
}

vectorized! { narrow:
    /// The luma, blueness or redness of some rows.
    pub fn channel<const CHANNEL: usize>(picture: &Picture, rows: Range<usize>) -> Plane {
        let mut plane = Plane::filled(picture.rgb().width() as usize, rows.len(), 0.0);
        let pixels = &picture.rgb().as_raw().as_chunks().0[rows.start * plane.width..];
        for (value, &[red, green, blue]) in plane.values.iter_mut().zip(pixels) {
            *value = opponent([f32::from(red), f32::from(green), f32::from(blue)])[CHANNEL];
        }
        plane
    }
}

vectorized! { narrow:
    /// The luma alone, stretched to this size. That is three times quicker than stretching the colours.
    pub fn luma_at(picture: &Picture, size: (u32, u32)) -> Plane {
        let image = picture.rgb();
        let level = |&[red, green, blue]: &[u8; 3]| {
            (77 * u16::from(red) + 150 * u16::from(green) + 29 * u16::from(blue) + 128) >> 8
        };
        let mut levels = vec![0; image.len() / 3];
        for (grey, pixel) in levels.iter_mut().zip(image.as_raw().as_chunks().0) {
            *grey = level(pixel) as u8;
        }
        let levels = Plane {
            width: size.0 as usize,
            height: size.1 as usize,
            values: resized_grey(&levels, image.dimensions(), size),
        };
        levels.map(f32::from)
    }
}

/// The size with these proportions and about this many pixels.
pub fn size_with_area((width, height): (u32, u32), area: f32) -> (u32, u32) {
    let scale = (area / (width as f32 * height as f32)).sqrt();
    let scaled = |side: u32| (side as f32 * scale).round().clamp(1.0, area) as u32;
    (scaled(width), scaled(height))
}

vectorized! { widest:
    /// Gaussian. Beyond the border lies the nearest pixel.
    pub fn blurred(plane: &Plane, sigma: f32) -> Plane {
        let weights = half_kernel(sigma);
        // The same loops several times, so that the compiler can unroll the common ones.
        match weights.len() {
            3 => blurred_by(plane, &weights[..3]),
            4 => blurred_by(plane, &weights[..4]),
            5 => blurred_by(plane, &weights[..5]),
            6 => blurred_by(plane, &weights[..6]),
            _ => blurred_by(plane, &weights),
        }
    }
}

#[inline(always)]
fn blurred_by(plane: &Plane, weights: &[f32]) -> Plane {
    let Plane { width, height, .. } = *plane;
    let radius = weights.len() - 1;
    let mut values = Vec::with_capacity(width * height);
    let mut padded = vec![0.0; width + 2 * radius];
    let mut row = vec![0.0; width];
    for y in 0..height {
        let rows_at = |step: usize| (plane.row(y.saturating_sub(step)), plane.row((y + step).min(height - 1)));
        convolve(&mut padded[radius..][..width], weights, rows_at);
        let first = padded[radius];
        let last = padded[radius + width - 1];
        padded[..radius].fill(first);
        padded[radius + width..].fill(last);
        convolve(&mut row, weights, |step| (&padded[radius - step..][..width], &padded[radius + step..][..width]));
        values.extend_from_slice(&row);
    }
    Plane { width, height, values }
}

/// From the middle outwards. The middle weight is halved, since it is applied from both sides like the others.
fn half_kernel(sigma: f32) -> Vec<f32> {
    let radius = (2.5 * sigma).round() as usize;
    let mut weights: Vec<f32> = (0..=radius).map(|step| (-0.5 * (step as f32 / sigma).powi(2)).exp()).collect();
    weights[0] = 0.5;
    let total = 2.0 * weights.iter().sum::<f32>();
    weights.into_iter().map(|weight| weight / total).collect()
}

#[inline(always)]
fn convolve<'a>(sums: &mut [f32], weights: &[f32], pair_at: impl Fn(usize) -> (&'a [f32], &'a [f32])) {
    match sums.len() {
        32.. => convolve_by::<32>(sums, weights, pair_at),
        16.. => convolve_by::<16>(sums, weights, pair_at),
        _ => convolve_by::<1>(sums, weights, pair_at),
    }
}

/// So many sums at a time stay in registers. The last run overlaps the one before.
#[inline(always)]
fn convolve_by<'a, const RUN: usize>(
    sums: &mut [f32],
    weights: &[f32],
    pair_at: impl Fn(usize) -> (&'a [f32], &'a [f32]),
) {
    for start in (0..sums.len()).step_by(RUN) {
        let start = start.min(sums.len() - RUN);
        let mut run = [0.0; RUN];
        for (step, weight) in weights.iter().enumerate() {
            let (before, after) = pair_at(step);
            let before = &before[start..start + RUN];
            let after = &after[start..start + RUN];
            for at in 0..RUN {
                run[at] += weight * (before[at] + after[at]);
            }
        }
        sums[start..start + RUN].copy_from_slice(&run);
    }
}

/// Bilinear, at many points at once, which lets the arithmetic vectorise. Beyond the border lies the nearest pixel.
/// The plane must have two pixels each way.
#[inline(always)]
pub fn sample<const N: usize>(plane: &Plane, xs: &[f32; N], ys: &[f32; N]) -> [f32; N] {
    let (columns, across) = split(xs, plane.width);
    let (rows, down) = split(ys, plane.height);
    let mut corners = [[0.0; N]; 4];
    for at in 0..N {
        let around = &plane.values[rows[at] as usize * plane.width + columns[at] as usize..][..plane.width + 2];
        corners[0][at] = around[0];
        corners[1][at] = around[1];
        corners[2][at] = around[plane.width];
        corners[3][at] = around[plane.width + 1];
    }
    let mut values = [0.0; N];
    for at in 0..N {
        let upper = corners[0][at] + across[at] * (corners[1][at] - corners[0][at]);
        let lower = corners[2][at] + across[at] * (corners[3][at] - corners[2][at]);
        values[at] = upper + down[at] * (lower - upper);
    }
    values
}

/// For each place, the pixel whose middle lies before it, and the way from there to the next.
#[inline(always)]
fn split<const N: usize>(places: &[f32; N], pixels: usize) -> ([u32; N], [f32; N]) {
    // Adding this leaves a whole number in the lowest bits. Unlike `as`, that vectorises.
    const SHIFT: f32 = 1.0 / f32::EPSILON;
    let last = (pixels - 1) as f32;
    let mut firsts = [0; N];
    let mut fractions = [0.0; N];
    for at in 0..N {
        let place = (places[at] - 0.5).max(0.0).min(last);
        let first = place.floor().min(last - 1.0);
        firsts[at] = (first + SHIFT).to_bits() - SHIFT.to_bits();
        fractions[at] = place - first;
    }
    (firsts, fractions)
}
