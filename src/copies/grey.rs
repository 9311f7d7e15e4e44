//! A picture's brightness, blurred and sampled.

use std::ops::Range;

use multiversion::multiversion;

use crate::descriptor::plane::{Plane, opponent};
use crate::picture::Picture;

/// Across and down, in pixels. The first pixel covers 0 to 1.
pub type Point = [f32; 2];

pub fn luma(picture: &Picture) -> Plane {
    channel::<0>(picture, 0..picture.rgb().height() as usize)
}

/// The luma, blueness or redness of some rows.
#[multiversion(targets("x86_64+avx2"))]
pub fn channel<const CHANNEL: usize>(picture: &Picture, rows: Range<usize>) -> Plane {
    let mut plane = Plane::filled(picture.rgb().width() as usize, rows.len(), 0.0);
    let pixels = &picture.rgb().as_raw().as_chunks().0[rows.start * plane.width..];
    for (value, &[red, green, blue]) in plane.values.iter_mut().zip(pixels) {
        *value = opponent([f32::from(red), f32::from(green), f32::from(blue)])[CHANNEL];
    }
    plane
}

/// The size with these proportions and about this many pixels.
pub fn size_with_area((width, height): (u32, u32), area: f32) -> (u32, u32) {
    let scale = (area / (width as f32 * height as f32)).sqrt();
    let scaled = |side: u32| (side as f32 * scale).round().clamp(1.0, area) as u32;
    (scaled(width), scaled(height))
}

/// Gaussian. Beyond the border lies the nearest pixel.
#[multiversion(targets("x86_64+avx2"))]
pub fn blurred(plane: &Plane, sigma: f32) -> Plane {
    let Plane { width, height, .. } = *plane;
    let weights = half_kernel(sigma);
    let radius = weights.len() - 1;
    let mut result = Plane::filled(width, height, 0.0);
    let mut padded = vec![0.0; width + 2 * radius];
    for (y, row) in result.values.chunks_exact_mut(width).enumerate() {
        let rows_at = |step: usize| (plane.row(y.saturating_sub(step)), plane.row((y + step).min(height - 1)));
        convolve(&mut padded[radius..][..width], &weights, rows_at);
        let first = padded[radius];
        let last = padded[radius + width - 1];
        padded[..radius].fill(first);
        padded[radius + width..].fill(last);
        convolve(row, &weights, |step| (&padded[radius - step..], &padded[radius + step..]));
    }
    result
}

/// From the middle outwards. The middle weight is halved, since it is applied from both sides like the others.
fn half_kernel(sigma: f32) -> Vec<f32> {
    let radius = (2.5 * sigma).ceil() as usize;
    let mut weights: Vec<f32> = (0..=radius).map(|step| (-0.5 * (step as f32 / sigma).powi(2)).exp()).collect();
    weights[0] = 0.5;
    let total = 2.0 * weights.iter().sum::<f32>();
    weights.into_iter().map(|weight| weight / total).collect()
}

#[inline(always)]
fn convolve<'a>(sums: &mut [f32], weights: &[f32], pair_at: impl Fn(usize) -> (&'a [f32], &'a [f32])) {
    sums.fill(0.0);
    for (step, weight) in weights.iter().enumerate() {
        let (before, after) = pair_at(step);
        for ((sum, before), after) in sums.iter_mut().zip(before).zip(after) {
            *sum += weight * (before + after);
        }
    }
}

/// Bilinear, at many points at once, which lets the arithmetic vectorise. Beyond the border lies the nearest pixel.
#[inline(always)]
pub fn sample<const N: usize>(plane: &Plane, xs: &[f32; N], ys: &[f32; N]) -> [f32; N] {
    let (columns, across) = split(xs, plane.width);
    let (rows, down) = split(ys, plane.height);
    let right = usize::from(plane.width > 1);
    let below = if plane.height > 1 { plane.width } else { 0 };
    let mut corners = [[0.0; N]; 4];
    for at in 0..N {
        let around = &plane.values[rows[at] as usize * plane.width + columns[at] as usize..][..=below + right];
        corners[0][at] = around[0];
        corners[1][at] = around[right];
        corners[2][at] = around[below];
        corners[3][at] = around[below + right];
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
        let first = place.floor().min(last - 1.0).max(0.0);
        firsts[at] = (first + SHIFT).to_bits() - SHIFT.to_bits();
        fractions[at] = place - first;
    }
    (firsts, fractions)
}
