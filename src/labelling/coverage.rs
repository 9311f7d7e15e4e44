//! How well each picture of a pool can stand for each other one, and which few stand for the most.

use std::collections::BinaryHeap;

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView2, Axis, Zip};
use rayon::prelude::*;

use crate::feedback::{similarities, squared_distances};

/// Narrower than the classifier's kernel: a label is to be trusted only nearby.
const WIDTH: f32 = 0.5;
const NEIGHBOURS: usize = 8;
/// An answer that could have been foreseen teaches little, however many pictures it stands for.
const OWN_DOUBT_POWER: u32 = 2;
const ROWS_AT_ONCE: usize = 512;
const FULL: f32 = u8::MAX as f32;

/// A similarity for each pair, in bytes.
pub struct Coverage(Array2<u8>);

impl Coverage {
    /// Half of a similarity is that of the two pictures' neighbourhoods, which draws each cluster together.
    pub fn new(rows: ArrayView2<f32>) -> Self {
        let count = rows.nrows();
        let mut halves = Array2::zeros((count, count));
        let mut centres = Array2::zeros(rows.dim());
        let blocks = izip!(
            in_blocks(&rows),
            halves.axis_chunks_iter_mut(Axis(0), ROWS_AT_ONCE),
            centres.axis_chunks_iter_mut(Axis(0), ROWS_AT_ONCE)
        );
        blocks.par_bridge().for_each(|(block, mut halves, mut centres)| {
            let distances = squared_distances(block, rows);
            for (distances, mut centre) in izip!(distances.rows(), centres.rows_mut()) {
                let by_distance = |one: &(&f32, usize), other: &(&f32, usize)| one.0.total_cmp(other.0);
                for (_, neighbour) in distances.iter().zip(0..).k_smallest_by(NEIGHBOURS, by_distance) {
                    centre += &rows.row(neighbour);
                }
            }
            Zip::from(&mut halves).and(&similarities(distances, WIDTH)).for_each(add_half);
        });
        // In a tiny pool, all pictures have much the same neighbours.
        let centres = if count > 4 * NEIGHBOURS { centres } else { rows.to_owned() };
        let spread = 2.0 * centres.var_axis(Axis(0), 0.0).sum().max(f32::EPSILON);
        let centres = centres.view();
        izip!(in_blocks(&centres), halves.axis_chunks_iter_mut(Axis(0), ROWS_AT_ONCE)).par_bridge().for_each(
            |(block, mut halves)| {
                Zip::from(&mut halves)
                    .and(&similarities(squared_distances(block, centres), WIDTH * spread))
                    .for_each(add_half);
            },
        );
        Self(halves)
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// How well a picture is covered by an example outside the pool, at this squared distance.
    pub fn at_distance(distance: f32) -> u8 {
        (FULL * (-distance / WIDTH).exp()) as u8
    }

    pub fn cover(&self, covered: &mut [u8], by: usize) {
        covered.iter_mut().zip(self.row(by)).for_each(|(covered, &similarity)| *covered = similarity.max(*covered));
    }

    /// Each next one covers the most doubt that is still uncovered, weighed by its own.
    pub fn choose(&self, candidates: &[usize], doubts: &[f32], mut covered: Vec<u8>) -> impl Iterator<Item = usize> {
        let weights = Vec::from_iter(doubts.iter().map(|doubt| (FULL * doubt).ceil() as u8));
        let gain = move |candidate: usize, covered: &[u8]| {
            let terms = izip!(self.row(candidate), covered, &weights);
            let sum: u32 =
                terms.map(|(own, &covered, &weight)| u32::from(own.saturating_sub(covered)) * u32::from(weight)).sum();
            u64::from(sum) * u64::from(weights[candidate]).pow(OWN_DOUBT_POWER)
        };
        let mut best =
            BinaryHeap::from_iter(candidates.iter().map(|&candidate| (gain(candidate, &covered), candidate)));
        std::iter::from_fn(move || {
            loop {
                // A gain only ever shrinks, so one that is still what it was is the largest.
                let (earlier, candidate) = best.pop()?;
                let now = gain(candidate, &covered);
                if now == earlier {
                    self.cover(&mut covered, candidate);
                    return Some(candidate);
                }
                best.push((now, candidate));
            }
        })
    }

    fn row(&self, picture: usize) -> &[u8] {
        self.0.row(picture).to_slice().expect("contiguous")
    }
}

fn in_blocks<'a>(rows: &'a ArrayView2<f32>) -> impl Iterator<Item = ArrayView2<'a, f32>> + Send {
    rows.axis_chunks_iter(Axis(0), ROWS_AT_ONCE)
}

fn add_half(sum: &mut u8, similarity: &f32) {
    *sum += (similarity * (FULL / 2.0)) as u8;
}
