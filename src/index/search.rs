//! The one exact search: clusters nearest first, bounds from cheap to tight, real distances for what is left.

use fixedbitset::FixedBitSet;
use serde::{Deserialize, Serialize};

use super::clusters::rows_of;
use super::nearest::Collector;
use super::probe::{Probe, Query};
use super::segment::Segment;
use super::simd::{Cpu, Kernel, Simd, prefetch};
use super::{CLUSTER_GROUPS, CLUSTER_ROWS, LANES};

/// Clusters searched before the others are sorted; the limit that they give rules out many of those.
const FIRST_CLUSTERS: usize = 16;
/// How far ahead of the work memory is asked for.
const CLUSTERS_AHEAD: usize = 2;
const ROWS_PREFETCHED: usize = 3;

/// Which bounds a search uses. All give the same hits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    /// Every bound.
    #[default]
    Efvqcs,
    /// The mean bound alone.
    Mean,
    /// None.
    Full,
}

/// A segment, and which of its rows may be hits (all, for `None`).
pub struct Scope<'a> {
    pub segment: &'a Segment,
    pub allowed: Option<&'a FixedBitSet>,
}

/// Offers `collector` every allowed row within its limit, and returns how many rows were scored.
/// The segments share one schema.
pub fn search(cpu: Cpu, algorithm: Algorithm, scopes: &[Scope], query: &Query, collector: &mut dyn Collector) -> usize {
    cpu.run(Search { algorithm, scopes, query, collector })
}

struct Search<'a> {
    algorithm: Algorithm,
    scopes: &'a [Scope<'a>],
    query: &'a Query,
    collector: &'a mut dyn Collector,
}

#[derive(Clone, Copy)]
struct Visit {
    remoteness: f32,
    bound: f32,
    scope: u32,
    cluster: u32,
}

/// A bit for each row of a cluster that is still a candidate.
type Candidates = [u16; CLUSTER_GROUPS];
type PerRow = [[f32; LANES]; CLUSTER_GROUPS];

impl Kernel for Search<'_> {
    type Output = usize;

    #[inline(always)]
    fn run(self, simd: impl Simd) -> usize {
        let Some(first) = self.scopes.first() else { return 0 };
        let mut probes = Vec::with_capacity(self.query.len());
        for term in self.query {
            let column = &first.segment.schema().columns[term.column];
            probes.push(Probe::new(term, column, self.algorithm != Algorithm::Full));
        }
        let mut walk = Walk {
            stages: probes.iter().map(|probe| probe.stages.len()).max().unwrap_or(0),
            coded: vec![PerRow::default(); probes.len()],
            settled: PerRow::default(),
            bounds: PerRow::default(),
            queue: Vec::with_capacity(CLUSTER_ROWS),
            limit: self.collector.limit(),
            scored: 0,
            probes,
            search: self,
        };
        let mut visits = walk.visits();
        for is_first_round in [true, false] {
            let end = walk.plan(&mut visits, is_first_round);
            for index in 0..end {
                if walk.stages > 0
                    && let Some(next) = visits.get(index + CLUSTERS_AHEAD)
                {
                    walk.prefetch_first_stage(next);
                }
                walk.visit(simd, visits[index]);
            }
            visits.drain(..end);
        }
        walk.scored
    }
}

struct Walk<'a> {
    search: Search<'a>,
    probes: Vec<Probe<'a>>,
    stages: usize,
    /// Per term, the squared distances between codes so far.
    coded: Vec<PerRow>,
    /// The bounds of terms that have no further stage, and those of all terms.
    settled: PerRow,
    bounds: PerRow,
    /// Rows to score, each with its bound.
    queue: Vec<(f32, u32)>,
    limit: f32,
    scored: usize,
}

