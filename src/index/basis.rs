//! A descriptor's leading principal axes, split into the stages in which a search reads them.
//!
//! Any orthonormal axes give true bounds; good ones only make them tight. So a sample and a few rounds of
//! orthogonal iteration are enough, and nothing here needs to be stored.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::matrix::Matrix;
use super::{CLUSTER_ROWS, LANES};

const SAMPLE_ROWS: usize = 8192;
const ITERATIONS: usize = 6;
const WIDE_ROW: usize = 256;
/// Fitting all axes takes time by the cube of the width, so wider rows get only so many sample rows and axes.
const VERY_WIDE_ROW: usize = 768;
const VERY_WIDE_EFFORT: (usize, usize) = (1024, 256);
const ENOUGH_VARIANCE: f64 = 0.97;
/// The most axes whose squared code length still fits the bits that `codes` gives it.
pub const WIDEST_STAGE: usize = 64;
pub const LARGEST_CODE: f32 = 127.0;
pub const LARGEST_REST: f32 = 4095.0;
/// Allows for `f32` rounding in projections and norms, as a share of a vector's distance from the centre.
pub const ROUNDING: f32 = 2e-3;

pub struct Basis {
    pub centre: Array1<f32>,
    /// One orthonormal (or zero) axis per column.
    pub axes: Array2<f32>,
    /// Empty for a table too small to gain from bounds.
    pub stages: Vec<Stage>,
}

pub struct Stage {
    pub axes: Range<usize>,
    /// The size of one step of an axis's code, and of the code for the norm of all later axes.
    pub step: f32,
    pub rest_step: f32,
}

/// Rows in a basis: their coordinates, and their squared distances from its centre.
pub struct Projection {
    pub coordinates: Array2<f32>,
    pub energies: Array1<f32>,
}

impl Basis {
    pub fn none(dimensions: usize) -> Self {
        Self { centre: Array1::zeros(dimensions), axes: Array2::zeros((dimensions, 0)), stages: Vec::new() }
    }

    pub fn fit(matrix: &Matrix) -> Self {
        let present: Vec<usize> = matrix.missing.zeroes().collect();
        let dimensions = matrix.dimensions;
        if present.len() < CLUSTER_ROWS || !matrix.is_bounded() {
            return Self::none(dimensions);
        }
        let is_very_wide = dimensions > VERY_WIDE_ROW;
        let (sample_rows, most_axes) = if is_very_wide { VERY_WIDE_EFFORT } else { (SAMPLE_ROWS, dimensions) };
        // Projecting a query on more axes than there are rows would cost more than scoring them.
        let most_axes = most_axes.min(present.len() / 2);
        let chosen = present.iter().copied().step_by(present.len().div_ceil(sample_rows));
        let mut sample = embedded(matrix, chosen);
        let centre = sample.mean_axis(Axis(0)).expect("the sample has rows");
        sample -= &centre;
        let fit = |covered: usize| {
            let ranges = stage_ranges(covered);
            let axes = principal_axes(sample.view(), ranges.last().map_or(0, |range| range.end));
            (sample.dot(&axes), axes, ranges)
        };
        // Half of the axes usually hold nearly all of the variance. Where they do not, as in embeddings, many rows
        // would be left to score, and wide rows cost enough to be worth coding in full.
        let half = fit(most_axes.min(dimensions / 2));
        let energy = |values: &Array2<f32>| values.iter().map(|&value| f64::from(value * value)).sum::<f64>();
        let is_enough = dimensions < WIDE_ROW
            || most_axes <= dimensions / 2
            || energy(&half.0) >= ENOUGH_VARIANCE * energy(&sample);
        let (coordinates, axes, ranges) = if is_enough { half } else { fit(most_axes) };
        let longest = sample.rows().into_iter().map(|row| row.dot(&row).sqrt()).fold(0.0, f32::max);
        let stages = ranges.into_iter().map(|axes| {
            let largest = coordinates.slice(s![.., axes.clone()]).fold(0.0_f32, |largest, y| largest.max(y.abs()));
            Stage { axes, step: step_for(largest, LARGEST_CODE), rest_step: step_for(2.0 * longest, LARGEST_REST) }
        });
        Self { stages: stages.collect(), centre, axes }
    }

    /// Whether its codes take in every axis, or very many: no few of them tell rows apart, as in embeddings.
    pub fn is_spread_out(&self) -> bool {
        self.axes.ncols() >= self.centre.len().min(WIDE_ROW)
    }

    /// Projects embedded rows on the first `axes` axes.
    pub fn project(&self, mut rows: Array2<f32>, axes: usize) -> Projection {
        rows -= &self.centre;
        let energies = rows.rows().into_iter().map(|row| row.dot(&row)).collect();
        Projection { coordinates: rows.dot(&self.axes.slice(s![.., ..axes])), energies }
    }
}

pub fn step_for(largest_value: f32, largest_code: f32) -> f32 {
    (largest_value / largest_code).max(1e-15)
}

/// The given rows, in the metric's Euclidean space.
pub fn embedded(matrix: &Matrix, rows: impl ExactSizeIterator<Item = usize>) -> Array2<f32> {
    let mut values = vec![0.0; rows.len() * matrix.dimensions];
    let shape = (rows.len(), matrix.dimensions);
    for (row, out) in rows.zip(values.chunks_exact_mut(matrix.dimensions)) {
        matrix.read_embedded(row, out);
    }
    Array2::from_shape_vec(shape, values).expect("the values fill the shape")
}

/// Stages double in width, up to the widest, until they cover this many axes.
fn stage_ranges(axes: usize) -> Vec<Range<usize>> {
    let (mut ranges, mut covered) = (Vec::new(), 0);
    while covered < axes.max(2 * LANES) {
        let width = covered.clamp(LANES, WIDEST_STAGE);
        ranges.push(covered..covered + width);
        covered += width;
    }
    ranges
}

fn principal_axes(centred: ArrayView2<f32>, count: usize) -> Array2<f32> {
    // For very wide rows the covariance is larger than the sample, which then stands in for it.
    let covariance = (centred.ncols() <= VERY_WIDE_ROW).then(|| centred.t().dot(&centred).mapv(f64::from));
    let mut random = fastrand::Rng::with_seed(0);
    let mut axes = Array2::from_shape_simple_fn((count, centred.ncols()), || random.f64() - 0.5);
    for _ in 0..ITERATIONS {
        axes = match &covariance {
            Some(covariance) => axes.dot(covariance),
            None => axes.mapv(|value| value as f32).dot(&centred.t()).dot(&centred).mapv(f64::from),
        };
        orthonormalise(&mut axes);
    }
    // A second pass removes what rounding left of the earlier axes in nearly dependent ones.
    orthonormalise(&mut axes);
    axes.t().mapv(|value| value as f32).as_standard_layout().into_owned()
}

/// Gram-Schmidt over the rows. One that depends on the earlier ones becomes zero.
fn orthonormalise(axes: &mut Array2<f64>) {
    for index in 0..axes.nrows() {
        let (done, mut later) = axes.view_mut().split_at(Axis(0), index);
        let mut axis = later.row_mut(0);
        let before = axis.dot(&axis).sqrt();
        for earlier in done.rows() {
            let overlap = earlier.dot(&axis);
            axis.scaled_add(-overlap, &earlier);
        }
        let length = axis.dot(&axis).sqrt();
        axis *= if length > 1e-9 * before { length.recip() } else { 0.0 };
    }
}
