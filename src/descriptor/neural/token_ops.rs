//! The functions that a transformer applies to one token at a time, in place.

use std::f32::consts::{FRAC_2_SQRT_PI, LOG2_E, SQRT_2};

use crate::simd::{self, fold, larger, smaller, sum, vectorized};

pub struct Norm {
    pub gain: Vec<f32>,
    pub bias: Vec<f32>,
    pub epsilon: f32,
}

impl Norm {
    pub fn apply(&self, token: &mut [f32]) {
        normalize(token, &self.gain, &self.bias, self.epsilon);
    }
}

vectorized! { widest:
    fn normalize(token: &mut [f32], gains: &[f32], biases: &[f32], epsilon: f32) {
        let mean = sum(token, |value| value) / token.len() as f32;
        let variance = sum(token, |value| (value - mean).powi(2)) / token.len() as f32;
        let scale = (variance + epsilon).sqrt().recip();
        for ((value, gain), bias) in token.iter_mut().zip(gains).zip(biases) {
            *value = (*value - mean) * scale * gain + bias;
        }
    }
}

vectorized! { widest:
    pub fn add(sums: &mut [f32], terms: &[f32]) {
        for (sum, term) in sums.iter_mut().zip(terms) {
            *sum += term;
        }
    }
}

vectorized! { widest:
    /// GELU in its tanh form, which is within 0.0005 of the exact one, far less than an int8 step, and serves for both.
    pub fn gelu(token: &mut [f32]) {
        const LINEAR: f32 = -FRAC_2_SQRT_PI * SQRT_2 * LOG2_E;
        const CUBIC: f32 = 0.044715 * LINEAR;
        for x in token {
            // `x (1 + tanh u) / 2` is `x / (1 + exp(-2u))`.
            *x /= 1.0 + exp2(*x * (*x * *x * CUBIC + LINEAR));
        }
    }
}

vectorized! { widest:
    /// A base-2 softmax of each row, short of the division: it returns what each row adds up to.
    pub fn softmax_numerators(rows: &mut [f32], width: usize) -> Vec<f32> {
        // One pass per step lets the CPU work on several rows at once.
        let mut peaks = Vec::with_capacity(rows.len() / width);
        for row in rows.chunks_exact(width) {
            peaks.push(fold(row, f32::MIN, |score| score, larger));
        }
        for (row, peak) in rows.chunks_exact_mut(width).zip(&peaks) {
            for score in row {
                *score = exp2(*score - peak);
            }
        }
        let mut totals = peaks;
        for (row, total) in rows.chunks_exact(width).zip(&mut totals) {
            *total = sum(row, |numerator| numerator);
        }
        totals
    }
}

/// `2^x` to one part in 10,000, in a third of the instructions that full precision takes.
#[inline(always)]
fn exp2(x: f32) -> f32 {
    // Wide enough for softmax and GELU, and keeps later products from turning subnormal, which is slow.
    const LIMIT: f32 = 60.0;
    // The cubic with the least relative error.
    const CUBIC: [f32; 4] = [0.055_171_67, 0.242_611_12, 0.693_261, 0.999_928_06];
    simd::exp2(smaller(larger(x, -LIMIT), LIMIT), CUBIC)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gelu_is_close_to_the_exact_one() {
        // x Φ(x), from a table of the normal distribution.
        let exact = [(-1e4, 0.0), (-2.7, -0.009_36), (-1.0, -0.158_66), (0.0, 0.0), (0.5, 0.345_73), (2.0, 1.954_5)];
        for (x, expected) in exact.into_iter().chain([(1e4, 1e4)]) {
            let mut token = [x; 37];
            gelu(&mut token);
            assert!(token.iter().all(|found| (found - expected).abs() < 5e-4), "{x}: {token:?}");
        }
    }

    #[test]
    fn softmax_is_right_at_any_width_and_offset() {
        let mut random = fastrand::Rng::with_seed(1);
        for width in [1, 7, 64, 257] {
            let scores: Vec<f32> =
                (0..3 * width).map(|at| [-500.0, 0.0, 500.0][at / width] + 30.0 * random.f32()).collect();
            let mut rows = scores.clone();
            let totals = softmax_numerators(&mut rows, width);
            for ((scores, row), total) in scores.chunks(width).zip(rows.chunks(width)).zip(totals) {
                let sum: f64 = scores.iter().map(|score| f64::from(*score).exp2()).sum();
                for (score, numerator) in scores.iter().zip(row) {
                    let ratio = f64::from(numerator / total) / (f64::from(*score).exp2() / sum);
                    assert!((ratio - 1.0).abs() < 2e-4, "{width}: {ratio}");
                }
            }
        }
    }
}
