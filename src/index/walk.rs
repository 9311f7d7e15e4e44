//! The search of one segment.

use super::CLUSTER_ROWS;
use super::clusters::rows_of;
use super::eligible::Eligible;
use super::probe::{MeanProbe, Probe};
use super::scoring::{Queued, Scorer};
use super::segment::Segment;
use super::sieve::{CLUSTERS_AT_ONCE, Sieve, Source, lowest};
use crate::simd::{Lanes, Simd, ones};

/// The first limit comes from the rows with the lowest sums in the nearest clusters: so many of each beyond the hits.
const SEED_CLUSTERS: usize = 32;
const SEED_ROWS: usize = 32;
/// Where the near rows lie scattered, it comes from one in so many clusters.
const SCATTERED_SHARE: usize = 8;
/// So many are gathered before they are scored, and the limit falls between such steps.
const ROWS_AT_ONCE: usize = 768;

pub struct Walk<'a, 'q> {
    pub scope: usize,
    pub segment: &'a Segment,
    pub source: Source<'a>,
    pub eligible: Eligible<'a>,
    pub probes: &'a [Probe<'a>],
    pub sieve: &'a mut Sieve,
    pub scorer: &'a mut Scorer<'q>,
}

impl Walk<'_, '_> {
    #[inline(always)]
    pub fn by_sketches(&mut self, simd: impl Simd) {
        let box_sums = self.sieve.survey(simd, self.source);
        let mut waiting = self.eligible.clusters();
        if self.scorer.lacking() > 0 {
            self.seed(simd, &box_sums, &mut waiting);
        }
        let mut next = 0;
        while next < box_sums.len() {
            self.sieve.clear();
            let threshold = self.sieve.box_threshold(self.scorer.cutoff());
            while next < box_sums.len() && self.sieve.clusters.len() < CLUSTERS_AT_ONCE {
                self.take_clusters(next, simd.not_above(box_sums[next], threshold), &mut waiting[next]);
                next += 1;
            }
            self.sieve.run(simd, self.source, self.scorer.cutoff());
            self.take_rows(simd, None);
        }
        self.score(simd);
    }

    /// Finds a first limit near the final one.
    #[inline(always)]
    fn seed(&mut self, simd: impl Simd, box_sums: &[Lanes], waiting: &mut [u32]) {
        let hits = self.scorer.lacking().min(self.segment.rows());
        let mut clusters = hits + SEED_CLUSTERS;
        if !self.sieve.follows_clusters() {
            clusters = clusters.max(self.segment.rows() / CLUSTER_ROWS / SCATTERED_SHARE);
        }
        let threshold = lowest(simd, box_sums, waiting, clusters);
        self.sieve.clear();
        for (word, (&sums, waiting)) in box_sums.iter().zip(waiting).enumerate() {
            self.take_clusters(word, simd.not_above(sums, threshold), waiting);
        }
        self.sieve.run(simd, self.source, self.scorer.cutoff());
        self.take_rows(simd, Some(lowest(simd, &self.sieve.sums, &self.sieve.candidates, hits + hits / 4 + SEED_ROWS)));
        self.score(simd);
        self.take_rows(simd, None);
    }

    #[inline(always)]
    fn score(&mut self, simd: impl Simd) {
        self.scorer.refine(simd, self.probes, self.segment);
        self.scorer.score_best_first(self.scope, self.segment);
    }

    #[inline(always)]
    fn take_clusters(&mut self, word: usize, near: u32, waiting: &mut u32) {
        for lane in ones(near & *waiting) {
            let cluster = word * Lanes::COUNT + lane;
            self.sieve.add(cluster, self.eligible.in_cluster(cluster));
        }
        *waiting &= !near;
    }

    /// Moves rows from the sieve to the queue: those within the threshold for `seeds`, or all that may still be hits.
    #[inline(always)]
    fn take_rows(&mut self, simd: impl Simd, seeds: Option<u16>) {
        // A blend's axes overlap those of the later stages, so its bound cannot be added to theirs.
        let is_carried = self.probes[0].basis.is_spread_out() && matches!(self.source, Source::Columns(_));
        let bounds = self.sieve.bounds();
        // Seeds are scored together, so that the best of them all go first.
        let most = if seeds.is_some() { usize::MAX } else { ROWS_AT_ONCE };
        let mut next = 0;
        while next < self.sieve.clusters.len() {
            if self.scorer.queue.len() >= most {
                self.score(simd);
            }
            let threshold = seeds.unwrap_or_else(|| self.sieve.last_threshold(self.scorer.cutoff()));
            let Sieve { clusters, candidates, sums, .. } = &mut *self.sieve;
            while next < clusters.len() && self.scorer.queue.len() < most {
                let taken = candidates[next] & simd.not_above(sums[next], threshold);
                candidates[next] ^= taken;
                let bounds = if is_carried && taken != 0 { bounds(sums[next]) } else { [0.0; CLUSTER_ROWS] };
                let first = clusters[next] as usize * CLUSTER_ROWS;
                for lane in ones(taken) {
                    self.scorer.queue.push(Queued::new(self.source.row_at(first + lane), bounds[lane]));
                }
                next += 1;
            }
        }
    }

    /// Paper 1's walk: in each cluster two cursors leave the query's mean, the nearer one first, until the mean bound
    /// stops both. Without probes it takes every row.
    #[inline(always)]
    pub fn by_means(&mut self, probes: &[MeanProbe]) {
        // Rows are sorted by the first column's mean; a query without that column tests every row.
        let sorted = probes.iter().find(|probe| probe.term.column == 0);
        for cluster in 0..self.segment.rows().div_ceil(CLUSTER_ROWS) {
            let eligible = self.eligible.in_cluster(cluster);
            let rows = rows_of(cluster, self.segment.rows());
            let queued = |lane: usize| {
                let row = rows.start + lane;
                let bound = |probe: &MeanProbe| probe.bound(self.segment.columns[probe.term.column].means[row]);
                Queued::new(row as u32, probes.iter().map(bound).sum())
            };
            if let Some(sorted) = sorted {
                let means = &self.segment.columns[0].means[rows.clone()];
                let start = means.partition_point(|&mean| mean < sorted.mean);
                let bound = |lane: usize| sorted.bound(means[lane]);
                let is_down_nearer = |&down: &usize, &up: &usize| bound(down) < bound(up);
                let outward = itertools::merge_join_by((0..start).rev(), start..means.len(), is_down_nearer);
                let cutoff = self.scorer.cutoff();
                let within = outward.map(|side| side.into_inner()).take_while(|&lane| bound(lane) <= cutoff);
                self.scorer.queue.extend(within.filter(|&lane| eligible >> lane & 1 == 1).map(queued));
            } else {
                self.scorer.queue.extend(ones(eligible).map(queued));
            }
            self.scorer.score_first(self.scorer.queue.len(), self.scope, self.segment);
        }
    }
}
