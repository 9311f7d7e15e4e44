//! Points as rows of one Euclidean space, where all their distances cost one matrix product.

use itertools::izip;
use ndarray::{Array1, Array2, Axis};
use rten_tensor::Matrix;

use super::{DistanceShare, Point};
use crate::index::Metric;
use crate::matrix_product::Factor;

/// χ² lies between one and two times Σ (√a − √b)².
const CHI_SQUARE_RATIO: f32 = 1.5;
const USUAL_SIZE: std::ops::Range<f32> = 1e-3..8.0;

/// Squared distances between the rows are in proportion to the points' own, or close to them where a part is chi-square.
pub fn embed(parts: &[DistanceShare], points: &[&Point]) -> Array2<f32> {
    let width = points.first().map_or(0, |point| point.iter().map(Vec::len).sum());
    let mut values = Vec::with_capacity(points.len() * width);
    for (part, vector) in points.iter().flat_map(|&point| izip!(parts, point)) {
        let weight = CHI_SQUARE_RATIO * part.weight;
        let scale = part.weight.sqrt();
        match part.metric {
            Metric::SquaredEuclidean => values.extend(vector.iter().map(|value| scale * value)),
            Metric::ChiSquare => values.extend(vector.iter().map(|bin| (weight * bin).sqrt())),
        }
    }
    let mut rows = Array2::from_shape_vec((points.len(), width), values).expect("the points have the same parts");
    if !USUAL_SIZE.contains(&largest(&rows)) {
        rescale(&mut rows);
    }
    rows
}

fn largest(rows: &Array2<f32>) -> f32 {
    rows.fold(0.0, |largest, value| value.abs().max(largest))
}

/// A caller's values may be so far from 0, or so near, that their products lose the differences between them.
fn rescale(rows: &mut Array2<f32>) {
    let size = largest(rows).clamp(f32::MIN_POSITIVE, f32::MAX);
    rows.mapv_inplace(|value| (value / size).clamp(-1.0, 1.0));
    if let Some(centre) = rows.mean_axis(Axis(0)) {
        *rows -= &centre;
    }
}

/// From every row to each of the first `count`; also the largest squared length of a row.
pub fn squared_distances(rows: &Array2<f32>, count: usize) -> (Array2<f32>, f32) {
    let (values, (height, width)) = (rows.as_slice().expect("contiguous"), rows.dim());
    let first = |count: usize| Matrix::from_data([count, width], &values[..count * width]);
    let mut distances = Array2::zeros((height, count));
    Factor::new(first(count).transposed()).multiply(first(height), -2.0, distances.as_slice_mut().expect("contiguous"));
    let lengths: Array1<f32> = rows.map_axis(Axis(1), |row| row.dot(&row));
    let others = lengths.slice(ndarray::s![..count]);
    for (mut row, own) in izip!(distances.rows_mut(), &lengths) {
        row.zip_mut_with(&others, |distance, other| *distance = (*distance + own + other).max(0.0));
    }
    (distances, lengths.fold(0.0, |longest, &length| length.max(longest)))
}
