//! Multi-head attention, in `f32`.

use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_tensor::prelude::*;
use rten_vecmath::Softmax;

use super::product::Factor;

/// Mixes `values` for each row of `queries`. Each matrix has a row per token, with the heads side by side.
pub fn attend(queries: Matrix, keys: Matrix, values: Matrix, heads: usize) -> Vec<f32> {
    let ([count, width], [sources, _]) = (queries.shape(), keys.shape());
    let depth = width / heads;
    let mut by_head = vec![0.0; count * width];
    by_head.par_chunks_mut(count * depth).enumerate().for_each_init(
        || vec![0.0; count * sources],
        |weights, (head, mixed)| {
            let columns = (.., head * depth..(head + 1) * depth);
            let (queries, keys) = (queries.slice(columns.clone()), keys.slice(columns.clone()));
            Factor::new(keys.transposed()).multiply(queries, (depth as f32).sqrt().recip(), weights);
            for row in weights.chunks_mut(sources) {
                Softmax::new_mut(row).dispatch();
            }
            let weights = Matrix::from_data([count, sources], weights.as_slice());
            Factor::new(values.slice(columns)).multiply(weights, 1.0, mixed);
        },
    );

    let mut by_token = Vec::with_capacity(count * width);
    for token in 0..count {
        for head in by_head.chunks(count * depth) {
            by_token.extend_from_slice(&head[token * depth..][..depth]);
        }
    }
    by_token
}
