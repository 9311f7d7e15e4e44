//! Orders a table's rows into clusters of near neighbours (paper 2's index), each sorted by mean (paper 1's).

use std::ops::Range;

use rayon::prelude::*;

use super::CLUSTER_ROWS;
use super::basis::{Basis, PLANE_AXES, embedded};
use super::matrix::Matrix;

const SPLIT_SAMPLE: usize = 64;
/// Rows that are projected together, a whole number of clusters.
const BLOCK_ROWS: usize = 256;
/// Smaller jobs stay on their thread, so that an upload never waits for the pool.
pub(super) const PARALLEL_ROWS: usize = 4096;

#[derive(Clone, Copy)]
struct Point {
    /// On the axes of the clusters' boxes.
    position: [f32; PLANE_AXES],
    mean: f32,
    row: u32,
}

#[inline(always)]
pub fn mean(embedded: &[f32]) -> f32 {
    const LANES: usize = 16;
    let (blocks, rest) = embedded.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    blocks.iter().for_each(|block| sums.iter_mut().zip(block).for_each(|(sum, &value)| *sum += f64::from(value)));
    (rest.iter().map(|&value| f64::from(value)).chain(sums).sum::<f64>() / embedded.len() as f64) as f32
}

/// Runs `work` on each block of rows, in parallel when the table is large. It goes in waves, so that the results
/// never all wait in memory beside their final copy.
pub fn map_blocks<T: Send>(rows: usize, work: impl Fn(Range<usize>) -> T + Sync) -> impl Iterator<Item = T> {
    const WAVE: usize = 128;
    let blocks = rows.div_ceil(BLOCK_ROWS);
    (0..blocks).step_by(WAVE).flat_map(move |first| -> Vec<T> {
        let wave = first..blocks.min(first + WAVE);
        let work = |block: usize| work(block * BLOCK_ROWS..rows.min((block + 1) * BLOCK_ROWS));
        if rows > PARALLEL_ROWS { wave.into_par_iter().map(work).collect() } else { wave.map(work).collect() }
    })
}

#[inline(always)]
pub fn rows_of(cluster: usize, rows: usize) -> Range<usize> {
    cluster * CLUSTER_ROWS..rows.min((cluster + 1) * CLUSTER_ROWS)
}

pub fn numbered(rows: impl Iterator<Item = usize>) -> Vec<u32> {
    rows.map(|row| row as u32).collect()
}

/// For each new row, the old row that goes there.
pub fn order(matrix: &Matrix, basis: &Basis) -> Vec<u32> {
    let projector =
        (matrix.rows() > CLUSTER_ROWS && !basis.is_empty()).then(|| basis.projector(matrix.rows(), PLANE_AXES));
    let blocks = map_blocks(matrix.rows(), |rows| {
        let mut vectors = embedded(matrix, &numbered(rows.clone()));
        let point = |(row, vector): (usize, ndarray::ArrayView1<f32>)| {
            let mean = mean(vector.as_slice().expect("rows are contiguous"));
            // Without axes, the mean is the only one to cut along.
            Point { position: [mean; PLANE_AXES], mean, row: row as u32 }
        };
        let mut points: Vec<Point> = rows.zip(vectors.rows()).map(point).collect();
        if let Some(projector) = &projector {
            for (point, coordinates) in points.iter_mut().zip(projector.project(&mut vectors).rows()) {
                point.position.copy_from_slice(coordinates.as_slice().expect("rows are contiguous"));
            }
        }
        points
    });
    let mut points = Vec::with_capacity(matrix.rows());
    points.extend(blocks.flatten());
    in_clusters(points)
}

/// The same, for rows that have no mean to be sorted by.
pub fn order_of_positions(positions: impl Iterator<Item = [f32; PLANE_AXES]>) -> Vec<u32> {
    in_clusters(positions.enumerate().map(|(row, position)| Point { position, mean: 0.0, row: row as u32 }).collect())
}

fn in_clusters(mut points: Vec<Point>) -> Vec<u32> {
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
    let sample = points.iter().step_by((points.len() / SPLIT_SAMPLE).max(1));
    let share = (sample.len() as f32).recip();
    let mut middles = [0.0; PLANE_AXES];
    for point in sample.clone() {
        middles.iter_mut().zip(point.position).for_each(|(middle, value)| *middle += share * value);
    }
    let mut spreads = [0.0; PLANE_AXES];
    for point in sample.clone() {
        for axis in 0..PLANE_AXES {
            spreads[axis] += (point.position[axis] - middles[axis]).powi(2);
        }
    }
    let axis = (0..PLANE_AXES).max_by(|&a, &b| f32::total_cmp(&spreads[a], &spreads[b])).unwrap_or_default();
    (axis, share * sample.filter(|point| point.position[axis] < middles[axis]).count() as f32)
}
