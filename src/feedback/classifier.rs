//! The one classifier: a least-squares fit with a radial kernel, for any number of classes at once.
//!
//! It fits 1 at a class's examples and 0 at the others. It has no bias, so what resembles no example is in no class.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::space::{similarities, squared_distances};
use crate::cholesky::inverse_factor;
use crate::matrix_product::product;

/// Keeps landmarks that are copies of each other from making their kernel singular.
const JITTER: f32 = 0.01;

/// A row for each example.
#[derive(Clone, Copy)]
pub struct Training<'a> {
    pub rows: ArrayView2<'a, f32>,
    /// A column for each class.
    pub targets: ArrayView2<'a, f32>,
    /// How loosely the fit follows each.
    pub slack: &'a [f32],
    pub width: f32,
    /// The kernel is centred on this many of the first examples, which bounds the time that many take.
    pub landmarks: usize,
}

pub struct Classifier {
    landmarks: Array2<f32>,
    width: f32,
    weights: Array2<f32>,
    /// What each example would score had it been left out.
    pub held_out: Array2<f32>,
}

impl Classifier {
    pub fn fit(Training { rows, targets, slack, width, landmarks }: Training) -> Self {
        let landmarks = rows.slice(s![..landmarks.min(rows.nrows()), ..]).to_owned();
        let kernel = similarities(squared_distances(rows, landmarks.view()), width);
        let slack = ndarray::aview1(slack);
        let (weights, surprises) = match kernel.is_square() {
            true => solve_exactly(kernel, targets, &slack.to_owned()),
            false => solve_on_landmarks(kernel, targets, &slack.to_owned()),
        };
        Self { landmarks, width, weights, held_out: &targets - &surprises }
    }

    /// The squared distance from each row to each landmark.
    pub fn distances(&self, rows: ArrayView2<f32>) -> Array2<f32> {
        squared_distances(rows, self.landmarks.view())
    }

    /// Takes [`Self::distances`], and gives a column for each class.
    pub fn scores(&self, distances: Array2<f32>) -> Array2<f32> {
        product(similarities(distances, self.width).view(), self.weights.view())
    }
}

/// Returns the weights, and by how much each target exceeds what the other examples predict.
fn solve_exactly(mut kernel: Array2<f32>, targets: ArrayView2<f32>, slack: &Array1<f32>) -> (Array2<f32>, Array2<f32>) {
    kernel.diag_mut().scaled_add(1.0, slack);
    let factor = inverse_factor(kernel.view());
    let weights = product(factor.t(), product(factor.view(), targets).view());
    let surprises = &weights / &factor.pow2().sum_axis(Axis(0)).insert_axis(Axis(1));
    (weights, surprises)
}

/// The same by Nyström's method: a linear fit to the whitened similarities to the landmarks.
fn solve_on_landmarks(
    kernel: Array2<f32>,
    targets: ArrayView2<f32>,
    slack: &Array1<f32>,
) -> (Array2<f32>, Array2<f32>) {
    let identity = Array2::<f32>::eye(kernel.ncols());
    let whitening = inverse_factor((&kernel.slice(s![..kernel.ncols(), ..]) + &(&identity * JITTER)).view());
    let trust = slack.sqrt().recip().insert_axis(Axis(1));
    let features = product(kernel.view(), whitening.t()) * &trust;
    drop(kernel);
    let factor = inverse_factor((product(features.t(), features.view()) + identity).view());
    let features = product(features.view(), factor.t());
    let projected = product(features.t(), (&targets * &trust).view());
    let residuals = &targets - product(features.view(), projected.view()) / &trust;
    let freedom = features.map_axis(Axis(1), |row| (1.0 - row.dot(&row)).max(f32::EPSILON));
    (product(whitening.t(), product(factor.t(), projected.view()).view()), residuals / freedom.insert_axis(Axis(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_out_score_is_that_of_a_fit_without_the_example() {
        let mut random = fastrand::Rng::with_seed(0);
        let rows = Array2::from_shape_fn((60, 3), |_| random.f32());
        let targets = Array2::from_shape_fn((60, 2), |(row, class)| f32::from((rows[[row, 0]] < 0.5) == (class == 0)));
        let slack = Vec::from_iter((0..60).map(|_| 0.05 + random.f32()));
        for landmarks in [usize::MAX, 40] {
            let fit = |count: usize| {
                let (rows, targets) = (rows.slice(s![..count, ..]), targets.slice(s![..count, ..]));
                Classifier::fit(Training { rows, targets, slack: &slack[..count], width: 0.5, landmarks })
            };
            let without = fit(59);
            let error = without.scores(without.distances(rows.slice(s![59.., ..]))) - fit(60).held_out.row(59);
            assert!(error.iter().all(|entry| entry.abs() < 1e-3), "{landmarks}: {error}");
        }
    }
}
