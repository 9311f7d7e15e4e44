//! Reads the sketches of some clusters plane by plane, dropping each cluster as soon as all of its rows are too far.
//!
//! Weighted, the terms lie side by side in one space. So their sums add up, in the unit of the coarsest, and so do the
//! squares of their errors.

use super::basis::{PLANES, ROUNDING};
use super::blend::Blend;
use super::probe::Probe;
use super::segment::Segment;
use super::sketch::{self, Boxes, Plane, PlaneQuery};
use crate::simd::{Lanes, Simd, larger, prefetch, smaller};

/// A plane with less of the variance costs more than it rules out.
const LEAST_SHARE: f64 = 0.03;
const CLUSTERS_AHEAD: usize = 6;
/// More clusters are likely to come from beyond a core's own cache, so that prefetching them pays.
const CACHED_CLUSTERS: usize = 1500;

/// What a sieve reads.
#[derive(Clone, Copy)]
pub enum Sketches<'a> {
    OfColumns(&'a Segment),
    /// It stands in for the first column.
    Blended(&'a Blend),
}

impl<'a> Sketches<'a> {
    #[inline(always)]
    fn boxes(self, pass: &Pass) -> &'a [Boxes] {
        match self {
            Self::OfColumns(segment) => &segment.columns[pass.column].boxes,
            Self::Blended(blend) => &blend.boxes,
        }
    }

    #[inline(always)]
    fn planes(self, pass: &Pass) -> &'a [Plane] {
        match self {
            Self::OfColumns(segment) => &segment.columns[pass.column].planes[pass.plane],
            Self::Blended(blend) => &blend.planes[pass.plane],
        }
    }

    /// The segment's row.
    #[inline(always)]
    pub fn row_at(self, place: usize) -> u32 {
        match self {
            Self::OfColumns(_) => place as u32,
            Self::Blended(blend) => blend.rows[place],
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
    /// With room for so many clusters.
    pub fn new(probes: &[Probe], room: usize) -> Self {
        let weight = |probe: &Probe| f64::from(probe.term.weight);
        let step = |probe: &Probe| f64::from(sketch::step(probe.basis));
        let unit_of = |probe: &Probe| weight(probe) * step(probe).powi(2);
        let unit = probes.iter().map(unit_of).fold(f64::MIN_POSITIVE, f64::max);
        let variance =
            |&(probe, plane): &(&Probe, usize)| weight(probe) * f64::from(probe.basis.plane_variances[plane]);
        let mut planes = Vec::from_iter(itertools::iproduct!(probes, 0..PLANES));
        planes.sort_by(|a, b| variance(b).total_cmp(&variance(a)));
        // Rounding can put a later plane ahead, where variances are equal, and only the first has boxes.
        let first = planes.iter().position(|&(_, plane)| plane == 0).unwrap_or(0);
        planes.get_mut(..=first).unwrap_or_default().rotate_right(usize::from(first > 0));
        let least = LEAST_SHARE * planes.first().map_or(0.0, variance);
        let mut squared_error = 0.0;
        let passes = planes.iter().take_while(|plane| variance(plane) >= least).map(|&(probe, plane)| {
            let query = probe.planes[plane];
            // A row that is near enough to matter was rounded about as the query was.
            let error = f64::from(query.error) * step(probe) + 2.0 * f64::from(probe.rounding);
            squared_error += weight(probe) * error * error;
            let share = (unit_of(probe) / unit * 65536.0) as u16;
            Pass { column: probe.term.column, plane, query, share, error: squared_error.sqrt() }
        });
        Self {
            passes: passes.collect(),
            unit,
            clusters: Vec::with_capacity(room),
            candidates: Vec::with_capacity(room),
            sums: Vec::with_capacity(room),
        }
    }

    /// Whether near rows lie together: they are clustered by the first column alone.
    pub fn follows_clusters(&self) -> bool {
        self.passes[0].column == 0
    }

    /// A lower bound of the sums of each cluster's rows, after the first pass.
    #[inline(always)]
    pub fn survey(&self, simd: impl Simd, sketches: Sketches) -> Vec<Lanes> {
        let pass = &self.passes[0];
        let boxes = sketches.boxes(pass);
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

    /// From a row's last sum to a bound of its distance along the axes of the columns' sketches.
    pub fn bound(&self) -> impl Fn(u16) -> f32 + use<> {
        let slack = f64::from(1.0 + 2.0 * ROUNDING);
        let step = (self.unit.sqrt() / slack) as f32;
        let error = self.passes.last().map_or(0.0, |pass| pass.error) as f32;
        #[inline(always)]
        move |sum| smaller(larger(f32::from(sum).sqrt() * step - error, 0.0).powi(2), f32::MAX)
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
    pub fn run(&mut self, simd: impl Simd, sketches: Sketches, cutoff: f32) {
        self.sums.clear();
        self.sums.resize(self.clusters.len(), Lanes::default());
        let mut count = self.clusters.len();
        for pass in &self.passes {
            let threshold = self.threshold(pass, cutoff);
            let planes = sketches.planes(pass);
            let is_uncached = planes.len() > CACHED_CLUSTERS || pass.column > 0;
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
