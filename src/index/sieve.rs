//! Reads the sketches of some clusters plane by plane, dropping each cluster as soon as all of its rows are too far.
//!
//! Weighted, the terms lie side by side in one space. So their sums add up, in the unit of the coarsest, and so do the
//! squares of their errors.

use super::basis::ROUNDING;
use super::blend::Blend;
use super::probe::Probe;
use super::segment::Segment;
use super::sketch::{self, PlaneQuery, Sketches};
use crate::simd::{Lanes, Simd, larger, prefetch, smaller};

/// A plane with less of the variance costs more than it rules out.
const LEAST_SHARE: f64 = 0.03;
/// So many are gathered before it is run, and a word of bits may bring some more.
pub const CLUSTERS_AT_ONCE: usize = 128;
const ROOM: usize = CLUSTERS_AT_ONCE + Lanes::COUNT;
const CLUSTERS_AHEAD: usize = 6;
/// More are likely to come from beyond a core's own cache, so that prefetching them pays.
const CACHED_PLANES: usize = 3000;

/// What a sieve reads.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Columns(&'a Segment),
    /// It stands in for the first column.
    Blend(&'a Blend),
}

impl<'a> Source<'a> {
    #[inline(always)]
    fn sketches(self, pass: &Pass) -> &'a Sketches {
        match self {
            Self::Columns(segment) => &segment.columns[pass.column].sketches,
            Self::Blend(blend) => &blend.sketches,
        }
    }

    /// The segment's row.
    #[inline(always)]
    pub fn row_at(self, place: usize) -> u32 {
        match self {
            Self::Columns(_) => place as u32,
            Self::Blend(blend) => blend.rows[place],
        }
    }
}

/// One term's turn on one plane.
struct Pass {
    column: usize,
    plane: usize,
    query: PlaneQuery,
    /// Its unit, in 2¹⁶ths of the common one.
    share: u16,
    /// Up to and including this pass.
    error: f64,
}

pub struct Sieve {
    /// The one that tells rows apart best is first, and is on its column's first plane.
    passes: Vec<Pass>,
    unit: f64,
    /// The clusters that are left, each with a bit for the rows that are, and their sums so far.
    pub clusters: Vec<u32>,
    pub candidates: Vec<u32>,
    pub sums: Vec<Lanes>,
}

impl Sieve {
    pub fn new(probes: &[Probe]) -> Self {
        let weight = |probe: &Probe| f64::from(probe.term.weight);
        let step = |probe: &Probe, plane: usize| f64::from(sketch::step(probe.basis.planes[plane]));
        let unit_of = |probe: &Probe, plane: usize| weight(probe) * step(probe, plane).powi(2);
        let unit = probes.iter().map(|probe| unit_of(probe, 0)).fold(f64::MIN_POSITIVE, f64::max);
        let variance =
            |&(probe, plane): &(&Probe, usize)| weight(probe) * f64::from(probe.basis.planes[plane].variance);
        let planes = probes.iter().flat_map(|probe| (0..probe.planes.len()).map(move |plane| (probe, plane)));
        let mut planes = Vec::from_iter(planes);
        planes.sort_by(|a, b| variance(b).total_cmp(&variance(a)));
        let least = LEAST_SHARE * planes.first().map_or(0.0, variance);
        let mut squared_error = 0.0;
        let passes = planes.iter().take_while(|plane| variance(plane) >= least).map(|&(probe, plane)| {
            let query = probe.planes[plane];
            // A row that is near enough to matter was rounded about as the query was.
            let error = f64::from(query.error) * step(probe, plane) + 2.0 * f64::from(probe.rounding);
            squared_error += weight(probe) * error * error;
            let share = (unit_of(probe, plane) / unit * 65536.0) as u16;
            Pass { column: probe.term.column, plane, query, share, error: squared_error.sqrt() }
        });
        Self {
            passes: passes.collect(),
            unit,
            clusters: Vec::with_capacity(ROOM),
            candidates: Vec::with_capacity(ROOM),
            sums: Vec::with_capacity(ROOM),
        }
    }

    /// Whether near rows lie together: they are clustered by the first column alone.
    pub fn follows_clusters(&self) -> bool {
        self.passes[0].column == 0
    }

