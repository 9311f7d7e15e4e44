//! Raw descriptors to the vectors that a table holds (paper 1's eq. 5 and 6).

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::matrix::Matrix;
use super::metric::Metric;
use crate::descriptor::Scaling;
use crate::simd::{nearest_integer, vectorized};

const FEW_IMAGES: usize = 16;

/// Running sums from which a [`Normalizer`] is fitted.
pub struct Moments {
    count: usize,
    /// Sums are taken around the first vector, so that a constant component has a deviation of exactly 0.
    origin: Vec<f32>,
    sums: Vec<f64>,
    squares: Vec<f64>,
}

impl Moments {
    pub fn new(dimensions: usize) -> Self {
        Self { count: 0, origin: vec![0.0; dimensions], sums: vec![0.0; dimensions], squares: vec![0.0; dimensions] }
    }

    pub fn add(&mut self, raw: &[f32]) {
        if self.count == 0 {
            self.origin.copy_from_slice(raw);
        }
        self.count += 1;
        add_offsets(raw, &self.origin, &mut self.sums, &mut self.squares);
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Takes the sums around another of the vectors, so that rounding does not depend on which came first.
    pub fn move_origin(&mut self, raw: &[f32]) {
        let count = self.count as f64;
        for (&new, origin, sum, square) in izip!(raw, &mut self.origin, &mut self.sums, &mut self.squares) {
            let shift = f64::from(*origin) - f64::from(new);
            *square += shift * (2.0 * *sum + count * shift);
            *sum += count * shift;
            *origin = new;
        }
    }

    fn means_and_deviations(&self) -> impl Iterator<Item = (f32, f32)> {
        let count = self.count.max(1) as f64;
        let variance =
            move |(sum, square): (&f64, &f64)| (square - sum * sum / count).max(0.0) / (count - 1.0).max(1.0);
        let variances: Vec<f64> = self.sums.iter().zip(&self.squares).map(variance).collect();
        // Among a handful of images, many components agree by chance, and their tiny σ would turn noise into distance.
        let pooled = variances.iter().sum::<f64>() / variances.len() as f64;
        let least = if self.count < FEW_IMAGES { pooled / (count - 1.0).max(1.0) } else { 0.0 };
        izip!(&self.origin, &self.sums, variances).map(move |(origin, sum, variance)| {
            let variance = if variance > 0.0 { variance.max(least) } else { 0.0 };
            (origin + (sum / count) as f32, variance.sqrt() as f32)
        })
    }
}

vectorized! { widest:
    fn add_offsets(raw: &[f32], origin: &[f32], sums: &mut [f64], squares: &mut [f64]) {
        for (value, origin, sum, square) in izip!(raw, origin, sums, squares) {
            let offset = f64::from(value - origin);
            *sum += offset;
            *square += offset * offset;
        }
    }
}

/// Shifts, scales, clips to ±1 and weights each component, then rounds it to 16 bits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Normalizer {
    metric: Metric,
    means: Vec<f32>,
    /// 1 / 3σ, or 0 for a constant component.
    factors: Vec<f32>,
    weights: Vec<f32>,
    /// A power of two, so that rounded values are exact in `f32`.
    unit: f32,
}

impl Normalizer {
    pub fn fit(scaling: &Scaling, moments: &Moments) -> Self {
        let ones = vec![1.0; moments.origin.len()];
        let ((means, factors), weights) = match scaling {
            Scaling::Gaussian { weights } => {
                let factor = |deviation: f32| if deviation > 0.0 { (3.0 * deviation).recip() } else { 0.0 };
                let fitted = moments.means_and_deviations().map(|(mean, deviation)| (mean, factor(deviation)));
                (fitted.unzip(), weights.to_vec())
            }
            Scaling::Histogram | Scaling::Unit | Scaling::Exact(_) => ((vec![0.0; ones.len()], ones.clone()), ones),
        };
        let metric = if matches!(scaling, Scaling::Histogram) { Metric::ChiSquare } else { Metric::SquaredEuclidean };
        let largest = weights.iter().fold(1.0_f32, |largest, &weight| largest.max(weight));
        let unit = ((largest as u32 + 1).next_power_of_two() as f32) / 32_768.0;
        Self { metric, means, factors, weights, unit }
    }

    pub fn apply(&self, raw: impl Into<Vec<f32>>) -> Vec<f32> {
        let mut values = raw.into();
        normalize(&mut values, self);
        values
    }

    /// A raw vector that gives this normalised one; what was clipped stays so.
    pub fn revert(&self, normalized: &[f32]) -> Vec<f32> {
        izip!(normalized, &self.means, &self.factors, &self.weights)
            .map(|(value, mean, factor, weight)| {
                mean + if factor * weight > 0.0 { value / (factor * weight) } else { 0.0 }
            })
            .collect()
    }

    pub fn metric(&self) -> Metric {
        self.metric
    }

    pub fn dimensions(&self) -> usize {
        self.means.len()
    }

    /// An empty matrix that holds the results of [`Self::apply`] without loss.
    pub fn matrix(&self) -> Matrix {
        Matrix::fixed(self.metric, self.dimensions(), self.unit)
    }
}

vectorized! { widest:
    fn normalize(values: &mut [f32], normalizer: &Normalizer) {
        let Normalizer { means, factors, weights, unit, .. } = normalizer;
        let per_unit = unit.recip();
        for (value, mean, factor, weight) in izip!(values, means, factors, weights) {
            let clipped = ((*value - mean) * factor).clamp(-1.0, 1.0);
            *value = nearest_integer(clipped * weight * per_unit) as f32 * unit;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(rows: &[[f32; 3]]) -> Normalizer {
        let mut moments = Moments::new(3);
        rows.iter().for_each(|row| moments.add(row));
        Normalizer::fit(&Scaling::Gaussian { weights: vec![1.0, 1.0, 2.0] }, &moments)
    }

    #[test]
    fn follows_the_gaussian_formula_and_zeroes_constant_components() {
        let normalizer = fitted(&[[1.0, 0.3, 0.0], [2.0, 0.3, 2.0], [3.0, 0.3, 4.0]]);
        assert_eq!(normalizer.apply([3.5, 9.0, -100.0]), [0.5, 0.0, -2.0]);
    }

    #[test]
    fn libraries_of_none_and_one_give_zeros() {
        assert_eq!(fitted(&[]).apply([1.0, 2.0, 3.0]), [0.0; 3]);
        assert_eq!(fitted(&[[4.0, 5.0, 6.0]]).apply([1.0, 2.0, 3.0]), [0.0; 3]);
    }

    #[test]
    fn its_matrix_loses_nothing() {
        let normalizer = fitted(&[[1.0, 0.1, 0.0], [2.0, 0.7, 2.0]]);
        let (mut matrix, vector) = (normalizer.matrix(), normalizer.apply([1.234, -50.0, 50.0]));
        matrix.push(Some(&vector));
        assert_eq!(matrix.row(0), Some(vector));
    }
}
