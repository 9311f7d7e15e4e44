//! A descriptor's leading principal axes: those of its sketch, and those of each stage of its codes.
//!
//! Any orthonormal axes give true bounds; good ones only make them tight. So a sample and a few rounds of
//! orthogonal iteration are enough.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, s};
use serde::{Deserialize, Serialize};

use super::matrix::Matrix;
use crate::matrix_product::Factor;
use crate::simd::{Line, vectorized};

/// A smaller table gains nothing from bounds.
const FEWEST_ROWS: usize = 256;
const SAMPLE_ROWS: usize = 8192;
const ITERATIONS: usize = 6;
const WIDE_ROW: usize = 256;
/// Fitting all axes takes time by the cube of the width, so wider rows get only so many sample rows and axes.
const VERY_WIDE_ROW: usize = 768;
const VERY_WIDE_EFFORT: (usize, usize) = (1024, 256);
const ENOUGH_VARIANCE: f64 = 0.97;

pub const PLANE_AXES: usize = 16;
const PLANES: usize = 3;
/// Where it takes more axes than this to tell rows apart, as in embeddings, a sketch has more planes.
const SPREAD_OUT_AXES: usize = 176;
const SPREAD_OUT_PLANES: usize = 7;
/// A plane's codes reach this many deviations of its first axis, and no further than those of the first plane.
const FIRST_REACH: f64 = 2.5;
const LATER_REACH: f64 = 3.5;
/// What a stage's lines hold beside codes.
pub const STAGE_FACTS: usize = 8;
/// Allows for `f32` rounding in projections and norms, as a share of a vector's distance from the centre.
pub const ROUNDING: f32 = 5e-4;
/// So few are projected one by one sooner than the axes are packed for a matrix product.
const FEW_ROWS: usize = 64;
/// Coordinates that one pass over a query yields.
const BLOCK: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub struct Basis {
    pub centre: Vec<f32>,
    /// The axes of the sketch and then of the stages, in blocks that each run through all dimensions. Those of the
    /// sketch are orthonormal or zero, and so are all the others together.
    axes: Vec<[f32; BLOCK]>,
    pub planes: Vec<Spread>,
    /// Each one's coordinates.
    pub stages: Vec<Range<usize>>,
}

/// How rows lie on one plane of the sketch.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Spread {
    /// The largest coordinate that its codes tell.
    pub reach: f32,
    /// Never more than the plane before has, whatever rounding says.
    pub variance: f32,
}

impl Basis {
    pub fn fit(matrix: &Matrix) -> Self {
        let present: Vec<u32> = matrix.missing.zeroes().map(|row| row as u32).collect();
        let dimensions = matrix.dimensions;
        if present.len() < FEWEST_ROWS || !matrix.is_bounded() {
            return Self::default();
        }
        let is_very_wide = dimensions > VERY_WIDE_ROW;
        let (sample_rows, most_axes) = if is_very_wide { VERY_WIDE_EFFORT } else { (SAMPLE_ROWS, dimensions) };
        // Projecting a query on more axes than there are rows would cost more than scoring them.
        let most_axes = most_axes.min(present.len() / 2);
        let chosen = present.iter().copied().step_by(present.len().div_ceil(sample_rows));
        let mut sample = embedded(matrix, &Vec::from_iter(chosen));
        let centre = centre(&mut sample);
        let fit = |covered: usize| {
            let stages = stage_ranges(covered);
            let count = stages.last().map_or(0, |stage| stage.end - stages[0].start);
            (PrincipalAxes::of(sample.view(), count), stages)
        };
        // Under half of the axes usually hold nearly all of the variance. Where they do not, as in embeddings, many
        // rows would be left to score, and wide rows cost enough to be worth coding in full.
        let some = fit(most_axes.min(dimensions * 2 / 5));
        let is_enough = dimensions < WIDE_ROW
            || most_axes <= dimensions / 2
            || some.0.variances.sum() >= ENOUGH_VARIANCE * mean_squares(&sample).sum();
        let (principal, stages) = if is_enough { some } else { fit(most_axes) };
        Self::new(centre, &principal, stages)
    }

    /// One without stages, from a sample of embedded rows.
    pub fn of_sketch(mut sample: Array2<f32>) -> Self {
        let centre = centre(&mut sample);
        Self::new(centre, &PrincipalAxes::of(sample.view(), PLANES * PLANE_AXES), Vec::new())
    }

