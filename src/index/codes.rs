//! What a search reads in place of a column's rows: their means, a box per cluster, and int8 codes in stages.
//!
//! After a stage, a row is known as its coded coordinates so far plus the norm of the rest. The distance between two
//! such points, less how far coding moved each of them, is a lower bound of the real distance.

use ndarray::Array2;

use super::basis::{Basis, LARGEST_CODE, LARGEST_REST, Projection, ROUNDING, Stage, embedded};
use super::clusters::{map_clusters, mean, rows_of};
use super::matrix::{Matrix, nearest_integer};
use super::simd::Line;
use super::{CLUSTER_GROUPS, LANES};

/// Row codes are stored unsigned, with this added.
pub const CODE_OFFSET: i32 = 128;
/// A group's last line holds, for each row, its code's squared length above this many bits of its rest.
pub const REST_BITS: u32 = 12;

pub struct Codes {
    /// The row at each place, unless they are in the table's order.
    pub rows: Option<Vec<u32>>,
    pub means: Vec<f32>,
    pub boxes: Vec<Boxes>,
    pub stages: Vec<StageCodes>,
}

pub struct StageCodes {
    /// For each group of [`LANES`] rows: a line per four axes, then a line of norms.
    pub lines: Vec<Line>,
    pub lines_per_group: usize,
    /// For each cluster, the farthest that coding has moved a row, up to and including this stage.
    pub errors: Vec<f32>,
}

/// Where the rows of [`LANES`] clusters lie on one of the first stage's axes.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub low: [f32; LANES],
    pub high: [f32; LANES],
    pub centre: [f32; LANES],
}

/// The boxes around [`LANES`] clusters, axis by axis.
pub type Boxes = [Extent; LANES];

/// One cluster's lowest, highest and mean coordinate on each axis.
type ClusterBox = [(f32, f32, f32); LANES];

impl Codes {
    pub fn build(matrix: &Matrix, basis: &Basis, order: Option<Vec<u32>>) -> Self {
        let rows = matrix.rows();
        let stages = basis.stages.iter().map(|stage| {
            let lines_per_group = lines_per_group(stage);
            let lines = Vec::with_capacity(rows.div_ceil(LANES) * lines_per_group);
            StageCodes { lines, lines_per_group, errors: Vec::new() }
        });
        let mut codes =
            Self { rows: None, means: Vec::with_capacity(rows), boxes: Vec::new(), stages: stages.collect() };
        let row_at = |place: usize| order.as_ref().map_or(place, |order| order[place] as usize);
        let clusters =
            map_clusters(rows, |cluster| Self::of_cluster(embedded(matrix, rows_of(cluster, rows).map(row_at)), basis));
        for (number, (cluster, bounds)) in clusters.enumerate() {
            codes.means.extend(cluster.means);
            codes.boxes.resize(number / LANES + 1, Boxes::default());
            for (extent, (low, high, centre)) in codes.boxes[number / LANES].iter_mut().zip(bounds) {
                let lane = number % LANES;
                (extent.low[lane], extent.high[lane], extent.centre[lane]) = (low, high, centre);
            }
            for (all, part) in codes.stages.iter_mut().zip(cluster.stages) {
                all.lines.extend(part.lines);
                all.errors.extend(part.errors);
            }
        }
        Self { rows: order, ..codes }
    }

    fn of_cluster(vectors: Array2<f32>, basis: &Basis) -> (Self, ClusterBox) {
        let means = vectors.rows().into_iter().map(|row| mean(row.as_slice().expect("rows are contiguous"))).collect();
        if basis.stages.is_empty() {
            return (Self { rows: None, means, boxes: Vec::new(), stages: Vec::new() }, ClusterBox::default());
        }
        let projection = basis.project(vectors, basis.axes.ncols());
        let mut coders: Vec<Coder> = projection.energies.iter().map(|&energy| Coder::new(energy)).collect();
        let stages = basis.stages.iter().map(|stage| StageCodes::of_cluster(stage, &projection, &mut coders)).collect();
        (Self { rows: None, means, boxes: Vec::new(), stages }, box_around(&projection))
    }

