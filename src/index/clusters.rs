//! Orders a table's rows into clusters of near neighbours (paper 2's index), each sorted by mean (paper 1's).

use rayon::prelude::*;

use super::basis::{Basis, embedded};
use super::matrix::Matrix;
use super::metric::sum_pairs;
use super::{CLUSTER_ROWS, LANES};

const AXES: usize = 2 * LANES;
const SPLIT_SAMPLE: usize = 256;
const SPLIT_ROUNDS: usize = 6;
/// Smaller jobs stay on their thread, so that an upload never waits for the pool.
pub const PARALLEL_ROWS: usize = 4096;

#[derive(Clone, Copy)]
struct Point {
    position: [f32; AXES],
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
    let axes = if matrix.rows() > CLUSTER_ROWS { AXES.min(basis.axes.ncols()) } else { 0 };
    let blocks = map_clusters(matrix.rows(), |block| {
        let rows = rows_of(block, matrix.rows());
        let vectors = embedded(matrix, rows.clone());
        let mut points: Vec<Point> = (rows.zip(vectors.rows()))
            .map(|(row, vector)| Point {
                position: [0.0; AXES],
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

/// Halves the points between their two means, at a whole number of clusters, until clusters remain.
fn split(points: &mut [Point]) {
    if points.len() <= CLUSTER_ROWS {
        return points.sort_unstable_by(|a, b| a.mean.total_cmp(&b.mean));
    }
    let (direction, near_share) = two_means(points);
    let clusters = points.len().div_ceil(CLUSTER_ROWS);
    let near_clusters = (clusters as f32 * near_share.clamp(0.25, 0.75)).round() as usize;
    let cut = near_clusters.clamp(1, clusters - 1) * CLUSTER_ROWS;

    let mut sides: Vec<(f32, usize)> = points.iter().map(|point| along(point, &direction)).zip(0..).collect();
    sides.select_nth_unstable_by(cut, |a, b| a.0.total_cmp(&b.0));
    let arriving = sides[..cut].iter().map(|side| side.1).filter(|&index| index >= cut);
    let leaving = sides[cut..].iter().map(|side| side.1).filter(|&index| index < cut);
    arriving.zip(leaving).for_each(|(a, b)| points.swap(a, b));
    drop(sides);

    let parallel = points.len() > PARALLEL_ROWS;
    let (near, far) = points.split_at_mut(cut);
    if parallel {
        rayon::join(|| split(near), || split(far));
    } else {
        split(near);
        split(far);
    }
}

fn along(point: &Point, direction: &[f32; AXES]) -> f32 {
    sum_pairs(&point.position, direction, |a, b| a * b)
}

/// The direction from one mean to the other, and the share of points nearer the first, judged on a sample.
fn two_means(points: &[Point]) -> ([f32; AXES], f32) {
    let sample: Vec<&Point> = points.iter().step_by(points.len() / SPLIT_SAMPLE).collect();
    let middle = centroid(&sample);
    let spread = |axis: usize| sample.iter().map(|point| (point.position[axis] - middle[axis]).powi(2)).sum::<f32>();
    let widest = (0..AXES).map(|axis| (spread(axis), axis)).max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |best| best.1);
    let mut direction = [0.0; AXES];
    direction[widest] = 1.0;
    let (mut boundary, mut near_share) = (middle[widest], 0.5);
    for _ in 0..SPLIT_ROUNDS {
        let (near, far): (Vec<&Point>, Vec<&Point>) =
            sample.iter().partition(|point| along(point, &direction) < boundary);
        if near.is_empty() || far.is_empty() {
            break;
        }
        near_share = near.len() as f32 / sample.len() as f32;
        let (near, far) = (centroid(&near), centroid(&far));
        direction = std::array::from_fn(|axis| far[axis] - near[axis]);
        boundary = (0..AXES).map(|axis| direction[axis] * (near[axis] + far[axis]) / 2.0).sum();
    }
    (direction, near_share)
}

fn centroid(points: &[&Point]) -> [f32; AXES] {
    let mut sums = [0.0; AXES];
    for point in points {
        sums.iter_mut().zip(point.position).for_each(|(sum, value)| *sum += value);
    }
    sums.map(|sum| sum / points.len() as f32)
}
