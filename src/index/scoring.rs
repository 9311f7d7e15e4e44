//! The rows that are left after the cheap bounds: their codes are read, and those that still may be hits are scored.

use super::codes::Readings;
use super::nearest::Collector;
use super::probe::{Probe, Query};
use super::segment::Segment;
use crate::simd::{Line, Simd, larger, prefetch};

/// How far ahead of the work memory is asked for.
const LINES_AHEAD: usize = 64;
const ROWS_AHEAD: usize = 6;
/// The fewest rows to score before the rest are held to the new limit.
const ROUND: usize = 16;

#[derive(Clone, Copy)]
pub struct Queued {
    pub row: u32,
    bound: f32,
    /// The part of the bound that is known beforehand.
    first_bound: f32,
}

impl Queued {
    #[inline(always)]
    pub fn new(row: u32, bound: f32) -> Self {
        Self { row, bound, first_bound: bound }
    }
}

pub struct Scorer<'a> {
    query: &'a Query,
    collector: &'a mut dyn Collector,
    /// Rows of one segment.
    pub queue: Vec<Queued>,
    limit: f32,
    pub scored: usize,
}

impl<'a> Scorer<'a> {
    pub fn new(query: &'a Query, collector: &'a mut dyn Collector) -> Self {
        Self { query, limit: collector.limit(), collector, queue: Vec::with_capacity(1024), scored: 0 }
    }

    /// Bounds and distances round differently, so only a bound clearly above the limit rules a row out.
    #[inline(always)]
    pub fn cutoff(&self) -> f32 {
        self.limit * 1.0001 + f32::MIN_POSITIVE
    }

    pub fn lacking(&self) -> usize {
        self.collector.lacking()
    }

    /// Replaces the bounds from sketches by those from codes, and drops the rows that pass the cutoff.
    ///
    /// The first stage goes over a sketch's axes again, more finely. In an embedding new axes rule out more, so there
    /// the sketch stands in for it until the end.
    #[inline(always)]
    pub fn refine(&mut self, simd: impl Simd, probes: &[Probe], segment: &Segment) {
        let count = probes.iter().map(|probe| probe.stages.len()).max().unwrap_or(0);
        let first = usize::from(probes[0].basis.is_spread_out());
        for stage in (first..count).chain(0..first) {
            if stage == 0 {
                for queued in &mut self.queue {
                    queued.bound = larger(queued.bound - queued.first_bound, 0.0);
                }
            }
            for probe in probes.iter().filter(|probe| stage < probe.stages.len()) {
                let lines = &*segment.columns[probe.term.column].stages[stage];
                // The same loop thrice, so that the compiler can unroll the common ones.
                match probe.stages[stage].factors.len() {
                    1 => self.read_stage(simd, probe, stage, lines, 1),
                    2 => self.read_stage(simd, probe, stage, lines, 2),
                    width => self.read_stage(simd, probe, stage, lines, width),
                }
            }
        }
    }

    #[inline(always)]
    fn read_stage(&mut self, simd: impl Simd, probe: &Probe, stage: usize, lines: &[Line], width: usize) {
        let query = &probe.stages[stage];
        let factors = &query.factors[..width];
        let weight = probe.term.weight;
        let queue = &mut self.queue[..];
        let lines_of = |queued: Queued| &lines[queued.row as usize * width..][..width];
        let ahead = LINES_AHEAD.div_ceil(width);
        for &queued in queue.iter().take(ahead) {
            prefetch(lines_of(queued));
        }
        // In three loops, so that no step waits for the one before, and the second is vectorised.
        let mut readings = Readings::default();
        for start in (0..queue.len()).step_by(Readings::COUNT) {
            let end = queue.len().min(start + Readings::COUNT);
            let mut coming = queue.get(start + ahead..).unwrap_or_default().iter();
            for (place, &queued) in (0..Readings::COUNT).zip(&queue[start..end]) {
                if let Some(&next) = coming.next() {
                    prefetch(lines_of(next));
                }
                readings.set(place, simd, factors, lines_of(queued));
            }
            for (queued, bound) in queue[start..end].iter_mut().zip(readings.bounds(query)) {
                queued.bound += weight * bound;
            }
        }
        self.drop_beyond_cutoff();
    }

    #[inline(always)]
    fn drop_beyond_cutoff(&mut self) {
        let cutoff = self.cutoff();
        let queue = &mut self.queue[..];
        let mut count = 0;
        for index in 0..queue.len() {
            // Written even if it is dropped, since a branch could not be foreseen.
            let queued = queue[index];
            queue[count] = queued;
            count += usize::from(queued.bound <= cutoff);
        }
        self.queue.truncate(count);
    }

    /// Empties the queue, lowest bounds first, so that the limit falls early.
    #[inline(always)]
    pub fn score_best_first(&mut self, scope: usize, segment: &Segment) {
        while !self.queue.is_empty() {
            let count = self.lacking().max(self.queue.len() / ROUND).max(ROUND).min(self.queue.len());
            if count < self.queue.len() {
                // Bounds are not negative, so their bits sort as they do.
                self.queue.select_nth_unstable_by_key(count, |queued| queued.bound.to_bits());
            }
            if self.lacking() > 0 {
                self.collector.expect(scope, &mut self.queue[..count].iter().map(|queued| queued.row as usize));
            }
            self.score_first(count, scope, segment);
            self.drop_beyond_cutoff();
        }
    }

    /// Takes so many off the front of the queue.
    #[inline(always)]
    pub fn score_first(&mut self, count: usize, scope: usize, segment: &Segment) {
        let queue = &self.queue[..count];
        let mut fetched = 0;
        for (index, queued) in queue.iter().enumerate() {
            if queued.bound > self.cutoff() {
                continue;
            }
            while fetched < count.min(index + ROWS_AHEAD) {
                let row = queue[fetched].row as usize;
                for term in self.query {
                    segment.columns[term.column].matrix.prefetch(row);
                }
                fetched += 1;
            }
            let mut distance = 0.0;
            for term in self.query {
                distance +=
                    term.weight * segment.columns[term.column].matrix.distance(&term.vector, queued.row as usize);
            }
            distance = f32::min(distance, f32::MAX);
            self.scored += 1;
            if distance <= self.limit {
                self.collector.offer(scope, queued.row as usize, distance);
                self.limit = self.collector.limit();
            }
        }
        self.queue.drain(..count);
    }
}
