//! Floats to 8-bit levels.
//!
//! Transformers keep a few huge values among their activations, which would leave the others only a handful of the 256
//! levels. So inputs and weights both go through one Hadamard rotation first. It leaves their products as they were,
//! and spreads each outlier over many channels, with no calibration data.

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};
use rten_vecmath::MinMax;

use super::simd::vectorized;

/// The rotation mixes whole groups of this many channels, so that it needs no shuffles within a register.
const LANES: usize = 16;

/// The levels of all weights, none beyond ±`limit`, and the factor that undoes scaling and rotation for each row.
pub fn quantize_weights(weights: &mut [f32], inputs: usize, limit: f32) -> (Vec<i8>, Vec<f32>) {
    let mut levels = vec![0; weights.len()];
    let gain = (rotation_block(inputs) / LANES).max(1) as f32;
    let scales = (weights.chunks_mut(inputs).zip(levels.chunks_mut(inputs)))
        .map(|(row, levels)| {
            Rotate(row).dispatch();
            let (min, max) = MinMax::new(row).dispatch();
            let step = (max.max(-min) / limit).max(f32::MIN_POSITIVE);
            round(row, step, 128, levels);
            step / gain
        })
        .collect();
    (levels.into_iter().map(|level| level.wrapping_sub(128).cast_signed()).collect(), scales)
}

/// Fills `levels`, and returns the distance between two levels and the level that stands for zero.
pub fn quantize_token(token: &mut [f32], levels: &mut [u8]) -> (f32, u8) {
    Rotate(token).dispatch();
    let (min, max) = MinMax::new(token).dispatch();
    let (min, max) = (min.min(0.0), max.max(0.0));
    let step = ((max - min) / 255.0).max(f32::MIN_POSITIVE);
    let zero_point = (-min / step).round() as u8;
    round(token, step, zero_point, levels);
    (step, zero_point)
}

fn round(values: &[f32], step: f32, zero_point: u8, levels: &mut [u8]) {
    // Adding 2²³ leaves the nearest integer in a float's lowest bits. Unlike a cast, that is vectorised.
    const SHIFT: f32 = 8_388_608.0;
    let (scale, offset) = (step.recip(), SHIFT + f32::from(zero_point));
    vectorized(
        #[inline(always)]
        || {
            for (level, value) in levels.iter_mut().zip(values) {
                *level = (value * scale + offset).to_bits().clamp(SHIFT.to_bits(), SHIFT.to_bits() + 255) as u8;
            }
        },
    );
}

/// The largest power of two that divides `width`.
fn rotation_block(width: usize) -> usize {
    1 << width.trailing_zeros()
}

/// An unnormalised Hadamard transform across the groups of each block.
struct Rotate<'a>(&'a mut [f32]);

impl SimdOp for Rotate<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let block = rotation_block(self.0.len());
        let mut distance = LANES;
        while 8 * distance <= block {
            butterflies::<I, 8>(isa, self.0, distance);
            distance *= 8;
        }
        match block / distance {
            4 => butterflies::<I, 4>(isa, self.0, distance),
            2 => butterflies::<I, 2>(isa, self.0, distance),
            _ => {}
        }
    }
}

/// Transforms, in registers, each `N` values that lie `distance` apart.
#[inline(always)]
fn butterflies<I: Isa, const N: usize>(isa: I, values: &mut [f32], distance: usize) {
    let ops = isa.f32();
    for span in values.chunks_exact_mut(N * distance) {
        for offset in (0..distance).step_by(ops.len()) {
            let mut vectors = [ops.zero(); N];
            for (index, vector) in vectors.iter_mut().enumerate() {
                *vector = ops.load(&span[index * distance + offset..]);
            }
            for stage in 0..N.ilog2() {
                for low in 0..N {
                    let high = low | 1 << stage;
                    if high != low {
                        let (a, b) = (vectors[low], vectors[high]);
                        (vectors[low], vectors[high]) = (ops.add(a, b), ops.sub(a, b));
                    }
                }
            }
            for (index, vector) in vectors.into_iter().enumerate() {
                ops.store(vector, &mut span[index * distance + offset..]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotation_spreads_an_outlier_evenly_and_undoes_itself() {
        for (width, gain) in [(20, 1), (96, 2), (64, 4), (384, 8), (768, 16), (3072, 64)] {
            let mut values = vec![0.0; width];
            values[17] = 1.0;
            Rotate(&mut values).dispatch();
            assert_eq!(values.iter().filter(|value| value.abs() == 1.0).count(), gain);
            Rotate(&mut values).dispatch();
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
