//! The functions that a transformer applies to one token at a time, in place.

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp, SimdUnaryOp};
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Sigmoid, Sum, SumSquareSub};
use serde::Deserialize;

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

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Gelu,
    GeluPytorchTanh,
}

impl Activation {
    pub fn apply(self, token: &mut [f32]) {
        match self {
            Self::Gelu => Gelu {}.map_mut(token),
            Self::GeluPytorchTanh => TanhGelu.map_mut(token),
        }
    }
}

/// GELU's tanh form, `x (1 + tanh u) / 2`, computed as `x sigmoid(2u)`: the same function in half the time.
struct TanhGelu;

impl SimdUnaryOp<f32> for TanhGelu {
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
        const LINEAR: f32 = std::f32::consts::FRAC_2_SQRT_PI * std::f32::consts::SQRT_2;
        const CUBIC: f32 = 0.044715 * LINEAR;
        let ops = isa.f32();
        let slope = ops.mul_add(ops.mul(x, x), ops.splat(CUBIC), ops.splat(LINEAR));
        ops.mul(x, Sigmoid::apply(isa, ops.mul(x, slope)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_gelu_agree() {
        let mut exact: Vec<f32> = (-100..100).map(|step| step as f32 / 10.0).chain([-1e4, 1e4]).collect();
        let mut approximate = exact.clone();
        Activation::Gelu.apply(&mut exact);
        Activation::GeluPytorchTanh.apply(&mut approximate);
        assert!(exact.iter().zip(approximate).all(|(a, b)| (a - b).abs() < 1e-3));
    }
}
