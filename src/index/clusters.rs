//! Orders a table's rows into clusters of near neighbours (paper 2's index), each sorted by mean (paper 1's).

use rayon::prelude::*;

use super::basis::{Basis, embedded};
use super::matrix::Matrix;
use super::{CLUSTER_ROWS, LANES};

const SPLIT_SAMPLE: usize = 256;
/// Smaller jobs stay on their thread, so that an upload never waits for the pool.
pub(super) const PARALLEL_ROWS: usize = 4096;

#[derive(Clone, Copy)]
struct Point {
    /// On the axes of the clusters' boxes.
    position: [f32; LANES],
    mean: f32,
    row: u32,
}

pub fn mean(embedded: &[f32]) -> f32 {
    let (blocks, rest) = embedded.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    blocks.iter().for_each(|block| sums.iter_mut().zip(block).for_each(|(sum, &value)| *sum += f64::from(value)));
    (rest.iter().map(|&value| f64::from(value)).chain(sums).sum::<f64>() / embedded.len() as f64) as f32
}

/// Runs `work` on each cluster's number, in parallel when the table is large. It goes in waves, so that the results
/// never all wait in memory beside their final copy.
pub fn map_clusters<T: Send>(rows: usize, work: impl Fn(usize) -> T + Sync) -> impl Iterator<Item = T> {
    const WAVE: usize = 128;
    let clusters = rows.div_ceil(CLUSTER_ROWS);
    (0..clusters).step_by(WAVE).flat_map(move |first| -> Vec<T> {
        let wave = first..clusters.min(first + WAVE);
        if rows > PARALLEL_ROWS { wave.into_par_iter().map(&work).collect() } else { wave.map(&work).collect() }
    })
}

pub fn rows_of(cluster: usize, rows: usize) -> std::ops::Range<usize> {
    cluster * CLUSTER_ROWS..rows.min((cluster + 1) * CLUSTER_ROWS)
}

/// For each new row, the old row that goes there.
pub fn order(matrix: &Matrix, basis: &Basis) -> Vec<u32> {
    let axes = if matrix.rows() > CLUSTER_ROWS { LANES.min(basis.axes.ncols()) } else { 0 };
    let blocks = map_clusters(matrix.rows(), |block| {
        let rows = rows_of(block, matrix.rows());
        let vectors = embedded(matrix, rows.clone());
        let mut points: Vec<Point> = (rows.zip(vectors.rows()))
            .map(|(row, vector)| Point {
                position: [0.0; LANES],
                mean: mean(vector.as_slice().expect("rows are contiguous")),
                row: row as u32,
            })
            .collect();
        for (point, coordinates) in points.iter_mut().zip(basis.project(vectors, axes).coordinates.rows()) {
            point.position.iter_mut().zip(coordinates).for_each(|(out, &value)| *out = value);
        }
        points
    });
    let mut points = Vec::with_capacity(matrix.rows());
    points.extend(blocks.flatten());
    split(&mut points);
    points.iter().map(|point| point.row).collect()
}

/// Cuts the points near the middle of their widest axis, at a whole number of clusters, until clusters remain.
/// Cuts along the axes keep the clusters' boxes smaller than k-means would.
fn split(points: &mut [Point]) {
    if points.len() <= CLUSTER_ROWS {
        return points.sort_unstable_by(|a, b| a.mean.total_cmp(&b.mean));
    }
    let (axis, low_share) = widest_axis(points);
    let clusters = points.len().div_ceil(CLUSTER_ROWS);
    let low_clusters = (clusters as f32 * low_share.clamp(0.25, 0.75)).round() as usize;
    let cut = low_clusters.clamp(1, clusters - 1) * CLUSTER_ROWS;
    points.select_nth_unstable_by(cut, |a, b| a.position[axis].total_cmp(&b.position[axis]));
    let parallel = points.len() > PARALLEL_ROWS;
    let (low, high) = points.split_at_mut(cut);
    if parallel {
        rayon::join(|| split(low), || split(high));
    } else {
        split(low);
        split(high);
    }
}

/// The axis of the largest variance, and the share of points below its mean, judged on a sample.
fn widest_axis(points: &[Point]) -> (usize, f32) {
    let sample: Vec<&Point> = points.iter().step_by(points.len() / SPLIT_SAMPLE).collect();
    let values = |axis: usize| sample.iter().map(move |point| point.position[axis]);
    let axes = (0..LANES).map(|axis| {
        let middle = values(axis).sum::<f32>() / sample.len() as f32;
        (values(axis).map(|value| (value - middle).powi(2)).sum::<f32>(), axis, middle)
    });
    let (_, axis, middle) = axes.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    (axis, values(axis).filter(|&value| value < middle).count() as f32 / sample.len() as f32)
}