    /// A lower bound of the sums of each cluster's rows, after the first pass.
    #[inline(always)]
    pub fn survey(&self, simd: impl Simd, source: Source) -> Vec<Lanes> {
        let pass = &self.passes[0];
        let boxes = &source.sketches(pass).boxes;
        let mut sums = vec![Lanes::default(); boxes.len()];
        for (sum, boxes) in sums.iter_mut().zip(boxes) {
            *sum = simd.add_share(*sum, pass.query.to_boxes(boxes), pass.share);
        }
        sums
    }

    /// The largest sum, after this pass, of a row within `cutoff`.
    fn threshold(&self, pass: &Pass, cutoff: f32) -> u16 {
        let reach = f64::from(cutoff).sqrt() * f64::from(1.0 + 2.0 * ROUNDING) + pass.error;
        (reach * reach / self.unit) as u16
    }

    pub fn box_threshold(&self, cutoff: f32) -> u16 {
        self.threshold(&self.passes[0], cutoff)
    }

    pub fn last_threshold(&self, cutoff: f32) -> u16 {
        self.passes.last().map_or(u16::MAX, |pass| self.threshold(pass, cutoff))
    }

    /// From rows' last sums to bounds of their distances along the axes of the columns' sketches.
    pub fn bounds(&self) -> impl Fn(Lanes) -> [f32; Lanes::COUNT] + use<> {
        let slack = f64::from(1.0 + 2.0 * ROUNDING);
        let step = (self.unit.sqrt() / slack) as f32;
        let error = self.passes.last().map_or(0.0, |pass| pass.error) as f32;
        #[inline(always)]
        move |sums| {
            let mut bounds = [0.0; Lanes::COUNT];
            for (bound, sum) in bounds.iter_mut().zip(sums.0) {
                *bound = smaller(larger(f32::from(sum).sqrt() * step - error, 0.0).powi(2), f32::MAX);
            }
            bounds
        }
    }

    pub fn clear(&mut self) {
        self.clusters.clear();
        self.candidates.clear();
    }

    #[inline(always)]
    pub fn add(&mut self, cluster: usize, candidates: u32) {
        self.clusters.push(cluster as u32);
        self.candidates.push(candidates);
    }

    #[inline(always)]
    pub fn run(&mut self, simd: impl Simd, source: Source, cutoff: f32) {
        self.sums.clear();
        self.sums.resize(self.clusters.len(), Lanes::default());
        let mut count = self.clusters.len();
        for pass in &self.passes {
            let threshold = self.threshold(pass, cutoff);
            let planes = &*source.sketches(pass).planes[pass.plane];
            let is_uncached = planes.len() * self.passes.len() > CACHED_PLANES;
            let Pass { query, share, .. } = *pass;
            let clusters = &mut self.clusters[..count];
            let candidates = &mut self.candidates[..count];
            let sums = &mut self.sums[..count];
            count = 0;
            for index in 0..clusters.len() {
                if let Some(&next) = clusters.get(index + CLUSTERS_AHEAD).filter(|_| is_uncached) {
                    prefetch(&planes[next as usize..][..1]);
                }
                let cluster = clusters[index];
                let sum = simd.add_share(sums[index], query.to_rows(simd, &planes[cluster as usize]), share);
                let left = candidates[index] & simd.not_above(sum, threshold);
                // Written even if none is left, since a branch could not be foreseen.
                clusters[count] = cluster;
                candidates[count] = left;
                sums[count] = sum;
                count += usize::from(left != 0);
            }
        }
        self.clusters.truncate(count);
        self.candidates.truncate(count);
        self.sums.truncate(count);
    }
}

/// A threshold that lets through at least `count` of the lanes with a bit, or all of them, and seldom many more.
#[inline(always)]
pub fn lowest(simd: impl Simd, sums: &[Lanes], bits: &[u32], count: usize) -> u16 {
    let mut low = 0;
    let mut high = u16::MAX;
    while low < high {
        // Sums crowd at the low end, so the middle is taken on a logarithmic scale.
        let middle = ((f32::from(low.max(16)) * f32::from(high)).sqrt() as u16).clamp(low, high - 1);
        let mut passed = 0;
        for (&sums, bits) in sums.iter().zip(bits) {
            passed += (simd.not_above(sums, middle) & bits).count_ones() as usize;
        }
        match passed {
            _ if passed < count => low = middle + 1,
            _ if passed > count + count / 2 => high = middle,
            _ => return middle,
        }
    }
    high
}
