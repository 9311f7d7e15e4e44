//! The one exact search: the likeliest rows set a limit, and bounds from cheap to tight hold all others to it.

use fixedbitset::FixedBitSet;
use serde::{Deserialize, Serialize};

use super::eligible::Eligible;
use super::matrix::is_bounded;
use super::metric::Metric;
use super::nearest::Collector;
use super::probe::{MeanProbe, Probe, Query, Term};
use super::scoring::Scorer;
use super::segment::Segment;
use super::sieve::{Sieve, Source};
use super::walk::Walk;
use crate::simd::{Cpu, Kernel, Simd};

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
/// The segments share one schema, and the largest should be first.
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

impl Kernel for Search<'_> {
    type Output = usize;

    #[inline(always)]
    fn run(self, simd: impl Simd) -> usize {
        let Some(first) = self.scopes.first() else { return 0 };
        let columns = &first.segment.schema().columns;
        let mut probes = Vec::new();
        for term in self.query {
            let (metric, basis) = &columns[term.column];
            if self.algorithm == Algorithm::Efvqcs && !basis.is_empty() {
                probes.push(Probe::new(term, *metric, basis));
            }
        }
        // The term that varies most rules out the most.
        let spread = |probe: &Probe| probe.term.weight * probe.basis.planes[0].variance;
        probes.sort_by(|a, b| spread(b).total_cmp(&spread(a)));
        let uses_means = probes.is_empty() && self.algorithm != Algorithm::Full;
        let with_means = self.query.iter().filter(|_| uses_means);
        let means = Vec::from_iter(with_means.map(|term| MeanProbe::new(term, columns[term.column].0)));
        let mut sieve = Sieve::new(&probes);
        let mut scorer = Scorer::new(self.query, self.collector);
        for (scope, &Scope { segment, allowed }) in self.scopes.iter().enumerate() {
            let eligible = Eligible::new(segment, allowed, self.query);
            // A blend's clusters do not line up with the bits of a filter.
            let blend = segment.blend.get().filter(|_| eligible.has_all() && !probes.is_empty());
            let mut blended = None;
            if let Some(blend) = blend
                && let Some(term) = blend.term(&segment.columns, self.query)
            {
                let probe = Probe::new(&term, Metric::SquaredEuclidean, &blend.basis);
                blended = Some((Source::Blend(blend), Sieve::new(&[probe])));
            }
            let (source, sieve) = match &mut blended {
                Some((source, sieve)) => (*source, sieve),
                None => (Source::Columns(segment), &mut sieve),
            };
            let mut walk = Walk { scope, segment, source, eligible, probes: &probes, sieve, scorer: &mut scorer };
            if probes.is_empty() { walk.by_means(&means) } else { walk.by_sketches(simd) }
        }
        scorer.scored
    }
}
