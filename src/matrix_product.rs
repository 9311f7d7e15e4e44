//! Matrix products in `f32`, for the few places where int8 will not do.

use ndarray::{Array2, ArrayView2};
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

    pub fn of(view: ArrayView2<f32>) -> Self {
        Self::new(matrix(view))
    }

    /// `left × self`.
    pub fn after(&self, left: ArrayView2<f32>) -> Array2<f32> {
        let mut product = Array2::zeros((left.nrows(), GemmInputB::Packed(&self.0).cols()));
        self.multiply(matrix(left), 1.0, product.as_slice_mut().expect("contiguous"));
        product
    }

    /// Overwrites `product` with `scale × left × self`.
    pub fn multiply(&self, left: Matrix, scale: f32, product: &mut [f32]) {
        let options = GemmOptions { alpha: scale, ..GemmOptions::default() };
        GemmExecutor::<f32>::new()
            .gemm(product, GemmInputA::Unpacked(left), GemmInputB::Packed(&self.0), options)
            .expect("the shapes were checked on loading");
    }
}

/// On all cores. Each side is a whole matrix, or the transpose of one.
pub fn product(left: ArrayView2<f32>, right: ArrayView2<f32>) -> Array2<f32> {
    if left.is_empty() || right.is_empty() {
        return Array2::zeros((left.nrows(), right.ncols()));
    }
    Factor::of(right).after(left)
}

fn matrix(view: ArrayView2<'_, f32>) -> Matrix<'_> {
    let (height, width) = view.dim();
    match view.to_slice() {
        Some(values) => Matrix::from_data([height, width], values),
        None => Matrix::from_data([width, height], view.reversed_axes().to_slice().expect("a transpose")).transposed(),
    }
}
