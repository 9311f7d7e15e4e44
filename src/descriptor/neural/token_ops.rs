//! The functions that a transformer applies to one token at a time, in place.

use std::f32::consts::{FRAC_2_SQRT_PI, LOG2_E, SQRT_2};

use rten_simd::functional::simd_map;
use rten_simd::ops::{BitOps, FloatOps, IntOps, NumOps};
use rten_simd::{Isa, Simd, SimdIterable, SimdOp, SimdUnaryOp};
use rten_vecmath::{Normalize, NormalizeOptions, Sum, SumSquareSub};

pub struct Norm {
    pub gain: Vec<f32>,
    pub bias: Vec<f32>,
    pub epsilon: f32,
}

impl Norm {
    pub fn apply(&self, token: &mut [f32]) {
        let mean = Sum::new(token).dispatch() / token.len() as f32;
        let variance = SumSquareSub::new(token, mean).dispatch() / token.len() as f32;
        let options = NormalizeOptions {
            pre_scale_bias: mean,
            scale: (variance + self.epsilon).sqrt().recip(),
            element_scale: Some(&self.gain),
            bias: 0.0,
            element_bias: Some(&self.bias),
        };
        Normalize::new_mut(token, options).dispatch();
    }
}

/// GELU in its tanh form. That is within 0.0005 of the exact one, far less than an int8 step, so it serves for both.
pub struct Gelu;

impl SimdUnaryOp<f32> for Gelu {
    /// `x (1 + tanh u) / 2` is `x / (1 + exp(-2u))`.
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
        const LINEAR: f32 = -FRAC_2_SQRT_PI * SQRT_2 * LOG2_E;
        const CUBIC: f32 = 0.044715 * LINEAR;
        let ops = isa.f32();
        let slope = ops.mul_add(ops.mul(x, x), ops.splat(CUBIC), ops.splat(LINEAR));
        ops.div(x, ops.add(ops.one(), exp2(isa, ops.mul(x, slope))))
    }
}

/// A base-2 softmax of each row, short of the division: it returns what each row adds up to.
pub struct SoftmaxNumerators<'a> {
    pub rows: &'a mut [f32],
    pub width: usize,
}

impl SimdOp for SoftmaxNumerators<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) -> Vec<f32> {
        let ops = isa.f32();
        // One pass per step lets the CPU work on several rows at once.
        let mut peaks = Vec::with_capacity(self.rows.len() / self.width);
        for row in self.rows.chunks_exact(self.width) {
            let lanes = row.simd_iter(ops).fold(
                ops.splat(f32::MIN),
                #[inline(always)]
                |lanes, x| ops.max(lanes, x),
            );
            peaks.push(reduce(lanes.to_array().as_ref(), |a, b| if a > b { a } else { b }));
        }
        for (row, peak) in self.rows.chunks_exact_mut(self.width).zip(&peaks) {
            let peak = ops.splat(*peak);
            simd_map(
                ops,
                row,
                #[inline(always)]
                |x| exp2(isa, ops.sub(x, peak)),
            );
        }
        let mut totals = peaks;
        for (row, total) in self.rows.chunks_exact(self.width).zip(&mut totals) {
            let sums = row.simd_iter(ops).fold(
                ops.zero(),
                #[inline(always)]
                |sums, x| ops.add(sums, x),
            );
            *total = reduce(sums.to_array().as_ref(), |a, b| a + b);
        }
        totals
    }
}

/// Folds a register's lanes in halves, which is shorter than one after another.
#[inline(always)]
fn reduce(lanes: &[f32], merge: impl Fn(f32, f32) -> f32) -> f32 {
    let (quads, _) = lanes.as_chunks::<4>();
    let [a, b, c, d] = quads[1..].iter().fold(quads[0], |x, y| std::array::from_fn(|i| merge(x[i], y[i])));
    merge(merge(a, c), merge(b, d))
}

/// `2^x` to one part in 10,000, in a third of the instructions that full precision takes.
#[inline(always)]
fn exp2<I: Isa>(isa: I, x: I::F32) -> I::F32 {
    // Wide enough for softmax and GELU, and keeps later products from turning subnormal, which is slow.
    const LIMIT: f32 = 60.0;
    // Adding this leaves the nearest integer, with an exponent's bias, in a float's lowest bits.
    const SHIFT: f32 = 12_582_912.0 + 127.0;
    // The cubic with the least relative error on [-0.5, 0.5], highest power first.
    const CUBIC: [f32; 4] = [0.055_171_67, 0.242_611_12, 0.693_261, 0.999_928_06];

    let ops = isa.f32();
    let x = ops.clamp(x, ops.splat(-LIMIT), ops.splat(LIMIT));
    let shifted = ops.add(x, ops.splat(SHIFT));
    let fraction = ops.sub(x, ops.sub(shifted, ops.splat(SHIFT)));
    let mut mantissa = ops.splat(CUBIC[0]);
    for coefficient in &CUBIC[1..] {
        mantissa = ops.mul_add(mantissa, fraction, ops.splat(*coefficient));
    }
    ops.mul(mantissa, isa.i32().shift_left::<23>(shifted.reinterpret_cast()).reinterpret_cast())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gelu_is_close_to_the_exact_one() {
        let mut exact: Vec<f32> = (-1000..1000).map(|step| step as f32 / 100.0).chain([-1e4, 1e4]).collect();
        let mut approximate = exact.clone();
        rten_vecmath::Gelu {}.map_mut(&mut exact);
        Gelu.map_mut(&mut approximate);
        assert!(exact.iter().zip(approximate).all(|(a, b)| (a - b).abs() < 5e-4));
    }

    #[test]
    fn softmax_is_right_at_any_width_and_offset() {
        let mut random = fastrand::Rng::with_seed(1);
        for width in [1, 7, 64, 257] {
            let scores: Vec<f32> =
                (0..3 * width).map(|at| [-500.0, 0.0, 500.0][at / width] + 30.0 * random.f32()).collect();
            let mut rows = scores.clone();
            let totals = SoftmaxNumerators { rows: &mut rows, width }.dispatch();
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
