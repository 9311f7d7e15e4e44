//! Multi-head attention, in `f32`.

use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_tensor::prelude::*;
use rten_vecmath::Softmax;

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
            multiply(queries, keys.transposed(), (depth as f32).sqrt().recip(), weights);
            for row in weights.chunks_mut(sources) {
                Softmax::new_mut(row).dispatch();
            }
            multiply(Matrix::from_data([count, sources], weights.as_slice()), values.slice(columns), 1.0, mixed);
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

fn multiply(left: Matrix, right: Matrix, alpha: f32, product: &mut [f32]) {
    let gemm = GemmExecutor::<f32>::new();
    let options = GemmOptions { alpha, ..GemmOptions::default() };
    // A packed side avoids the vector-matrix path, whose rounding depends on the number of threads.
    gemm.gemm(product, GemmInputA::Unpacked(left), GemmInputB::Packed(&gemm.prepack_b(right)), options)
        .expect("the shapes were checked on loading");
}
