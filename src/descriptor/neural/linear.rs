//! A linear layer that multiplies in int8: weights are scaled per output, inputs per token.

use std::mem::MaybeUninit;
use std::sync::LazyLock;

use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, PackedBMatrix, QuantParams};
use rten_tensor::NdTensorView;

use super::quantize::{quantize_token, quantize_weights};
use super::token_ops::Norm;
use crate::simd::widest;

/// Made once, since asking the CPU for its features is slow in a virtual machine. Leaked because it is not `Send`.
static GEMM: LazyLock<&GemmExecutor<u8, i8, i32>> = LazyLock::new(|| Box::leak(Box::default()));

/// The fewest tokens that are worth a thread. The matrix library gives any further threads a part of the outputs.
const TOKENS_PER_JOB: usize = 32;
/// The most tokens that the library multiplies at once; a part of such a tile costs as much as the whole.
const TOKENS_PER_TILE: usize = 8;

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
            // 2 × 255 × 64 is the last such sum below 2¹⁵.
            Self::Reduced => 64.0,
        }
    }
}

/// A layer as it is stored: one row of weights, and one bias, for each output.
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

    /// Takes over the bias of the norm that feeds this layer, and the square root of its gain.
    ///
    /// The two together compute what they did, but lose less to rounding: the bias is applied exactly, and uneven gains
    /// are split between inputs and weights.
    pub fn balance(mut self, norm: &mut Norm) -> Self {
        let roots: Vec<f32> = norm.gain.iter().map(|gain| gain.abs().sqrt()).collect();
        for (row, bias) in self.weights.chunks_mut(roots.len()).zip(&mut self.bias) {
            *bias += row.iter().zip(&norm.bias).map(|(weight, shift)| weight * shift).sum::<f32>();
            row.iter_mut().zip(&roots).for_each(|(weight, root)| *weight *= root);
        }
        norm.gain.iter_mut().zip(roots).for_each(|(gain, root)| *gain = root.copysign(*gain));
        norm.bias.fill(0.0);
        self
    }

    pub fn quantize(mut self, range: WeightRange) -> Linear {
        let (inputs, outputs) = (self.inputs(), self.bias.len());
        let (levels, scales) = quantize_weights(&mut self.weights, inputs, range.limit());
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
    pub fn apply(&self, tokens: &[f32]) -> Outputs<'_> {
        self.apply_after(tokens, |_| {})
    }

    /// Applies the layer to what `prepare` makes of each token.
    pub fn apply_after(&self, tokens: &[f32], prepare: impl Fn(&mut [f32]) + Sync) -> Outputs<'_> {
        self.apply_to(tokens.len() / self.inputs, |index, token| {
            token.copy_from_slice(&tokens[index * self.inputs..][..self.inputs]);
            prepare(token);
        })
    }

    /// Applies the layer to `count` tokens that `write` makes one by one, so that their floats never leave the cache.
    pub fn apply_to(&self, count: usize, write: impl Fn(usize, &mut [f32]) + Sync) -> Outputs<'_> {
        let outputs = self.bias.len();
        let share = count.div_ceil(rayon::current_num_threads()).next_multiple_of(TOKENS_PER_TILE).max(TOKENS_PER_JOB);
        let mut steps = vec![0.0; count];
        let mut sums = Vec::with_capacity(count * outputs);
        let shares = sums.spare_capacity_mut()[..count * outputs].par_chunks_mut(share * outputs);
        shares.zip(steps.par_chunks_mut(share)).enumerate().for_each(|(job, (sums, steps))| {
            self.multiply(|index, token| write(job * share + index, token), steps, sums);
        });
        // SAFETY: the shares cover this length, and `multiply` writes all of a share or panics.
        unsafe { sums.set_len(count * outputs) };
        Outputs { layer: self, sums, steps }
    }

    /// Quantizes one token for each of `steps`, and writes all of `sums`.
    fn multiply(&self, write: impl Fn(usize, &mut [f32]), steps: &mut [f32], sums: &mut [MaybeUninit<i32>]) {
        let mut token = vec![0.0; self.inputs];
        let mut levels = vec![0; steps.len() * self.inputs];
        let mut zero_points = vec![0; steps.len()];
        for (index, levels) in levels.chunks_mut(self.inputs).enumerate() {
            write(index, &mut token);
            (steps[index], zero_points[index]) = quantize_token(&mut token, levels);
        }
        let levels = NdTensorView::from_data([steps.len(), self.inputs], levels.as_slice());
        let levels = GEMM.prepack_a_quantized(levels, QuantParams { zero_point: &zero_points });
        let levels = levels.expect("each token has a zero point");
        GEMM.gemm_uninit(sums, GemmInputA::Packed(&levels), GemmInputB::Packed(&self.weights), Default::default())
            .expect("the shapes were checked on loading");
    }
}

