//! Inverts a positive definite matrix, by way of its Cholesky factor.

use ndarray::{Array2, ArrayView2, s};

/// A smaller matrix is not split.
const SMALL: usize = 32;

/// The lower triangle W for which Wᵀ W is the inverse.
pub fn inverse_factor(matrix: ArrayView2<f32>) -> Array2<f32> {
    let size = matrix.nrows();
    if size <= SMALL {
        return by_elimination(matrix);
    }
    let half = size / 2;
    let upper = inverse_factor(matrix.slice(s![..half, ..half]));
    let across = matrix.slice(s![half.., ..half]).dot(&upper.t());
    let lower = inverse_factor((&matrix.slice(s![half.., half..]) - &across.dot(&across.t())).view());
    let mut factor = Array2::zeros((size, size));
    factor.slice_mut(s![half.., ..half]).assign(&-lower.dot(&across.dot(&upper)));
    factor.slice_mut(s![..half, ..half]).assign(&upper);
    factor.slice_mut(s![half.., half..]).assign(&lower);
    factor
}

/// What turns the matrix into the factor's transpose also turns the identity into its inverse.
fn by_elimination(matrix: ArrayView2<f32>) -> Array2<f32> {
    let size = matrix.nrows();
    let mut rows = [[0.0; 2 * SMALL]; SMALL];
    for (place, row) in rows.iter_mut().enumerate().take(size) {
        row.iter_mut().zip(matrix.row(place)).for_each(|(entry, value)| *entry = *value);
        row[SMALL + place] = 1.0;
    }
    for place in 0..size {
        let scale = rows[place][place].max(f32::EPSILON).sqrt().recip();
        let pivot = rows[place].map(|entry| entry * scale);
        rows[place] = pivot;
        for (row, share) in rows[..size].iter_mut().zip(pivot).skip(place + 1) {
            row.iter_mut().zip(&pivot).for_each(|(entry, above)| *entry -= share * above);
        }
    }
    Array2::from_shape_fn((size, size), |(row, column)| rows[row][SMALL + column])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_inverse_at_every_size() {
        let mut random = fastrand::Rng::with_seed(0);
        for size in [0, 1, 3, SMALL, SMALL + 1, 5 * SMALL + 3] {
            let root = Array2::from_shape_fn((size, size), |_| random.f32() - 0.5);
            let matrix = root.dot(&root.t()) + Array2::<f32>::eye(size);
            let factor = inverse_factor(matrix.view());
            let error = factor.t().dot(&factor).dot(&matrix) - Array2::<f32>::eye(size);
            assert!(error.iter().all(|entry| entry.abs() < 1e-4), "{size}");
        }
    }
}
