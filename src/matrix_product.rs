//! Matrix products in `f32`, for the few places where int8 will not do.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::Matrix;

/// The right-hand side of products.
///
/// Packing it also keeps the library off its vector-matrix path, whose rounding depends on the number of threads.
pub struct Factor(PackedBMatrix<f32>);

impl Factor {
    pub fn new(matrix: Matrix) -> Self {
        Self(GemmExecutor::<f32>::new().prepack_b(matrix))
    }

    /// Overwrites `product` with `scale × left × self`.
    pub fn multiply(&self, left: Matrix, scale: f32, product: &mut [f32]) {
        let options = GemmOptions { alpha: scale, ..GemmOptions::default() };
        GemmExecutor::<f32>::new()
            .gemm(product, GemmInputA::Unpacked(left), GemmInputB::Packed(&self.0), options)
            .expect("the shapes were checked on loading");
    }
}
