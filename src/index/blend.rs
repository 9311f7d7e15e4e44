//! A sketch of several columns side by side, at fixed weights, in clusters of its own.
//!
//! Descriptors of one picture say much the same, so their joint axes tell rows apart with far fewer codes than their
//! own do. It bounds any query that weighs each of its columns at least as much.

use ndarray::{Array2, s};

use super::array::Array;
use super::basis::{Basis, embedded};
use super::clusters::{self, map_blocks, numbered};
use super::column::Column;
use super::probe::{Query, Term};
use super::sketch::{self, Sketches};

const SAMPLE_ROWS: usize = 4096;
/// For a query whose weights are further from its own, its bounds are too low to pay.
const LEAST_LIKENESS: f32 = 0.8;

/// The most that it takes for a row, which is while it is built. Half of that stays.
pub const BYTES_PER_ROW: usize = 128;

/// Columns, each with a positive weight.
pub type Weights = [(usize, f32)];

pub struct Blend {
    weights: Vec<(usize, f32)>,
    pub basis: Basis,
    /// The segment's row at each place.
    pub rows: Vec<u32>,
    pub sketches: Sketches,
}

/// The largest factor by which the weights stay within the query's; `None` unless they are much alike.
pub fn factor(weights: &Weights, query: &Query) -> Option<f32> {
    let ratio =
        |&(column, weight): &(usize, f32)| Some(query.iter().find(|term| term.column == column)?.weight / weight);
    let ratios = weights.iter().map(ratio).collect::<Option<Vec<f32>>>()?;
    let least = ratios.iter().copied().fold(f32::MAX, f32::min);
    let is_alike = ratios.iter().all(|ratio| least >= LEAST_LIKENESS * ratio);
    (is_alike && query.len() == weights.len()).then_some(least)
}

impl Blend {
    pub fn new(columns: &[Column], weights: &Weights) -> Self {
        let count = columns[0].matrix.rows();
        let sample = numbered((0..count).step_by(count.div_ceil(SAMPLE_ROWS)));
        let basis = Basis::of_sketch(side_by_side(columns, weights, &sample));
        let projector = basis.projector(count, basis.sketch_axes());
        let width = basis.planes.len();
        let code = |rows| {
            let mut codes = Vec::new();
            for coordinates in projector.project(&mut side_by_side(columns, weights, &numbered(rows))).rows() {
                sketch::code_row(coordinates.as_slice().expect("contiguous"), &basis, &mut codes);
            }
            codes
        };
        let mut codes = Vec::with_capacity(count * width);
        codes.extend(map_blocks(count, code).flatten());
        let rows = clusters::order_of_positions(codes.iter().step_by(width).map(|first| first.map(f32::from)));
        let planes = sketch::planes_of(rows.iter().map(|&row| &codes[row as usize * width..][..width]), &basis);
        let sketches = Sketches::new(planes.into_iter().map(Array::Heap).collect(), count);
        Self { weights: weights.to_vec(), basis, rows, sketches }
    }

    /// The query as a single term of this sketch, if that suits it.
    pub fn term(&self, columns: &[Column], query: &Query) -> Option<Term> {
        let weight = factor(&self.weights, query)?;
        let mut vector = Vec::with_capacity(self.basis.centre.len());
        for &(column, weight) in &self.weights {
            let part = query.iter().find(|term| term.column == column)?.embedded(columns[column].matrix.metric);
            vector.extend(part.into_iter().map(|value| value * weight.sqrt()));
        }
        Some(Term { column: 0, weight, vector })
    }
}

fn side_by_side(columns: &[Column], weights: &Weights, rows: &[u32]) -> Array2<f32> {
    let width = weights.iter().map(|&(column, _)| columns[column].matrix.dimensions).sum();
    let mut all = Array2::zeros((rows.len(), width));
    let mut start = 0;
    for &(column, weight) in weights {
        let part = embedded(&columns[column].matrix, rows);
        all.slice_mut(s![.., start..start + part.ncols()]).scaled_add(weight.sqrt(), &part);
        start += part.ncols();
    }
    all
}
