//! A query, and its form for one table: each term projected and coded once, with the bounds that follow.

use super::LANES;
use super::basis::{Basis, LARGEST_CODE, Stage, WIDEST_STAGE, step_for};
use super::clusters::mean;
use super::codes::{CODE_OFFSET, ClusterBox, Coder, REST_BITS};
use super::metric::{Metric, sum_pairs};
use super::simd::{Line, Simd};

/// The distance to a row is the weighted sum of the terms' distances, added in this order.
pub type Query = [Term];

#[derive(Clone, Debug)]
pub struct Term {
    pub column: usize,
    /// Finite and not negative.
    pub weight: f32,
    pub vector: Vec<f32>,
}

pub(super) struct Probe<'a> {
    pub term: &'a Term,
    pub mean: f32,
    /// Coordinates on the axes of the clusters' boxes, and how far rounding may have moved them.
    leading: [f32; LANES],
    rounding: f32,
    pub stages: Vec<StageProbe>,
}

pub(super) struct StageProbe {
    words: [u32; WIDEST_STAGE / 4],
    /// What the rows' offset adds to a dot product.
    excess: i32,
    own_energy: f32,
    row_factor: f32,
    dot_factor: f32,
    rest: f32,
    rest_step: f32,
    pub error: f32,
}

impl<'a> Probe<'a> {
    /// Without `coded`, the probe offers the mean bound alone.
    #[inline(always)]
    pub fn new(term: &'a Term, (metric, basis): &(Metric, Basis), coded: bool) -> Self {
        let mut vector = term.vector.clone();
        metric.embed(&mut vector);
        let mut probe = Self { term, mean: mean(&vector), leading: [0.0; LANES], rounding: 0.0, stages: Vec::new() };
        if !coded || basis.stages.is_empty() {
            return probe;
        }
        let magnitude = sum_pairs(&vector, &vector, |a, b| a * b).sqrt();
        vector.iter_mut().zip(&basis.centre).for_each(|(value, centre)| *value -= centre);
        let coordinates = project(&vector, basis);
        let mut coder = Coder::new(sum_pairs(&vector, &vector, |a, b| a * b));
        // Embedding rounds by the size of the values themselves, however near the centre they lie.
        coder.rounding += 1e-6 * magnitude;
        probe.leading.copy_from_slice(&coordinates[..LANES]);
        probe.rounding = coder.rounding;
        for stage in &basis.stages {
            probe.stages.push(StageProbe::new(stage, &coordinates[stage.axes.clone()], &mut coder));
        }
        probe
    }

    /// Paper 1's theorem 2.1: a row is at least n × (gap between the means)² away.
    #[inline(always)]
    pub fn mean_bound(&self, row_mean: f32) -> f32 {
        let gap = ((row_mean - self.mean).abs() - 1e-6 * (row_mean.abs() + self.mean.abs())).max(0.0);
        self.term.weight * self.term.vector.len() as f32 * gap * gap
    }

    #[inline(always)]
    pub fn box_bound(&self, cluster: &ClusterBox) -> f32 {
        let inside: [f32; LANES] = std::array::from_fn(|axis| {
            let raised = larger(self.leading[axis], cluster.low[axis]);
            if raised < cluster.high[axis] { raised } else { cluster.high[axis] }
        });
        let gap = larger(self.squared_distance(&inside).sqrt() - self.rounding, 0.0);
        self.term.weight * gap * gap
    }

    /// Not a bound: only a guess at which clusters hold the nearest rows.
    #[inline(always)]
    pub fn remoteness(&self, cluster: &ClusterBox) -> f32 {
        self.term.weight * self.squared_distance(&cluster.centre)
    }

    #[inline(always)]
    fn squared_distance(&self, point: &[f32; LANES]) -> f32 {
        sum_pairs(&self.leading, point, |a, b| (a - b) * (a - b))
    }
}

impl StageProbe {
    #[inline(always)]
    fn new(stage: &Stage, coordinates: &[f32], coder: &mut Coder) -> Self {
        let step = step_for(coordinates.iter().fold(0.0, |largest, value| larger(value.abs(), largest)), LARGEST_CODE);
        let mut words = [0; WIDEST_STAGE / 4];
        let length = coder.code(coordinates, step, 0, &mut words);
        let sum: i32 = words.iter().flat_map(|word| word.to_le_bytes()).map(|code| i32::from(code.cast_signed())).sum();
        Self {
            words,
            excess: sum * CODE_OFFSET,
            own_energy: length as f32 * step * step,
            row_factor: stage.step * stage.step,
            dot_factor: 2.0 * stage.step * step,
            rest: coder.rest(),
            rest_step: stage.rest_step,
            error: coder.error(),
        }
    }

    /// Adds this stage to a group's squared distances between codes, and returns its rows' unweighted bounds.
    #[inline(always)]
    pub fn tighten(&self, simd: impl Simd, group: &[Line], error: f32, coded: &mut [f32; LANES]) -> [f32; LANES] {
        let (norms, codes) = group.split_last().expect("a group ends in its norms");
        let dots = simd.dot(codes, &self.words);
        let mut bounds = [0.0; LANES];
        for lane in 0..LANES {
            let length = (norms.0[lane] >> REST_BITS).cast_signed() as f32;
            let rest = (norms.0[lane] & ((1 << REST_BITS) - 1)).cast_signed() as f32 * self.rest_step - self.rest;
            let dot = dots[lane].wrapping_sub(self.excess) as f32;
            coded[lane] += self.own_energy + length * self.row_factor - dot * self.dot_factor;
            let gap = larger(larger(coded[lane] + rest * rest, 0.0).sqrt() - error, 0.0);
            bounds[lane] = gap * gap;
        }
        bounds
    }
}

/// One instruction, where `f32::max` takes three.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
fn project(centred: &[f32], basis: &Basis) -> Vec<f32> {
    const BLOCK: usize = 2 * LANES;
    let count = basis.axes.ncols();
    let (axes, _) = basis.axes.as_slice().expect("the axes are contiguous").as_chunks::<BLOCK>();
    let mut coordinates = Vec::with_capacity(count);
    for block in 0..count / BLOCK {
        let mut sums = [0.0; BLOCK];
        for (value, axes) in centred.iter().zip(axes.chunks_exact(count / BLOCK)) {
            sums.iter_mut().zip(&axes[block]).for_each(|(sum, part)| *sum += value * part);
        }
        coordinates.extend(sums);
    }
    coordinates
}
