//! Solves a small, positive definite system.

use ndarray::{Array1, Array2, ArrayView2, s};

/// The lower triangle L of a matrix L Lᵀ.
pub struct Cholesky(Array2<f32>);

impl Cholesky {
    pub fn new(matrix: ArrayView2<f32>) -> Self {
        let mut factor = Self(Array2::zeros(matrix.dim()));
        for (index, given) in matrix.rows().into_iter().enumerate() {
            let mut row = given.slice(s![..=index]).to_vec();
            let (left, diagonal) = row.split_at_mut(index);
            factor.forward(0, left);
            diagonal[0] = (diagonal[0] - dot(left, left)).max(f32::EPSILON).sqrt();
            factor.0.slice_mut(s![index, ..=index]).assign(&Array1::from(row));
        }
        factor
    }

    pub fn solve(&self, mut values: Vec<f32>) -> Array1<f32> {
        self.forward(0, &mut values);
        let mut values = Array1::from(values);
        for (index, row) in self.0.rows().into_iter().enumerate().rev() {
            values[index] /= row[index];
            let solved = values[index];
            values.slice_mut(s![..index]).scaled_add(-solved, &row.slice(s![..index]));
        }
        values
    }

    /// One entry on the diagonal of the matrix's inverse; the later ones are cheap.
    pub fn inverse_diagonal(&self, index: usize) -> f32 {
        let mut column = vec![0.0; self.0.nrows() - index];
        column[0] = 1.0;
        self.forward(index, &mut column);
        dot(&column, &column)
    }

    /// Divides `values` by the triangle that starts at row and column `first`.
    fn forward(&self, first: usize, values: &mut [f32]) {
        let rows = self.0.as_slice().expect("contiguous").chunks(self.0.ncols()).skip(first);
        for (index, row) in (0..values.len()).zip(rows.map(|row| &row[first..])) {
            values[index] = (values[index] - dot(&row[..index], &values[..index])) / row[index];
        }
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    ndarray::aview1(a).dot(&ndarray::aview1(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solves_and_inverts() {
        // Its inverse is [[3, 2, 1], [2, 4, 2], [1, 2, 3]] / 4.
        let matrix = ndarray::array![[2.0, -1.0, 0.0], [-1.0, 2.0, -1.0], [0.0, -1.0, 2.0]];
        let factor = Cholesky::new(matrix.view());
        let found = factor.solve(vec![4.0, 0.0, 0.0]).into_iter().chain((0..3).map(|at| factor.inverse_diagonal(at)));
        for (found, expected) in found.zip([3.0, 2.0, 1.0, 0.75, 1.0, 0.75]) {
            assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
        }
    }
}