    fn new(centre: Vec<f32>, PrincipalAxes { axes, variances }: &PrincipalAxes, stages: Vec<Range<usize>>) -> Self {
        let sketch_axes = stages.first().map_or(axes.nrows(), |stage| stage.start);
        let mut planes = Vec::new();
        let mut variance = f64::MAX;
        for along in variances.slice(s![..sketch_axes]).exact_chunks(PLANE_AXES) {
            let reach = f64::min(FIRST_REACH * variances[0].sqrt(), LATER_REACH * along[0].sqrt());
            variance = variance.min(along.sum());
            planes.push(Spread { reach: reach as f32, variance: variance as f32 });
        }
        Self { centre, axes: in_blocks(&arranged(axes, sketch_axes, &stages)), planes, stages }
    }

    pub fn sketch_axes(&self) -> usize {
        self.planes.len() * PLANE_AXES
    }

    pub fn is_spread_out(&self) -> bool {
        self.planes.len() > PLANES
    }

    /// As it is for a table without bounds.
    pub fn is_empty(&self) -> bool {
        self.axes.is_empty()
    }

    /// For so many rows, on the first `count` axes.
    pub fn projector(&self, rows: usize, count: usize) -> Projector<'_> {
        let dimensions = self.centre.len();
        let part = |(dimension, axis): (usize, usize)| self.axes[axis / BLOCK * dimensions + dimension][axis % BLOCK];
        let packed = || Factor::of(Array2::from_shape_fn((dimensions, count), part).view());
        Projector { basis: self, count, axes: (rows > FEW_ROWS).then(packed) }
    }

    /// For one vector, from which the centre has been taken, on all axes.
    #[inline(always)]
    pub fn project(&self, centred: &[f32]) -> Vec<f32> {
        let mut coordinates = Vec::with_capacity(self.axes.len() / centred.len() * BLOCK);
        for block in self.axes.chunks_exact(centred.len()) {
            // Two sets of sums, so that neither waits for its last addition.
            let mut sums = [[0.0; BLOCK]; 2];
            let (values, odd_value) = centred.as_chunks::<2>();
            let (parts, odd_parts) = block.as_chunks::<2>();
            for (values, parts) in values.iter().zip(parts) {
                add_multiple(&mut sums[0], values[0], &parts[0]);
                add_multiple(&mut sums[1], values[1], &parts[1]);
            }
            let [mut even, odd] = sums;
            add_multiple(&mut even, 1.0, &odd);
            for (&value, parts) in odd_value.iter().zip(odd_parts) {
                add_multiple(&mut even, value, parts);
            }
            coordinates.extend(even);
        }
        coordinates
    }
}

#[inline(always)]
fn add_multiple(sums: &mut [f32; BLOCK], factor: f32, parts: &[f32; BLOCK]) {
    for (sum, part) in sums.iter_mut().zip(parts) {
        *sum += factor * part;
    }
}

pub struct Projector<'a> {
    basis: &'a Basis,
    count: usize,
    axes: Option<Factor>,
}

impl Projector<'_> {
    /// Takes the centre from embedded rows, and returns their coordinates.
    pub fn project(&self, rows: &mut Array2<f32>) -> Array2<f32> {
        *rows -= &ndarray::aview1(&self.basis.centre);
        if let Some(axes) = &self.axes {
            return axes.after(rows.view());
        }
        let mut all = Array2::zeros((0, self.count));
        for row in rows.rows() {
            let coordinates = project_one(self.basis, row.as_slice().expect("contiguous"));
            all.push_row(ndarray::aview1(&coordinates[..self.count])).expect("the rows are equally long");
        }
        all
    }
}

vectorized! { widest:
    fn project_one(basis: &Basis, centred: &[f32]) -> Vec<f32> {
        basis.project(centred)
    }
}

pub fn step_for(largest_value: f32, largest_code: f32) -> f32 {
    (largest_value / largest_code).max(1e-15)
}

vectorized! { widest:
    /// The given rows, in the metric's Euclidean space.
    pub fn embedded(matrix: &Matrix, rows: &[u32]) -> Array2<f32> {
        const ROWS_AHEAD: usize = 4;
        let mut values = vec![0.0; rows.len() * matrix.dimensions];
        for (place, out) in values.chunks_exact_mut(matrix.dimensions).enumerate() {
            matrix.prefetch(rows[(place + ROWS_AHEAD).min(rows.len() - 1)] as usize);
            matrix.read_embedded(rows[place] as usize, out);
        }
        Array2::from_shape_vec((rows.len(), matrix.dimensions), values).expect("the values fill the shape")
    }
}

