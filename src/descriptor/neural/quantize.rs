//! Floats to 8-bit levels.
//!
//! Transformers keep a few huge values among their activations, which would leave the others only a handful of the 256
//! levels. So inputs and weights both go through one Hadamard rotation first. It leaves their products as they were,
//! and spreads each outlier over many channels, with no calibration data.

use crate::simd::{fold, larger, smaller, vectorized};

/// The rotation mixes whole groups of this many channels, so that it needs no shuffles within a register.
const LANES: usize = 16;

/// The levels of all weights, none beyond ±`limit`, and the factor that undoes scaling and rotation for each row.
pub fn quantize_weights(weights: &mut [f32], inputs: usize, limit: f32) -> (Vec<i8>, Vec<f32>) {
    let mut levels = vec![0; weights.len()];
    let gain = (rotation_block(inputs) / LANES).max(1) as f32;
    let scales = (weights.chunks_mut(inputs).zip(levels.chunks_mut(inputs)))
        .map(|(row, levels)| {
            rotate(row);
            let (min, max) = range_with_zero(row);
            let step = (max.max(-min) / limit).max(f32::MIN_POSITIVE);
            round(row, step, 128, levels);
            step / gain
        })
        .collect();
    (levels.into_iter().map(|level| level.wrapping_sub(128).cast_signed()).collect(), scales)
}

/// Fills `levels`, and returns the distance between two levels and the level that stands for zero.
pub fn quantize_token(token: &mut [f32], levels: &mut [u8]) -> (f32, u8) {
    rotate(token);
    let (min, max) = range_with_zero(token);
    let step = ((max - min) / 255.0).max(f32::MIN_POSITIVE);
    let zero_point = (-min / step).round() as u8;
    round(token, step, zero_point, levels);
    (step, zero_point)
}

vectorized! { widest:
    fn range_with_zero(values: &[f32]) -> (f32, f32) {
        (fold(values, 0.0, |value| value, smaller), fold(values, 0.0, |value| value, larger))
    }
}

vectorized! { widest:
    fn round(values: &[f32], step: f32, zero_point: u8, levels: &mut [u8]) {
        // Adding 2²³ leaves the nearest integer in a float's lowest bits. Unlike a cast, that is vectorised.
        const SHIFT: f32 = 8_388_608.0;
        let (scale, offset) = (step.recip(), SHIFT + f32::from(zero_point));
        for (level, value) in levels.iter_mut().zip(values) {
            *level = (value * scale + offset).to_bits().clamp(SHIFT.to_bits(), SHIFT.to_bits() + 255) as u8;
        }
    }
}

/// The largest power of two that divides `width`.
fn rotation_block(width: usize) -> usize {
    1 << width.trailing_zeros()
}

vectorized! { widest:
    /// An unnormalised Hadamard transform across the groups of each block.
    fn rotate(values: &mut [f32]) {
        let block = rotation_block(values.len()) / LANES;
        let (groups, _) = values.as_chunks_mut::<LANES>();
        let mut distance = 1;
        while 4 * distance <= block {
            for span in groups.chunks_exact_mut(4 * distance) {
                for first in 0..distance {
                    let (a, b) = butterfly(span[first], span[first + distance]);
                    let (c, d) = butterfly(span[first + 2 * distance], span[first + 3 * distance]);
                    (span[first], span[first + 2 * distance]) = butterfly(a, c);
                    (span[first + distance], span[first + 3 * distance]) = butterfly(b, d);
                }
            }
            distance *= 4;
        }
        if 2 * distance <= block {
            for span in groups.chunks_exact_mut(2 * distance) {
                for first in 0..distance {
                    (span[first], span[first + distance]) = butterfly(span[first], span[first + distance]);
                }
            }
        }
    }
}

#[inline(always)]
fn butterfly(mut a: [f32; LANES], mut b: [f32; LANES]) -> ([f32; LANES], [f32; LANES]) {
    for lane in 0..LANES {
        (a[lane], b[lane]) = (a[lane] + b[lane], a[lane] - b[lane]);
    }
    (a, b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotation_spreads_an_outlier_evenly_and_undoes_itself() {
        for (width, gain) in [(20, 1), (96, 2), (64, 4), (384, 8), (768, 16), (3072, 64)] {
            let mut values = vec![0.0; width];
            values[17] = 1.0;
            rotate(&mut values);
            assert_eq!(values.iter().filter(|value| value.abs() == 1.0).count(), gain);
            rotate(&mut values);
            assert_eq!((values[17], values.iter().map(|value| value.abs()).sum()), (gain as f32, gain as f32));
        }
    }

    #[test]
    fn weights_reach_their_limit_and_never_pass_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut weights: Vec<f32> = (0..6400).map(|_| random.f32() - 0.5).collect();
        let (levels, _) = quantize_weights(&mut weights, 64, 64.0);
        assert!(levels.chunks(64).all(|row| row.iter().map(|level| level.unsigned_abs()).max() == Some(64)));
    }
}
