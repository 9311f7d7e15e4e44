//! The one exact search: clusters nearest first, bounds from cheap to tight, real distances for what is left.

use fixedbitset::FixedBitSet;
use serde::{Deserialize, Serialize};

use super::clusters::rows_of;
use super::matrix::is_bounded;
use super::nearest::Collector;
use super::probe::{Probe, Query, Term};
use super::segment::Segment;
use super::sieve::{Candidates, Sieve, ones};
use super::simd::{Cpu, Kernel, Simd, prefetch};
use super::{CLUSTER_GROUPS, CLUSTER_ROWS, LANES};

/// Clusters searched before the others are sorted; the limit that they give rules out many of those.
const FIRST_CLUSTERS: usize = 16;
/// How far ahead of the work memory is asked for.
const CLUSTERS_AHEAD: usize = 2;
const ROWS_PREFETCHED: usize = 3;
/// The first hits are chosen by their bounds from this many candidates each, which starts the limit low.
const CANDIDATES_PER_HIT: usize = 16;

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
    let has_bounds = |term: &Term| {
        is_bounded(&term.vector) && scopes.iter().all(|scope| scope.segment.columns[term.column].is_bounded)
    };
    let algorithm = if query.iter().all(has_bounds) { algorithm } else { Algorithm::Full };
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

/// A row to score.
#[derive(Clone, Copy)]
struct Queued {
    bound: f32,
    scope: u32,
    row: u32,
}

impl Kernel for Search<'_> {
    type Output = usize;

    #[inline(always)]
    fn run(self, simd: impl Simd) -> usize {
        let Some(first) = self.scopes.first() else { return 0 };
        let mut probes = Vec::with_capacity(self.query.len());
        for term in self.query {
            let column = &first.segment.schema().columns[term.column];
            let mut probe = Probe::new(term, column, self.algorithm != Algorithm::Full);
            probe.is_alone = self.query.len() == 1 && self.algorithm == Algorithm::Efvqcs;
            probes.push(probe);
        }
        let mut walk = Walk {
            has_codes: probes.iter().any(|probe| !probe.stages.is_empty()),
            sieve: Sieve::default(),
            queue: Vec::with_capacity(CLUSTER_ROWS),
            limit: self.collector.limit(),
            lacking: self.collector.lacking(),
            scored: 0,
            probes,
            search: self,
        };
        let mut visits = walk.visits();
        for is_first_round in [true, false] {
            let end = walk.plan(&mut visits, is_first_round);
            for index in 0..end {
                if walk.has_codes
                    && let Some(next) = visits.get(index + CLUSTERS_AHEAD)
                {
                    walk.prefetch_first_stage(next);
                }
                walk.visit(simd, visits[index]);
            }
            walk.score();
            visits.drain(..end);
        }
        walk.scored
    }
}