impl Walk<'_> {
    /// Bounds and distances round differently, so only a bound clearly above the limit rules a row out.
    #[inline(always)]
    fn cutoff(&self) -> f32 {
        self.limit * 1.0001 + f32::MIN_POSITIVE
    }

    #[inline(always)]
    fn visits(&self) -> Vec<Visit> {
        let mut visits = Vec::new();
        for (scope, Scope { segment, .. }) in self.search.scopes.iter().enumerate() {
            let (start, clusters) = (visits.len(), segment.rows().div_ceil(CLUSTER_ROWS) as u32);
            visits.extend((0..clusters).map(|cluster| Visit {
                remoteness: 0.0,
                bound: 0.0,
                scope: scope as u32,
                cluster,
            }));
            for probe in self.probes.iter().filter(|probe| !probe.stages.is_empty()) {
                for (visit, cluster) in visits[start..].iter_mut().zip(&segment.columns[probe.term.column].codes.boxes)
                {
                    visit.remoteness += probe.remoteness(cluster);
                    if self.search.algorithm == Algorithm::Efvqcs {
                        visit.bound += probe.box_bound(cluster);
                    }
                }
            }
        }
        visits
    }

    /// Puts a round's visits first, in order, and returns how many they are.
    fn plan(&self, visits: &mut Vec<Visit>, is_first_round: bool) -> usize {
        // Distances are not negative, so their bits sort as they do.
        let nearness = |visit: &Visit| visit.remoteness.to_bits();
        if self.search.algorithm == Algorithm::Full {
            return visits.len();
        }
        let end = if is_first_round && visits.len() > FIRST_CLUSTERS {
            visits.select_nth_unstable_by_key(FIRST_CLUSTERS, nearness);
            FIRST_CLUSTERS
        } else {
            visits.retain(|visit| visit.bound <= self.cutoff());
            visits.len()
        };
        visits[..end].sort_unstable_by_key(nearness);
        end
    }

    #[inline(always)]
    fn prefetch_first_stage(&self, visit: &Visit) {
        let Scope { segment, allowed } = self.search.scopes[visit.scope as usize];
        if allowed.is_some() || visit.bound > self.cutoff() {
            return;
        }
        for probe in &self.probes {
            if let Some(stage) = segment.columns[probe.term.column].codes.stages.first() {
                let lines = CLUSTER_GROUPS * stage.lines_per_group;
                let rest = &stage.lines[visit.cluster as usize * lines..];
                prefetch(&rest[..lines.min(rest.len())]);
            }
        }
    }

    #[inline(always)]
    fn visit(&mut self, simd: impl Simd, visit: Visit) {
        if visit.bound > self.cutoff() {
            return;
        }
        let (scope, cluster) = (&self.search.scopes[visit.scope as usize], visit.cluster as usize);
        let mut candidates = self.candidates(scope, cluster);
        if candidates == Candidates::default() {
            return;
        }
        self.queue.clear();
        match self.search.algorithm {
            Algorithm::Full => self.enqueue(cluster, &candidates),
            Algorithm::Efvqcs if self.stages > 0 => {
                self.sieve(simd, scope.segment, cluster, &mut candidates);
                self.enqueue(cluster, &candidates);
                self.queue.sort_unstable_by_key(|(bound, _)| bound.to_bits());
            }
            Algorithm::Efvqcs | Algorithm::Mean => self.enqueue_outward(scope.segment, cluster, &candidates),
        }
        self.score(visit.scope as usize);
    }

    #[inline(always)]
    fn candidates(&self, scope: &Scope, cluster: usize) -> Candidates {
        let rows = rows_of(cluster, scope.segment.rows()).len();
        let mut candidates = [u16::MAX; CLUSTER_GROUPS];
        if rows < CLUSTER_ROWS {
            candidates[rows / LANES..].fill(0);
            candidates[rows / LANES] = (1 << (rows % LANES)) - 1;
        }
        let mut keep = |set: &FixedBitSet, flip: u16| {
            const PER_BLOCK: usize = usize::BITS as usize / LANES;
            let blocks = &set.as_slice()[cluster * CLUSTER_GROUPS / PER_BLOCK..];
            for (groups, block) in candidates.chunks_exact_mut(PER_BLOCK).zip(blocks) {
                groups.iter_mut().zip(0..).for_each(|(group, part)| *group &= (block >> (part * LANES)) as u16 ^ flip);
            }
        };
        if let Some(allowed) = scope.allowed {
            keep(allowed, 0);
        }
        for probe in &self.probes {
            let column = &scope.segment.columns[probe.term.column];
            if column.missing > 0 {
                keep(&column.matrix.missing, u16::MAX);
            }
        }
        candidates
    }

    /// Reads the codes stage by stage, dropping each row as soon as its bound passes the limit.
    #[inline(always)]
    fn sieve(&mut self, simd: impl Simd, segment: &Segment, cluster: usize, candidates: &mut Candidates) {
        let cutoff = self.cutoff();
        let mut groups =
            (0..CLUSTER_GROUPS).fold(0_u32, |groups, group| groups | u32::from(candidates[group] != 0) << group);
        for stage in 0..self.stages {
            let mut is_first_term = true;
            for (probe, coded) in self.probes.iter().zip(&mut self.coded) {
                let Some(stage_probe) = probe.stages.get(stage) else { continue };
                let codes = &segment.columns[probe.term.column].codes.stages[stage];
                let (weight, error) = (probe.term.weight, stage_probe.error + codes.errors[cluster]);
                let settles = stage + 1 == probe.stages.len() && stage + 1 < self.stages;
                if stage > 0 {
                    ones(groups).for_each(|group| prefetch(codes.group(cluster, group)));
                }
                for group in ones(groups) {
                    if stage == 0 {
                        coded[group] = [0.0; LANES];
                        self.settled[group] = [0.0; LANES];
                    }
                    let bounds = stage_probe.tighten(simd, codes.group(cluster, group), error, &mut coded[group]);
                    let before = if is_first_term { self.settled[group] } else { self.bounds[group] };
                    self.bounds[group] = std::array::from_fn(|lane| before[lane] + weight * bounds[lane]);
                    if settles {
                        self.settled[group].iter_mut().zip(bounds).for_each(|(sum, bound)| *sum += weight * bound);
                    }
                }
                is_first_term = false;
            }
            for group in ones(groups) {
                candidates[group] &= simd.not_above(&self.bounds[group], cutoff);
                groups ^= u32::from(candidates[group] == 0) << group;
            }
            if groups == 0 {
                return;
            }
        }
    }

    #[inline(always)]
    fn enqueue(&mut self, cluster: usize, candidates: &Candidates) {
        if *candidates == Candidates::default() {
            return;
        }
        for (group, &lanes) in candidates.iter().enumerate() {
            for lane in ones(lanes.into()) {
                self.queue.push((self.bounds[group][lane], (cluster * CLUSTER_ROWS + group * LANES + lane) as u32));
            }
        }
    }

    /// Paper 1's walk: two cursors leave the query's mean, the nearer one first, until the mean bound stops both.
    fn enqueue_outward(&mut self, segment: &Segment, cluster: usize, candidates: &Candidates) {
        let rows = rows_of(cluster, segment.rows());
        let means = &segment.columns[0].codes.means[rows.clone()];
        // Rows are sorted by the first column's mean; a query without that column tests every row.
        let sorted = self.probes.iter().find(|probe| probe.term.column == 0);
        let start = sorted.map_or(0, |probe| means.partition_point(|&mean| mean < probe.mean));
        let sorted_bound = |index: usize| sorted.map_or(0.0, |probe| probe.mean_bound(means[index]));
        let outward = itertools::merge_join_by((0..start).rev(), start..means.len(), |&down, &up| {
            sorted_bound(down) < sorted_bound(up)
        });
        let cutoff = self.cutoff();
        for index in outward.map(|side| side.into_inner()).take_while(|&index| sorted_bound(index) <= cutoff) {
            if candidates[index / LANES] >> (index % LANES) & 1 == 1 {
                let row = rows.start + index;
                let bound = |probe: &Probe| probe.mean_bound(segment.columns[probe.term.column].codes.means[row]);
                self.queue.push((self.probes.iter().map(bound).sum(), row as u32));
            }
        }
    }

    #[inline(always)]
    fn score(&mut self, scope: usize) {
        let segment = self.search.scopes[scope].segment;
        let mut fetched = 0;
        for (index, &(bound, row)) in self.queue.iter().enumerate() {
            if bound > self.cutoff() {
                continue;
            }
            while self.search.algorithm != Algorithm::Full && fetched < self.queue.len().min(index + ROWS_PREFETCHED) {
                for probe in &self.probes {
                    segment.columns[probe.term.column].matrix.prefetch(self.queue[fetched].1 as usize);
                }
                fetched += 1;
            }
            let mut distance = 0.0;
            for Probe { term, .. } in &self.probes {
                distance += term.weight * segment.columns[term.column].matrix.distance(&term.vector, row as usize);
            }
            self.scored += 1;
            if distance <= self.limit {
                self.search.collector.offer(scope, row as usize, distance);
                self.limit = self.search.collector.limit();
            }
        }
    }
}

/// The positions of the set bits.
#[inline(always)]
fn ones(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}