    pub fn bytes(&self) -> usize {
        let lines: usize = self.stages.iter().map(|stage| size_of_val(&stage.lines[..])).sum();
        lines
            + size_of_val(&self.means[..])
            + size_of_val(&self.boxes[..])
            + self.rows.as_deref().map_or(0, size_of_val)
    }
}

fn lines_per_group(stage: &Stage) -> usize {
    stage.axes.len() / 4 + 1
}

impl StageCodes {
    fn of_cluster(stage: &Stage, projection: &Projection, coders: &mut [Coder]) -> Self {
        let lines_per_group = lines_per_group(stage);
        let mut lines = vec![Line::default(); coders.len().div_ceil(LANES) * lines_per_group];
        let mut words = vec![0; lines_per_group];
        let mut error = 0.0_f32;
        for (row, (coder, coordinates)) in coders.iter_mut().zip(projection.coordinates.rows()).enumerate() {
            let coordinates = &coordinates.as_slice().expect("rows are contiguous")[stage.axes.clone()];
            let length = coder.code(coordinates, stage.step, CODE_OFFSET, &mut words);
            let rest = (coder.rest() / stage.rest_step).round().min(LARGEST_REST);
            words[lines_per_group - 1] = length << REST_BITS | rest as u32;
            error = error.max(coder.error() + (coder.rest() - rest * stage.rest_step).abs());
            for (line, &word) in lines[row / LANES * lines_per_group..].iter_mut().zip(&words) {
                line.0[row % LANES] = word;
            }
        }
        Self { lines, lines_per_group, errors: vec![error] }
    }

    /// The lines of one cluster's groups.
    #[inline(always)]
    pub fn cluster(&self, cluster: usize) -> &[Line] {
        let (lines, rest) =
            (CLUSTER_GROUPS * self.lines_per_group, &self.lines[cluster * CLUSTER_GROUPS * self.lines_per_group..]);
        &rest[..lines.min(rest.len())]
    }
}

fn box_around(projection: &Projection) -> ClusterBox {
    let mut bounds = [(f32::MAX, f32::MIN, 0.0); LANES];
    let share = (projection.energies.len() as f32).recip();
    for (coordinates, energy) in projection.coordinates.rows().into_iter().zip(&projection.energies) {
        let margin = ROUNDING * energy.sqrt();
        for ((low, high, centre), value) in bounds.iter_mut().zip(coordinates) {
            *low = low.min(value - margin);
            *high = high.max(value + margin);
            *centre += value * share;
        }
    }
    bounds
}

/// Codes one vector, a row or a query, stage by stage.
pub struct Coder {
    uncoded_energy: f32,
    squared_error: f32,
    pub rounding: f32,
}

impl Coder {
    pub fn new(energy: f32) -> Self {
        Self { uncoded_energy: energy, squared_error: 0.0, rounding: ROUNDING * energy.sqrt() }
    }

    /// Writes four codes to a word, each with `offset` added, and returns the code's squared length.
    #[inline(always)]
    pub fn code(&mut self, coordinates: &[f32], step: f32, offset: i32, words: &mut [u32]) -> u32 {
        let per_step = step.recip();
        let (mut length, mut energies, mut errors) = (0, [0.0; LANES], [0.0; LANES]);
        for (block, words) in coordinates.as_chunks::<LANES>().0.iter().zip(words.as_chunks_mut::<4>().0) {
            let mut bytes = [0; LANES];
            for lane in 0..LANES {
                let code = nearest_integer((block[lane] * per_step).clamp(-LARGEST_CODE, LARGEST_CODE));
                bytes[lane] = (code + offset) as u8;
                length += code * code;
                energies[lane] += block[lane] * block[lane];
                errors[lane] += (block[lane] - code as f32 * step).powi(2);
            }
            words.iter_mut().zip(bytes.as_chunks().0).for_each(|(word, &four)| *word = u32::from_le_bytes(four));
        }
        self.uncoded_energy -= energies.iter().sum::<f32>();
        self.squared_error += errors.iter().sum::<f32>();
        length.cast_unsigned()
    }

    /// The norm of what no stage has coded yet.
    pub fn rest(&self) -> f32 {
        self.uncoded_energy.max(0.0).sqrt()
    }

    /// How far coding has moved the vector, at most.
    pub fn error(&self) -> f32 {
        self.squared_error.sqrt() + self.rounding
    }
}