/// A layer's results, which stay integers until they are needed.
pub struct Outputs<'a> {
    layer: &'a Linear,
    sums: Vec<i32>,
    steps: Vec<f32>,
}

impl Outputs<'_> {
    pub fn count(&self) -> usize {
        self.steps.len()
    }

    pub fn write_token(&self, index: usize, token: &mut [f32]) {
        self.merge_token(index, token, |_, output| output);
    }

    pub fn add_to(&self, tokens: &mut [f32]) {
        (tokens.par_chunks_mut(self.layer.bias.len()).enumerate().with_min_len(TOKENS_PER_JOB))
            .for_each(|(index, token)| self.merge_token(index, token, |old, output| old + output));
    }

    pub fn into_floats(mut self) -> Vec<f32> {
        let Linear { scales, bias, .. } = self.layer;
        let tokens = self.sums.par_chunks_mut(bias.len()).zip(self.steps).with_min_len(TOKENS_PER_JOB);
        tokens.for_each(|(sums, step)| {
            widest(
                #[inline(always)]
                || {
                    for ((sum, scale), bias) in sums.iter_mut().zip(scales).zip(bias) {
                        *sum = bytemuck::cast(*sum as f32 * (scale * step) + bias);
                    }
                },
            );
        });
        bytemuck::cast_vec(self.sums)
    }

    fn merge_token(&self, index: usize, token: &mut [f32], merge: impl Fn(f32, f32) -> f32) {
        let Linear { scales, bias, .. } = self.layer;
        let (sums, step) = (&self.sums[index * bias.len()..][..bias.len()], self.steps[index]);
        widest(
            #[inline(always)]
            || {
                for (((value, sum), scale), bias) in token.iter_mut().zip(sums).zip(scales).zip(bias) {
                    *value = merge(*value, *sum as f32 * (scale * step) + bias);
                }
            },
        );
    }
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
                let found = FloatLinear { weights: weights.clone(), bias: bias.clone() }
                    .quantize(range)
                    .apply(&tokens)
                    .into_floats();
                assert_eq!(found.len(), count * outputs);
                let (mut error, mut size) = (0.0, 0.0);
                for (token, found) in tokens.chunks(inputs).zip(found.chunks(outputs)) {
                    for ((row, bias), found) in weights.chunks(inputs).zip(&bias).zip(found) {
                        let expected = bias + row.iter().zip(token).map(|(w, x)| w * x).sum::<f32>();
                        error += (found - expected).powi(2);
                        size += expected.powi(2);
                    }
                }
                let relative = (error / size).sqrt();
                assert!(relative < 0.025, "{range:?}, {inputs} inputs: {relative}");
            }
        }
    }

    #[test]
    fn zeros_give_the_bias() {
        let layer = FloatLinear { weights: vec![0.0; 64], bias: vec![1.0, -2.0] }.quantize(WeightRange::Reduced);
        assert_eq!(layer.apply(&[0.0; 32]).into_floats(), [1.0, -2.0]);
    }
}
