//! Reads one cluster's codes stage by stage, dropping each row as soon as its bound passes the cutoff.
//!
//! With D the squared distance between two coded points and e how far coding moved them, the real distance is at least
//! (√D − e)². That curve is convex, so any tangent is a bound too: (1 − s) D − e² (1/s − 1), for a slack s in (0, 1].
//! A tangent needs no square root, and lets all terms of a query add into one sum.

use super::probe::{Probe, Weighted};
use super::segment::Segment;
use super::simd::{Line, Simd, prefetch};
use super::{CLUSTER_GROUPS, LANES};

const LEAST_SLACK: f32 = 0.03;
/// The first stages' groups have this many lines, and take most of the time.
const NARROW_GROUP: usize = LANES / 4 + 1;

/// A bit for each row of a cluster that is still a candidate.
pub type Candidates = [u16; CLUSTER_GROUPS];

#[derive(Default)]
#[repr(align(64))]
pub struct Sieve {
    /// A row's bound is the sum of what later stages add to, what they replace, and what all rows share.
    lasting: [[f32; LANES]; CLUSTER_GROUPS],
    passing: [[f32; LANES]; CLUSTER_GROUPS],
    shared: f32,
    /// For each term, its slack in this cluster.
    slacks: Vec<f32>,
}

/// One term's turn in one stage.
#[derive(Clone, Copy)]
struct Pass {
    is_first: bool,
    /// The term has no further stage, so its rests stay in the bound.
    settles: bool,
    /// Set for the stage's last term, which completes the bounds.
    cutoff: Option<f32>,
}

impl Sieve {
    /// The bound of a row that came through.
    #[inline(always)]
    pub fn bound(&self, group: usize, lane: usize) -> f32 {
        self.lasting[group][lane] + self.passing[group][lane] + self.shared
    }

    #[inline(always)]
    pub fn run(
        &mut self,
        simd: impl Simd,
        probes: &[Probe],
        segment: &Segment,
        cluster: usize,
        cutoff: f32,
        candidates: &mut Candidates,
    ) {
        let codes_of = |probe: &Probe, stage: usize| &probe.codes(segment).stages[stage];
        let error_of = |probe: &Probe, stage: usize| probe.stages[stage].error + codes_of(probe, stage).errors[cluster];
        self.slacks.clear();
        for probe in probes {
            // The tangent touches where this term would take an equal share of the cutoff.
            let error = if probe.stages.is_empty() { 0.0 } else { error_of(probe, 0) };
            let reach = (cutoff / (probe.term.weight * probes.len() as f32)).sqrt();
            self.slacks.push((error / (reach + error)).max(LEAST_SLACK));
        }
        (self.lasting, self.passing) = Default::default();
        let mut groups =
            candidates.iter().zip(0..).fold(0_u32, |groups, (&lanes, group)| groups | u32::from(lanes != 0) << group);
        let mut lasting_share = 0.0;
        for stage in 0.. {
            let Some(last) = probes.iter().rposition(|probe| stage < probe.stages.len()).filter(|_| groups != 0) else {
                return;
            };
            let (mut is_first, mut allowance) = (true, 0.0);
            for (index, probe) in probes.iter().enumerate().filter(|(_, probe)| stage < probe.stages.len()) {
                let (slack, error) = (self.slacks[index], error_of(probe, stage));
                let weight = probe.term.weight * (1.0 - slack);
                let (weighted, settles) = (probe.stages[stage].weighted(weight), stage + 1 == probe.stages.len());
                lasting_share += weighted.own_energy;
                if settles {
                    lasting_share -= weight * error * error / slack
                } else {
                    allowance += weight * error * error / slack
                }
                self.shared = lasting_share - allowance;
                let pass = Pass { is_first, settles, cutoff: (index == last).then_some(cutoff - self.shared) };
                let codes = codes_of(probe, stage);
                let lines = codes.cluster(cluster);
                if stage > 0 && segment.outgrows_cache() {
                    ones(groups)
                        .for_each(|group| prefetch(&lines[group * codes.lines_per_group..][..codes.lines_per_group]));
                }
                // The same loop twice, so that the compiler can unroll the common one.
                groups = match codes.lines_per_group {
                    NARROW_GROUP => self.pass(simd, &weighted, (lines, NARROW_GROUP), pass, groups, candidates),
                    width => self.pass(simd, &weighted, (lines, width), pass, groups, candidates),
                };
                is_first = false;
            }
        }
    }

    /// Returns the groups that still have a candidate.
    #[inline(always)]
    fn pass(
        &mut self,
        simd: impl Simd,
        weighted: &Weighted,
        (lines, width): (&[Line], usize),
        pass: Pass,
        groups: u32,
        candidates: &mut Candidates,
    ) -> u32 {
        // Factors of 0 and 1 in place of branches, which would keep the lanes from vectorising.
        let (carried, settled) = (f32::from(!pass.is_first), f32::from(pass.settles));
        let mut left = groups;
        for group in ones(groups).map(|group| group % CLUSTER_GROUPS) {
            let (coded, rests) = weighted.compare(simd, &lines[group * width..][..width]);
            let (lasting, passing, mut bounds) = (&mut self.lasting[group], &mut self.passing[group], [0.0; LANES]);
            for lane in 0..LANES {
                lasting[lane] += coded[lane] + settled * rests[lane];
                passing[lane] = carried * passing[lane] + (1.0 - settled) * rests[lane];
                bounds[lane] = lasting[lane] + passing[lane];
            }
            if let Some(cutoff) = pass.cutoff {
                candidates[group] &= simd.not_above(&bounds, cutoff);
                left ^= u32::from(candidates[group] == 0) << group;
            }
        }
        left
    }
}

/// The positions of the set bits.
#[inline(always)]
pub fn ones(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}
