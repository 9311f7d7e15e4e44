//! A linear layer that multiplies in int8: weights are scaled per output, inputs per token.
//!
//! Transformers keep a few huge values among their activations, which would leave the others only a handful of the 256
//! levels. So inputs and weights both go through one Hadamard rotation first. It leaves their products as they were,
//! and spreads each outlier over many channels, with no calibration data.

use std::sync::LazyLock;

use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmUninitOptions, PackedBMatrix, QuantParams};
use rten_simd::SimdOp;
use rten_tensor::NdTensorView;
use rten_vecmath::MinMax;

use super::simd::vectorized;

/// Made once, since asking the CPU for its features is slow in a virtual machine. Leaked because it is not `Send`.
static GEMM: LazyLock<&GemmExecutor<u8, i8, i32>> = LazyLock::new(|| Box::leak(Box::default()));

/// Tokens that one thread takes at a time.
const TOKENS_PER_JOB: usize = 16;
/// The rotation mixes whole groups of this many channels, so that it needs no shuffles within a register.
const LANES: usize = 16;

/// How much of an `i8` the weights may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WeightRange {
    /// Eight bits. Wrong results on x86 CPUs without VNNI, which add pairs of products in 16 bits.
    Full,
    /// Seven bits, so that a pair of products always fits in 16. Right on every CPU.
    Reduced,
}

impl WeightRange {
    pub fn for_this_cpu() -> Self {
        if GEMM.may_saturate() { Self::Reduced } else { Self::Full }
    }

    fn limit(self) -> f32 {
        match self {
            Self::Full => 127.0,
            Self::Reduced => 64.0,
        }
    }
}

/// A layer as it is stored: one row of weights, and one bias, for each output.
#[derive(Default)]
pub struct FloatLinear {
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl FloatLinear {
    fn inputs(&self) -> usize {
        self.weights.len() / self.bias.len()
    }

    /// Adds the outputs of `other`, which reads the same inputs.
    pub fn stack(mut self, other: Self) -> Self {
        self.weights.extend(other.weights);
        self.bias.extend(other.bias);
        self
    }

    /// Multiplies each output by its factor.
    pub fn scale(mut self, factors: &[f32]) -> Self {
        let inputs = self.inputs();
        for ((row, bias), factor) in self.weights.chunks_mut(inputs).zip(&mut self.bias).zip(factors) {
            row.iter_mut().for_each(|weight| *weight *= factor);
            *bias *= factor;
        }
        self
    }

    pub fn quantize(mut self, range: WeightRange) -> Linear {
        let (inputs, outputs) = (self.inputs(), self.bias.len());
        let (levels, scales) = quantize_weights(&mut self.weights, inputs, range);
        let matrix = NdTensorView::from_data([outputs, inputs], levels.as_slice());
        Linear { weights: GEMM.prepack_b(matrix.transposed()), scales, bias: self.bias, inputs }
    }
}

pub struct Linear {
    weights: PackedBMatrix<i8>,
    scales: Vec<f32>,
    bias: Vec<f32>,
    inputs: usize,
}

impl Linear {
    pub fn apply(&self, tokens: &[f32]) -> Vec<f32> {
        self.apply_after(tokens, |_| {})
    }

    /// Applies the layer to what `prepare` makes of each token, which saves a pass through memory.
    pub fn apply_after(&self, tokens: &[f32], prepare: impl Fn(&mut [f32]) + Sync) -> Vec<f32> {
        let (count, outputs) = (tokens.len() / self.inputs, self.bias.len());
        let mut levels = vec![0; tokens.len()];
        let (steps, zero_points): (Vec<f32>, Vec<u8>) = (tokens.par_chunks(self.inputs))
            .zip(levels.par_chunks_mut(self.inputs))
            .with_min_len(TOKENS_PER_JOB)
            .map_init(Vec::new, |token, (original, levels)| {
                original.clone_into(token);
                prepare(token);
                rotate(token);
                quantize_token(token, levels)
            })
            .unzip();

        let levels = NdTensorView::from_data([count, self.inputs], levels.as_slice());
        let levels = GEMM.prepack_a_quantized(levels, QuantParams { zero_point: &zero_points });
        let mut sums = Vec::with_capacity(count * outputs);
        GEMM.gemm_uninit(
            &mut sums.spare_capacity_mut()[..count * outputs],
            GemmInputA::Packed(&levels.expect("each token has a zero point")),
            GemmInputB::Packed(&self.weights),
            GemmUninitOptions::default(),
        )
        .expect("the shapes were checked on loading");
        // SAFETY: `gemm_uninit` succeeded, so it wrote every element of the slice that it was given.
        unsafe { sums.set_len(count * outputs) };

        let mut result: Vec<f32> = bytemuck::cast_vec(sums);
        (result.par_chunks_mut(outputs).zip(steps).with_min_len(TOKENS_PER_JOB))
            .for_each(|(token, step)| self.dequantize(token, step));
        result
    }

