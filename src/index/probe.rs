//! A query, and its form for one table: each term projected and coded once, with the bounds that follow.

use super::LANES;
use super::basis::{Basis, LARGEST_CODE, Stage, WIDEST_STAGE, step_for};
use super::clusters::mean;
use super::codes::{Boxes, CODE_OFFSET, Coder, Codes, REST_BITS};
use super::metric::{Metric, sum_pairs};
use super::segment::Segment;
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
    /// No other term or bound needs the rows in the table's order.
    pub is_alone: bool,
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
        let mut probe = Self {
            term,
            mean: mean(&vector),
            leading: [0.0; LANES],
            rounding: 0.0,
            stages: Vec::new(),
            is_alone: false,
        };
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

    #[inline(always)]
    pub fn codes<'s>(&self, segment: &'s Segment) -> &'s Codes {
        let column = &segment.columns[self.term.column];
        column.own_codes.as_ref().filter(|_| self.is_alone).unwrap_or(&column.codes)
    }

    /// Paper 1's theorem 2.1: a row is at least n × (gap between the means)² away.
    #[inline(always)]
    pub fn mean_bound(&self, row_mean: f32) -> f32 {
        let gap = ((row_mean - self.mean).abs() - 1e-6 * (row_mean.abs() + self.mean.abs())).max(0.0);
        self.term.weight * self.term.vector.len() as f32 * gap * gap
    }

    /// For each cluster, a bound of its rows' distances, and a mere guess at how far they are.
    #[inline(always)]
    pub fn survey(&self, boxes: &Boxes) -> ([f32; LANES], [f32; LANES]) {
        let (mut outside, mut remoteness) = ([0.0; LANES], [0.0; LANES]);
        for (extent, &position) in boxes.iter().zip(&self.leading) {
            for lane in 0..LANES {
                let gap = larger(larger(extent.low[lane] - position, position - extent.high[lane]), 0.0);
                outside[lane] += gap * gap;
                remoteness[lane] += (extent.centre[lane] - position) * (extent.centre[lane] - position);
            }
        }
        for lane in 0..LANES {
            let gap = larger(outside[lane].sqrt() - self.rounding, 0.0);
            outside[lane] = self.term.weight * gap * gap;
            remoteness[lane] *= self.term.weight;
        }
        (outside, remoteness)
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

    /// This stage's arithmetic with every result multiplied by `weight`.
    #[inline(always)]
    pub fn weighted(&self, weight: f32) -> Weighted<'_> {
        let root = weight.sqrt();
        Weighted {
            probe: self,
            own_energy: weight * self.own_energy,
            row_factor: weight * self.row_factor,
            dot_factor: weight * self.dot_factor,
            rest: root * self.rest,
            rest_step: root * self.rest_step,
        }
    }
}

pub(super) struct Weighted<'a> {
    probe: &'a StageProbe,
    /// What all rows' distances share, and [`Self::compare`] leaves out.
    pub own_energy: f32,
    row_factor: f32,
    dot_factor: f32,
    rest: f32,
    rest_step: f32,
}

impl Weighted<'_> {
    /// For each row of a group, the squared distance between the codes, and that between the norms of the rests.
    #[inline(always)]
    pub fn compare(&self, simd: impl Simd, group: &[Line]) -> ([f32; LANES], [f32; LANES]) {
        let (norms, codes) = group.split_last().expect("a group ends in its norms");
        let dots = simd.dot(codes, &self.probe.words);
        let (mut coded, mut rests) = ([0.0; LANES], [0.0; LANES]);
        for lane in 0..LANES {
            let length = (norms.0[lane] >> REST_BITS).cast_signed() as f32;
            let rest = (norms.0[lane] & ((1 << REST_BITS) - 1)).cast_signed() as f32 * self.rest_step - self.rest;
            coded[lane] =
                length * self.row_factor - dots[lane].wrapping_sub(self.probe.excess) as f32 * self.dot_factor;
            rests[lane] = rest * rest;
        }
        (coded, rests)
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
