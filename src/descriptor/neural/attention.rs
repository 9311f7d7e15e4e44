//! Multi-head attention, in `f32`.

use std::f32::consts::LOG2_E;

use rayon::prelude::*;
use rten_tensor::Matrix;
use rten_tensor::prelude::*;

use super::linear::{Linear, Outputs};
use super::token_ops::softmax_numerators;
use crate::matrix_product::Factor;
use crate::simd::widest;

/// What each query gathered from the values.
pub struct Attention {
    heads: Vec<Head>,
}

struct Head {
    mixed: Vec<f32>,
    /// The softmax's denominators. Dividing by them last is cheaper, since a head is narrower than a row of scores.
    totals: Vec<f32>,
}

impl Attention {
    /// Each matrix has a row per token, with the heads side by side.
    pub fn new(queries: Matrix, keys: Matrix, values: Matrix, heads: usize) -> Self {
        let ([count, width], [sources, _]) = (queries.shape(), keys.shape());
        let depth = width / heads;
        let attend = |scores: &mut Vec<f32>, head: usize| {
            let [queries, keys, values] =
                [&queries, &keys, &values].map(|all| all.slice((.., head * depth..(head + 1) * depth)));
            Factor::new(keys.transposed()).multiply(queries, LOG2_E / (depth as f32).sqrt(), scores);
            let totals = softmax_numerators(scores, sources);
            let mut mixed = vec![0.0; count * depth];
            Factor::new(values).multiply(Matrix::from_data([count, sources], scores.as_slice()), 1.0, &mut mixed);
            Head { mixed, totals }
        };
        Self { heads: (0..heads).into_par_iter().map_init(|| vec![0.0; count * sources], attend).collect() }
    }

    /// Joins the heads in the layer `output`.
    pub fn project<'a>(&self, output: &'a Linear) -> Outputs<'a> {
        output.apply_to(self.heads[0].totals.len(), |index, token| self.write_token(index, token))
    }

    fn write_token(&self, index: usize, token: &mut [f32]) {
        let depth = token.len() / self.heads.len();
        widest(
            #[inline(always)]
            || {
                for (part, head) in token.chunks_exact_mut(depth).zip(&self.heads) {
                    let scale = head.totals[index].recip();
                    for (value, mixed) in part.iter_mut().zip(&head.mixed[index * depth..]) {
                        *value = mixed * scale;
                    }
                }
            },
        );
    }
}
