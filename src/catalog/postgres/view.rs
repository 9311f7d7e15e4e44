//! The library as the database has it, with the counts and normalisers of one version.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::catalog::selection::Selection;
use crate::catalog::{Catalog, Fit, Found, Request, Summary};
use crate::descriptor::Kind;
use crate::feedback::Point;
use crate::index::Query;
use crate::record::{ContentHash, Filter, Label, Record};
use crate::store::postgres::{Database, Overview, Scope};
use crate::store::{self, Image, Records, Result};

/// Candidates beyond twice the hits. They make up for 16-bit vectors, older normalisers and, for chi-square, another metric.
const SPARE_CANDIDATES: usize = 64;
/// The best by a sum can be far down each term's own list, so the terms share this many times the candidates.
const SUM_FACTOR: f32 = 12.0;

pub struct View {
    pub database: Arc<Database>,
    pub fit: Arc<Fit>,
    pub overview: Overview,
}

impl View {
    /// Each term as the vector table would hold it, with its number of candidates.
    fn probes(&self, request: &Request, indexed: &Fit) -> Vec<(Kind, Vec<f32>, usize)> {
        let shares = request.query.iter().map(|term| term.weight * self.fit.typical_distance(Kind::ALL[term.column]));
        let total: f32 = shares.clone().sum();
        let count = request.count.saturating_mul(2).saturating_add(SPARE_CANDIDATES).min(1 << 16);
        let further = if request.query.len() > 1 { SUM_FACTOR * count.min(256) as f32 } else { 0.0 };
        let probes = request.query.iter().zip(shares).filter_map(|(term, share)| {
            let kind = Kind::ALL[term.column];
            let mut vector = self.fit.convert(kind, &term.vector, indexed)?;
            indexed.metric(kind).embed(&mut vector);
            Some((kind, vector, count + (further * share / total) as usize))
        });
        probes.collect()
    }

    fn score(&self, query: &Query, images: Vec<Image>) -> impl Iterator<Item = (Arc<Record>, f32)> {
        images.into_iter().filter_map(|Image { record, vectors }| {
            let distances = query.iter().map(|term| {
                let kind = Kind::ALL[term.column];
                Some(term.weight * self.fit.metric(kind).distance(&term.vector, &self.fit.normalize(kind, &vectors)?))
            });
            Some((record, distances.sum::<Option<f32>>()?))
        })
    }
}

impl Catalog for View {
    fn fit(&self) -> &Fit {
        &self.fit
    }

    fn summary(&self) -> Result<Summary> {
        let Overview { images, revision, ref described, .. } = self.overview;
        let mut summary = Summary { images, revision: revision.cast_unsigned(), ..Summary::default() };
        for (missing, column) in summary.missing.iter_mut().zip(self.fit.columns()) {
            *missing = images - described.get(&(column.kind, column.version)).unwrap_or(&0);
        }
        Ok(summary)
    }

    fn records(&self, ids: &[&str]) -> Result<Vec<Option<Arc<Record>>>> {
        self.database.records(ids)
    }

    fn points(&self, ids: &[&str], kinds: &[Kind]) -> Result<Vec<Option<Point>>> {
        let point = |image: Image| kinds.iter().map(|&kind| self.fit.normalize(kind, &image.vectors)).collect();
        Ok(self.database.images(ids)?.into_iter().map(|image| image.and_then(point)).collect())
    }

    fn holds_picture(&self, hash: &ContentHash) -> Result<bool> {
        self.database.holds_picture(hash)
    }

    fn list(&self, filter: &Filter, after: &str, limit: usize) -> Result<Vec<Arc<Record>>> {
        self.database.list(filter, after, limit)
    }

    fn count(&self, filter: &Filter) -> Result<usize> {
        if filter.is_empty() { Ok(self.overview.images) } else { self.database.count(filter) }
    }

    fn sample(&self, count: usize) -> Result<Vec<Arc<Record>>> {
        self.database.with_lowest_hashes(count)
    }

    fn labels(&self) -> Result<Vec<(Label, usize)>> {
        self.database.labels(None)
    }

    fn spelling(&self, label: &Label) -> Result<Option<Label>> {
        Ok(self.database.labels(Some(&label.key()))?.pop().map(|(label, _)| label))
    }

    /// Asks for further candidates until the page is full or none are left.
    fn nearest(&self, request: &Request) -> Result<Found> {
        let state = self.database.vector_state()?;
        let indexed: Option<Fit> = state.fit.as_deref().map(store::decode).transpose()?;
        let probes = indexed.map(|indexed| self.probes(request, &indexed)).unwrap_or_default();
        let mut scope = Scope {
            filter: request.filter,
            version: self.overview.version,
            excluded: request.excluded.iter().map(|&id| id.to_owned()).collect(),
            closed_groups: request.group_by.map(|(key, taken)| (key, taken.iter().map(|&name| name.into()).collect())),
        };
        let mut unindexed = self.database.unindexed(&state, &scope, probes.len() < request.query.len())?;
        let mut scored = HashMap::new();
        loop {
            let (proposed, has_more) = self.database.propose(&state, &scope, &probes)?;
            let candidates = self.score(request.query, self.database.in_scope(&scope, &proposed)?).collect_vec();
            let is_past_the_end = candidates.iter().any(|(_, distance)| *distance > request.max_distance);
            let newcomers = self.score(request.query, std::mem::take(&mut unindexed));
            scored.extend(candidates.into_iter().chain(newcomers).map(|hit| (hit.0.id.clone(), hit)));

            let mut selection = Selection::new(request);
            for (record, distance) in scored.values() {
                if *distance <= selection.limit() {
                    selection.offer(record, *distance);
                }
            }
            let hits = selection.finish();
            if hits.len() == request.count || !has_more || is_past_the_end {
                return Ok(Found { hits, scored: scored.len() });
            }
            scope.excluded.extend(proposed);
            if let Some((key, closed)) = &mut scope.closed_groups {
                closed.extend(hits.iter().filter_map(|hit| hit.key.0.metadata.group(key)));
            }
        }
    }
}