    /// Turns integer sums, held in the bits of `token`, into the outputs.
    fn dequantize(&self, token: &mut [f32], step: f32) {
        vectorized(
            #[inline(always)]
            || {
                for ((value, scale), bias) in token.iter_mut().zip(&self.scales).zip(&self.bias) {
                    *value = value.to_bits().cast_signed() as f32 * (scale * step) + bias;
                }
            },
        );
    }
}

/// The levels of all weights, and the factor that undoes scaling and rotation for each row.
fn quantize_weights(weights: &mut [f32], inputs: usize, range: WeightRange) -> (Vec<i8>, Vec<f32>) {
    let mut levels = vec![0; weights.len()];
    let gain = (rotation_block(inputs) / LANES).max(1) as f32;
    let scales = (weights.chunks_mut(inputs).zip(levels.chunks_mut(inputs)))
        .map(|(row, levels)| {
            rotate(row);
            let (min, max) = MinMax::new(row).dispatch();
            let step = (max.max(-min) / range.limit()).max(f32::MIN_POSITIVE);
            round(row, step, 128, levels);
            step / gain
        })
        .collect();
    (levels.into_iter().map(|level| level.wrapping_sub(128).cast_signed()).collect(), scales)
}

/// Fills `levels`, and returns the distance between two levels and the level that stands for zero.
fn quantize_token(token: &[f32], levels: &mut [u8]) -> (f32, u8) {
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
fn rotate(values: &mut [f32]) {
    let groups_per_block = rotation_block(values.len()) / LANES;
    let (groups, _) = values.as_chunks_mut::<LANES>();
    vectorized(
        #[inline(always)]
        || {
            let mut distance = 1;
            while distance < groups_per_block {
                for pair in groups.chunks_exact_mut(2 * distance) {
                    let (left, right) = pair.split_at_mut(distance);
                    for (a, b) in left.iter_mut().zip(right) {
                        (*a, *b) = (std::array::from_fn(|i| a[i] + b[i]), std::array::from_fn(|i| a[i] - b[i]));
                    }
                }
                distance *= 2;
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(count: usize, seed: u64) -> Vec<f32> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..count).map(|_| random.f32() - 0.5).collect()
    }

    #[test]
    fn products_match_floats_in_both_ranges_despite_an_outlier() {
        for range in [WeightRange::for_this_cpu(), WeightRange::Reduced] {
            for (count, inputs, outputs) in [(1, 48, 5), (19, 588, 33), (70, 1536, 130)] {
                let (weights, bias) = (noise(inputs * outputs, 1), noise(outputs, 2));
                let mut tokens = noise(count * inputs, 3);
                tokens[7] = 5.0;
                let found = FloatLinear { weights: weights.clone(), bias: bias.clone() }.quantize(range).apply(&tokens);
                assert_eq!(found.len(), count * outputs);
                for (token, found) in tokens.chunks(inputs).zip(found.chunks(outputs)) {
                    let tolerance = 0.015 * token.iter().map(|x| x * x).sum::<f32>().sqrt();
                    for ((row, bias), found) in weights.chunks(inputs).zip(&bias).zip(found) {
                        let expected = bias + row.iter().zip(token).map(|(w, x)| w * x).sum::<f32>();
                        assert!((found - expected).abs() < tolerance, "{range:?}, {inputs}: {found} for {expected}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_pair_of_reduced_products_fits_in_16_bits() {
        let (levels, _) = quantize_weights(&mut noise(64 * 100, 4), 64, WeightRange::Reduced);
        let largest = levels.iter().map(|level| i32::from(*level).abs()).max().unwrap();
        assert!(largest > 32 && 2 * 255 * largest <= i32::from(i16::MAX));
    }

    #[test]
    fn zeros_give_the_bias() {
        let layer = FloatLinear { weights: vec![0.0; 64], bias: vec![1.0, -2.0] }.quantize(WeightRange::Reduced);
        assert_eq!(layer.apply(&[0.0; 32]), [1.0, -2.0]);
    }
}