struct Walk<'a> {
    search: Search<'a>,
    probes: Vec<Probe<'a>>,
    has_codes: bool,
    sieve: Sieve,
    queue: Vec<Queued>,
    limit: f32,
    lacking: usize,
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
                let boxes = &probe.codes(segment).boxes;
                for (visits, boxes) in visits[start..].chunks_mut(LANES).zip(boxes) {
                    let (bounds, remoteness) = probe.survey(boxes);
                    for (visit, (bound, remoteness)) in visits.iter_mut().zip(bounds.into_iter().zip(remoteness)) {
                        visit.remoteness += remoteness;
                        visit.bound += if self.search.algorithm == Algorithm::Efvqcs { bound } else { 0.0 };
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
        if !segment.outgrows_cache() || allowed.is_some() || visit.bound > self.cutoff() {
            return;
        }
        for probe in &self.probes {
            if let Some(stage) = probe.codes(segment).stages.first() {
                prefetch(stage.cluster(visit.cluster as usize));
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
        match self.search.algorithm {
            Algorithm::Full => self.enqueue(visit, &candidates),
            Algorithm::Efvqcs if self.has_codes => {
                let cutoff = self.cutoff();
                self.sieve.run(simd, &self.probes, scope.segment, cluster, cutoff, &mut candidates);
                self.enqueue(visit, &candidates);
                if self.queue.len() / CANDIDATES_PER_HIT < self.lacking {
                    return;
                }
            }
            Algorithm::Efvqcs | Algorithm::Mean => self.enqueue_outward(visit, &candidates),
        }
        self.score();
    }

    /// The row at each place in the clusters, unless those are the table's own.
    #[inline(always)]
    fn order<'s>(&self, scope: &Scope<'s>) -> Option<&'s [u32]> {
        self.probes.first()?.codes(scope.segment).rows.as_deref()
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
            if let Some(order) = self.order(scope) {
                for (group, rows) in candidates.iter_mut().zip(order[cluster * CLUSTER_ROWS..].chunks(LANES)) {
                    let members = rows.iter().zip(0..).map(|(&row, lane)| u16::from(set[row as usize]) << lane);
                    *group &= members.sum::<u16>() ^ flip;
                }
                return;
            }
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

    #[inline(always)]
    fn enqueue(&mut self, visit: Visit, candidates: &Candidates) {
        if *candidates == Candidates::default() {
            return;
        }
        let order = self.order(&self.search.scopes[visit.scope as usize]);
        for (group, &lanes) in candidates.iter().enumerate() {
            for lane in ones(lanes.into()) {
                let place = visit.cluster as usize * CLUSTER_ROWS + group * LANES + lane;
                let row = order.map_or(place as u32, |order| order[place]);
                self.queue.push(Queued { bound: self.sieve.bound(group, lane), scope: visit.scope, row });
            }
        }
    }

    /// Paper 1's walk: two cursors leave the query's mean, the nearer one first, until the mean bound stops both.
    fn enqueue_outward(&mut self, visit: Visit, candidates: &Candidates) {
        let segment = self.search.scopes[visit.scope as usize].segment;
        let rows = rows_of(visit.cluster as usize, segment.rows());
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
                self.queue.push(Queued {
                    bound: self.probes.iter().map(bound).sum(),
                    scope: visit.scope,
                    row: row as u32,
                });
            }
        }
    }

    /// Empties the queue. While hits are lacking, the rows with the lowest bounds go first.
    #[inline(always)]
    fn score(&mut self) {
        while !self.queue.is_empty() {
            let mut count = self.queue.len();
            if self.search.algorithm == Algorithm::Efvqcs && count > LANES {
                count = count.min(self.lacking.max(count / CANDIDATES_PER_HIT).max(LANES));
                self.queue.select_nth_unstable_by(count - 1, |a, b| a.bound.total_cmp(&b.bound));
            }
            self.score_first(count);
            let cutoff = self.cutoff();
            self.queue.drain(..count);
            self.queue.retain(|queued| queued.bound <= cutoff);
            self.lacking = self.search.collector.lacking();
        }
    }

    #[inline(always)]
    fn score_first(&mut self, count: usize) {
        let (queue, scopes, mut fetched) = (&self.queue[..count], self.search.scopes, 0);
        let matrix =
            |queued: &Queued, probe: &Probe| &scopes[queued.scope as usize].segment.columns[probe.term.column].matrix;
        for (index, queued) in queue.iter().enumerate() {
            if queued.bound > self.cutoff() {
                continue;
            }
            while self.search.algorithm != Algorithm::Full && fetched < count.min(index + ROWS_PREFETCHED) {
                for probe in &self.probes {
                    matrix(&queue[fetched], probe).prefetch(queue[fetched].row as usize);
                }
                fetched += 1;
            }
            let mut distance = 0.0;
            for probe in &self.probes {
                distance += probe.term.weight * matrix(queued, probe).distance(&probe.term.vector, queued.row as usize);
            }
            distance = f32::min(distance, f32::MAX);
            self.scored += 1;
            if distance <= self.limit {
                self.search.collector.offer(queued.scope as usize, queued.row as usize, distance);
                self.limit = self.search.collector.limit();
            }
        }
    }
}
