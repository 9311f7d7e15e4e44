//! The cheapest bounds: a byte for each of a row's leading axes, compared for a whole cluster at once in 16 bits.
//!
//! Rows and the query are clamped to one range, which brings no two points further apart, and rounded to a grid. A
//! row's grid is twice as fine as the query's, whose step is the unit of all sums here. A sum that wraps only shrinks,
//! so it stays a lower bound.

use bytemuck::{Pod, Zeroable};

use super::CLUSTER_ROWS;
use super::array::Array;
use super::basis::{Basis, PLANE_AXES, Spread, step_for};
use super::clusters::rows_of;
use crate::simd::{Lanes, Line, Simd, nearest_integer};

const LARGEST_QUERY_CODE: f32 = 63.0;
/// Makes a query's codes positive.
const QUERY_OFFSET: i32 = 64;
/// Half of a row's step along each axis, in the query's steps.
const ROW_ERROR: f32 = 0.25 * PLANE_AXES.isqrt() as f32;

/// One cluster's rows on [`PLANE_AXES`] axes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Plane {
    pairs: [Line; PLANE_AXES / 2],
    /// The part of each row's distance that does not depend on the query.
    constants: Lanes,
}

/// The boxes around as many clusters as one has rows, on the first plane.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Boxes {
    low: [[u8; CLUSTER_ROWS]; PLANE_AXES],
    high: [[u8; CLUSTER_ROWS]; PLANE_AXES],
}

/// The sketches of rows that lie in clusters.
#[derive(Default)]
pub struct Sketches {
    /// Each has an entry for each cluster.
    pub planes: Vec<Array<Plane>>,
    pub boxes: Vec<Boxes>,
}

impl Sketches {
    pub fn new(planes: Vec<Array<Plane>>, rows: usize) -> Self {
        Self { boxes: planes.first().map(|first| Boxes::around(first, rows)).unwrap_or_default(), planes }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&self.boxes[..]) + self.planes.iter().map(Array::heap_bytes).sum::<usize>()
    }
}

/// One row on one plane.
pub type RowCodes = [i8; PLANE_AXES];

/// Appends a row's codes on each plane.
#[inline(always)]
pub fn code_row(coordinates: &[f32], basis: &Basis, codes: &mut Vec<RowCodes>) {
    for (&spread, coordinates) in basis.planes.iter().zip(coordinates.as_chunks().0) {
        codes.push(in_steps(coordinates, step(spread)).map(|value| nearest_integer(2.0 * value) as i8));
    }
}

/// Lays out rows, each with its codes on all planes, in the order in which they come.
#[inline(always)]
pub fn planes_of<'a>(rows: impl ExactSizeIterator<Item = &'a [RowCodes]>, basis: &Basis) -> Vec<Vec<Plane>> {
    let mut planes = vec![vec![Plane::zeroed(); rows.len().div_ceil(CLUSTER_ROWS)]; basis.planes.len()];
    for (row, codes) in rows.enumerate() {
        for (planes, codes) in planes.iter_mut().zip(codes) {
            planes[row / CLUSTER_ROWS].set(row % CLUSTER_ROWS, codes);
        }
    }
    planes
}

pub fn step(spread: Spread) -> f32 {
    step_for(spread.reach, LARGEST_QUERY_CODE)
}

#[inline(always)]
fn in_steps(coordinates: &[f32; PLANE_AXES], step: f32) -> [f32; PLANE_AXES] {
    let per_step = step.recip();
    let mut clamped = *coordinates;
    for value in &mut clamped {
        *value = (*value * per_step).clamp(-LARGEST_QUERY_CODE, LARGEST_QUERY_CODE);
    }
    clamped
}

fn unsigned(code: i8) -> u8 {
    code.cast_unsigned() ^ 0x80
}

impl Plane {
    #[inline(always)]
    fn set(&mut self, lane: usize, codes: &RowCodes) {
        for (line, pair) in self.pairs.iter_mut().zip(codes.as_chunks::<2>().0) {
            line.0.as_chunks_mut().0[lane] = *pair;
        }
        let codes = codes.map(i32::from);
        let energy: i32 = codes.iter().map(|code| code * code).sum();
        self.constants.0[lane] = (energy / 4 + QUERY_OFFSET * codes.iter().sum::<i32>()) as u16;
    }
}

impl Boxes {
    /// Takes the first plane of each cluster of so many rows.
    fn around(planes: &[Plane], rows: usize) -> Vec<Self> {
        let mut boxes = vec![Self::zeroed(); rows.div_ceil(CLUSTER_ROWS * Lanes::COUNT)];
        for (cluster, plane) in planes.iter().enumerate() {
            boxes[cluster / Lanes::COUNT].set(cluster % Lanes::COUNT, plane, rows_of(cluster, rows).len());
        }
        boxes
    }

    fn set(&mut self, lane: usize, plane: &Plane, rows: usize) {
        for (pair, line) in plane.pairs.iter().enumerate() {
            let mut codes = line.0.map(unsigned);
            // Lanes without a row repeat the first.
            let (present, absent) = codes.as_chunks_mut::<2>().0.split_at_mut(rows);
            absent.fill(present[0]);
            for (axis, shift) in [(2 * pair, 0), (2 * pair + 1, 8)] {
                let codes =
                    codes.as_chunks().0.iter().map(|&both| (u16::from_le_bytes(both) >> shift & 0xff).cast_signed());
                self.low[axis][lane] = codes.clone().fold(i16::MAX, i16::min) as u8;
                self.high[axis][lane] = codes.fold(0, i16::max) as u8;
            }
        }
    }
}

/// A query on one plane.
#[derive(Clone, Copy)]
pub struct PlaneQuery {
    factors: [[i8; 2]; PLANE_AXES / 2],
    energy: u16,
    /// How far rounding has moved the query and any row, together, in steps.
    pub error: f32,
}

impl PlaneQuery {
    #[inline(always)]
    pub fn new(coordinates: &[f32; PLANE_AXES], step: f32) -> Self {
        let values = in_steps(coordinates, step);
        let codes = values.map(nearest_integer);
        let moved: f32 = values.iter().zip(codes).map(|(value, code)| (value - code as f32).powi(2)).sum();
        Self {
            factors: bytemuck::cast(codes.map(|code| (code + QUERY_OFFSET) as i8)),
            energy: codes.iter().map(|code| code * code).sum::<i32>() as u16,
            error: moved.sqrt() + ROW_ERROR,
        }
    }

    /// The squared distance to each row.
    #[inline(always)]
    pub fn to_rows(self, simd: impl Simd, plane: &Plane) -> Lanes {
        let products = simd.lane_products(&plane.pairs, &self.factors);
        let mut distances = plane.constants;
        for (distance, product) in distances.0.iter_mut().zip(products.0) {
            *distance = distance.wrapping_add(self.energy).wrapping_sub(product);
        }
        distances
    }

    /// The squared distance to each box.
    #[inline(always)]
    pub fn to_boxes(self, boxes: &Boxes) -> Lanes {
        let mut distances = Lanes::default();
        for ((low, high), &factor) in boxes.low.iter().zip(&boxes.high).zip(self.factors.as_flattened()) {
            let position = unsigned(2 * (factor - QUERY_OFFSET as i8));
            for lane in 0..CLUSTER_ROWS {
                let gap = u16::from(low[lane].saturating_sub(position) | position.saturating_sub(high[lane]));
                distances.0[lane] = distances.0[lane].saturating_add(gap * gap / 4);
            }
        }
        distances
    }
}
