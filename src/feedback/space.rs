//! Points as rows of one Euclidean space, where all their distances cost one matrix product.

use std::f32::consts::{LN_2, LOG2_E};

use itertools::izip;
use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::{DistanceShare, Point};
use crate::index::Metric;
use crate::matrix_product::product;
use crate::simd::{exp2, larger, vectorized, widest};

/// χ² lies between one and two times Σ (√a − √b)².
const CHI_SQUARE_RATIO: f32 = 1.5;
/// A caller's outlier must not overflow the products.
const FARTHEST: f64 = 1e6;

/// Squared distances between rows are in proportion to the points' own, or close to them where a part is chi-square.
pub struct Space {
    parts: Vec<DistanceShare>,
    centre: Vec<f64>,
    scale: f64,
}

impl Space {
    /// Centred on these points, and scaled so that two of them are at a squared distance of about 1.
    pub fn around(parts: &[DistanceShare], points: &[&Point]) -> Self {
        let width = points.first().map_or(0, |point| point.iter().map(Vec::len).sum());
        let mut space = Self { parts: parts.to_vec(), centre: vec![0.0; width], scale: 1.0 };
        let values = Array2::from_shape_vec((points.len(), width), space.values(points, |value| value));
        let values = values.expect("the points have the same parts");
        if let Some(centre) = values.mean_axis(Axis(0)) {
            let spread = 2.0 * (values - &centre).pow2().sum() / points.len() as f64;
            space.scale = if spread > 0.0 { spread.sqrt().recip() } else { 1.0 };
            space.centre = centre.to_vec();
        }
        space
    }

    pub fn width(&self) -> usize {
        self.centre.len()
    }

    pub fn rows(&self, points: &[&Point]) -> Array2<f32> {
        let values = widest(
            #[inline(always)]
            || self.values(points, |value| value.clamp(-FARTHEST, FARTHEST) as f32),
        );
        Array2::from_shape_vec((points.len(), self.width()), values).expect("the points have the same parts")
    }

    #[inline(always)]
    fn values<T: Copy + Default>(&self, points: &[&Point], convert: impl Fn(f64) -> T) -> Vec<T> {
        let mut values = vec![T::default(); points.len() * self.width()];
        let mut unwritten = &mut values[..];
        for point in points {
            let mut centre = &self.centre[..];
            for (part, vector) in izip!(&self.parts, *point) {
                let out = unwritten.split_off_mut(..vector.len()).expect("the points have the same parts");
                let triples = izip!(out, vector, centre.split_off(..vector.len()).unwrap_or_default());
                let place = |value: f64, centre: f64| convert((value - centre) * self.scale);
                let root = f64::from(part.weight).sqrt();
                let weight = CHI_SQUARE_RATIO * part.weight;
                match part.metric {
                    Metric::SquaredEuclidean => {
                        for (out, &value, &centre) in triples {
                            *out = place(root * f64::from(value), centre);
                        }
                    }
                    Metric::ChiSquare => {
                        for (out, bin, &centre) in triples {
                            *out = place((weight * bin).sqrt().into(), centre);
                        }
                    }
                }
            }
        }
        values
    }
}

/// From each of `rows` to each of `others`.
pub fn squared_distances(rows: ArrayView2<f32>, others: ArrayView2<f32>) -> Array2<f32> {
    let lengths = |rows: ArrayView2<f32>| -> Array1<f32> { rows.map_axis(Axis(1), |row| row.dot(&row)) };
    let theirs = lengths(others);
    let mut distances = product(rows, others.t());
    for (mut row, own) in izip!(distances.rows_mut(), lengths(rows)) {
        row.zip_mut_with(&theirs, |entry, other| *entry = (own + other - 2.0 * *entry).max(0.0));
    }
    distances
}

/// The radial kernel, which falls to 1/e at a squared distance of `width`.
pub fn similarities(mut distances: Array2<f32>, width: f32) -> Array2<f32> {
    decay(distances.as_slice_mut().expect("contiguous"), LOG2_E / width);
    distances
}

vectorized! { widest:
    /// Replaces each value by 2 to the power of −`rate` × value.
    fn decay(values: &mut [f32], rate: f32) {
        // The Taylor series, which is right to a float's last digit or two.
        const SERIES: [f32; 7] = [1.540_353e-4, 1.333_355_8e-3, 9.618_129e-3, 5.550_411e-2, 0.240_226_5, LN_2, 1.0];
        for value in values {
            *value = exp2(larger(-rate * *value, -120.0), SERIES);
        }
    }
}