/// Takes the rows' mean from them, and returns it.
fn centre(rows: &mut Array2<f32>) -> Vec<f32> {
    let centre = rows.mean_axis(Axis(0)).expect("a sample has rows");
    *rows -= &centre;
    centre.to_vec()
}

fn mean_squares(rows: &Array2<f32>) -> Array1<f64> {
    rows.fold_axis(Axis(0), 0.0, |sum, &value| sum + f64::from(value).powi(2)) / rows.nrows() as f64
}

/// Lines enough for the sketch's axes, then two at a time, and then half as many as all before, until they cover this
/// many axes.
fn stage_ranges(axes: usize) -> Vec<Range<usize>> {
    let start = PLANE_AXES * if axes > SPREAD_OUT_AXES { SPREAD_OUT_PLANES } else { PLANES };
    let lines_for = |axes: usize| (axes + STAGE_FACTS).div_ceil(size_of::<Line>());
    let mut stages = Vec::new();
    let mut covered = 0;
    let mut all_lines = 0;
    while covered < axes.max(1) {
        let most = if stages.is_empty() { lines_for(start) } else { (all_lines / 2).max(2) };
        let lines = lines_for(axes.max(1) - covered).min(most);
        let width = lines * size_of::<Line>() - STAGE_FACTS;
        stages.push(start + covered..start + covered + width);
        covered += width;
        all_lines += lines;
    }
    stages
}

/// The sketch's axes, and then each stage's, turned at random so that one step suits all of its codes.
fn arranged(principal: &Array2<f64>, sketch_axes: usize, stages: &[Range<usize>]) -> Array2<f64> {
    let mut axes = principal.slice(s![..sketch_axes, ..]).to_owned();
    for stage in stages {
        let mut turn = random_rows(stage.len(), stage.len());
        orthonormalise(turn.view_mut());
        let own = principal.slice(s![stage.start - sketch_axes..stage.end - sketch_axes, ..]);
        axes.append(Axis(0), turn.dot(&own).view()).expect("the axes are equally long");
    }
    axes
}

fn in_blocks(axes: &Array2<f64>) -> Vec<[f32; BLOCK]> {
    let blocks = axes.axis_chunks_iter(Axis(0), BLOCK).flat_map(|block| {
        let parts = move |dimension| std::array::from_fn(|axis| *block.get((axis, dimension)).unwrap_or(&0.0) as f32);
        (0..axes.ncols()).map(parts)
    });
    blocks.collect()
}

fn random_rows(rows: usize, length: usize) -> Array2<f64> {
    let mut random = fastrand::Rng::with_seed(0);
    Array2::from_shape_simple_fn((rows, length), || random.f64() - 0.5)
}

struct PrincipalAxes {
    /// One in each row.
    axes: Array2<f64>,
    variances: Array1<f64>,
}

impl PrincipalAxes {
    fn of(centred: ArrayView2<f32>, count: usize) -> Self {
        let axes = principal_axes(centred, count);
        Self { variances: mean_squares(&centred.dot(&axes.t().mapv(|value| value as f32))), axes }
    }
}

fn principal_axes(centred: ArrayView2<f32>, count: usize) -> Array2<f64> {
    // For very wide rows the covariance is larger than the sample, which then stands in for it.
    let covariance = (centred.ncols() <= VERY_WIDE_ROW).then(|| centred.t().dot(&centred).mapv(f64::from));
    let mut axes = random_rows(count, centred.ncols());
    for _ in 0..ITERATIONS {
        axes = match &covariance {
            Some(covariance) => axes.dot(covariance),
            None => axes.mapv(|value| value as f32).dot(&centred.t()).dot(&centred).mapv(f64::from),
        };
        orthonormalise(axes.view_mut());
    }
    // A second pass removes what rounding left of the earlier axes in nearly dependent ones.
    orthonormalise(axes.view_mut());
    axes
}

/// Gram-Schmidt over the rows. One that depends on the earlier ones becomes zero.
fn orthonormalise(mut axes: ArrayViewMut2<f64>) {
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
