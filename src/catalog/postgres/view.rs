//! The library as the database has it, with the counts and normalisers of one version.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::catalog::selection::Selection;
use crate::catalog::{Catalog, Fit, Found, NearestRequest, Scored, Summary};
use crate::feedback::Point;
use crate::index::Query;
use crate::record::{ContentHash, Filter, Holding, Image, ImageNumber, Label, Position, Record, Sorting};
use crate::store::images::{Described, Parts};
use crate::store::postgres::{CandidateRequest, Database, Eligible, Overview};
use crate::store::schema::DescriptorId;
use crate::store::{self, Result};
use crate::turn;

/// Candidates beyond twice the hits. They make up for 16-bit vectors, older normalisers and, for chi-square, another metric.
const SPARE_CANDIDATES: usize = 64;
/// The best by a sum can be far down each term's own list, so the terms share this many times the candidates.
const SUM_FACTOR: f32 = 12.0;

pub struct View {
    pub database: Arc<Database>,
    pub fit: Arc<Fit>,
    pub overview: Overview,
    summary: Summary,
}

impl View {
    pub fn new(database: Arc<Database>, fit: Arc<Fit>, overview: Overview) -> Self {
        let described = fit.columns().iter().map(|column| overview.described.get(&column.id).unwrap_or(&0));
        let missing = described.map(|&described| overview.images.saturating_sub(described)).collect();
        let summary = Summary { images: overview.images, revision: overview.revision, missing, ..Summary::default() };
        Self { database, fit, overview, summary }
    }

    /// Each term as the vector table would hold it, with its number of candidates.
    fn probes(&self, request: &NearestRequest, indexed: &Fit) -> Vec<CandidateRequest<'_>> {
        let shares = request.query.iter().map(|term| term.weight * self.fit.typical_distance(term.column));
        let total: f32 = shares.clone().sum();
        let count = request.count.saturating_mul(2).saturating_add(SPARE_CANDIDATES).min(1 << 16);
        let further = if request.query.len() > 1 { SUM_FACTOR * count.min(256) as f32 } else { 0.0 };
        let probes = request.query.iter().zip(shares).filter_map(|(term, share)| {
            let mut vector = self.fit.convert(term.column, &term.vector, indexed)?;
            self.fit.metric(term.column).embed(&mut vector);
            let descriptor = &self.fit.columns()[term.column].descriptor.name;
            Some(CandidateRequest { descriptor, vector, count: count + (further * share / total) as usize })
        });
        probes.collect()
    }

    fn descriptor_ids(&self, columns: impl Iterator<Item = usize>) -> Vec<DescriptorId> {
        columns.map(|column| self.fit.columns()[column].id).collect()
    }

    /// For callers' vectors, which the vector table lacks.
    fn scan(&self, request: &NearestRequest, eligible: &Eligible, wanted: Parts) -> Result<Found> {
        let mut found = Found { hits: Vec::new(), scored: 0 };
        let mut after = None;
        loop {
            turn::check()?;
            let page = self.database.next_page(eligible, after, wanted)?;
            let Some(last) = page.last() else { return Ok(found) };
            after = Some(last.record.number);
            let scored = self.score(request.query, page).collect_vec();
            found.scored += scored.len();
            found.hits = select(request, found.hits.iter().chain(&scored))?;
        }
    }

    /// The images have a vector for each term, in order.
    fn score(&self, query: &Query, images: Vec<Described>) -> impl Iterator<Item = Scored> {
        images.into_iter().filter_map(|Described { record, vectors }| {
            let distances = query.iter().zip(vectors).map(|(term, raw)| {
                let vector = self.fit.normalize(term.column, &raw?);
                Some(term.weight * self.fit.metric(term.column).distance(&term.vector, &vector))
            });
            Some(Scored { distance: distances.sum::<Option<f32>>()?.min(f32::MAX), record })
        })
    }
}

fn select<'a>(request: &'a NearestRequest<'a>, scored: impl Iterator<Item = &'a Scored>) -> Result<Vec<Scored>> {
    let mut selection = Selection::new(request);
    for Scored { distance, record } in scored {
        if *distance <= selection.limit() {
            selection.offer(record.into(), *distance);
        }
    }
    Ok(selection.finish()?)
}

/// Only a few requests at a time may load many records, each of which can be large.
fn make_way(records: usize) -> Result<()> {
    const FEW: usize = 128;
    Ok(if records > FEW { turn::step_aside() } else { Ok(()) }?)
}

impl Catalog for View {
    fn fit(&self) -> &Fit {
        &self.fit
    }

    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn records(&self, ids: &[&str]) -> Result<Vec<Option<Record>>> {
        make_way(ids.len())?;
        let images = self.database.images_by_id(ids, Parts::all(&[]))?;
        Ok(images.into_iter().map(|image| Some(image?.record)).collect())
    }

    fn numbered(&self, numbers: &[ImageNumber]) -> Result<Vec<Option<Record>>> {
        let images = store::images::read(&*self.database, numbers, Parts::all(&[]))?;
        Ok(images.into_iter().map(|image| Some(image?.record)).collect())
    }

    fn filed_under(&self, keys: &[u32]) -> Result<Vec<Arc<Image>>> {
        self.database.filed_under(keys)
    }

    fn points(&self, ids: &[&str], columns: &[usize]) -> Result<Vec<Option<Point>>> {
        let images = self.database.images_by_id(ids, Parts::vectors(&self.descriptor_ids(columns.iter().copied())))?;
        let point = |image: Option<Described>| {
            columns.iter().zip(image?.vectors).map(|(&column, raw)| Some(self.fit.normalize(column, &raw?))).collect()
        };
        Ok(images.into_iter().map(point).collect())
    }

    fn holds_picture(&self, hash: &ContentHash, holding: Holding) -> Result<bool> {
        self.database.holds_picture(hash, holding)
    }

    fn list(&self, filter: &Filter, after: &str, limit: usize) -> Result<Vec<Record>> {
        make_way(limit)?;
        self.database.list(filter, after, limit)
    }

    fn sorted(&self, filter: &Filter, sorting: &Sorting, limit: usize) -> Result<Vec<(Record, Position)>> {
        make_way(limit)?;
        let positions = self.database.sorted(filter, sorting, limit)?;
        let records = self.records(&positions.iter().map(|position| &*position.id).collect_vec())?;
        Ok(records.into_iter().zip(positions).filter_map(|(record, position)| Some((record?, position))).collect())
    }

    fn count(&self, filter: &Filter) -> Result<usize> {
        if filter.is_empty() { Ok(self.overview.images) } else { self.database.count(filter) }
    }

    fn sample(&self, filter: &Filter, count: usize) -> Result<Vec<Record>> {
        self.database.with_lowest_hashes(filter, count)
    }

    fn labels(&self) -> Result<Vec<(Label, usize)>> {
        self.database.labels(None)
    }

    fn spelling(&self, label: &Label) -> Result<Option<Label>> {
        Ok(self.database.labels(Some(label.key()))?.pop().map(|(label, _)| label))
    }

    /// Asks for further candidates until the page is full or none are left.
    fn nearest(&self, request: &NearestRequest) -> Result<Found> {
        make_way(request.count)?;
        let descriptors = self.descriptor_ids(request.query.iter().map(|term| term.column));
        let wanted = Parts::all(&descriptors);
        let mut eligible = Eligible {
            filter: request.filter,
            version: self.overview.version,
            excluded: request.excluded.iter().map(|&id| id.to_owned()).collect(),
            closed_groups: request.group_by.map(|by| (by.key, by.taken.iter().map(|&name| name.into()).collect())),
        };
        if request.query.iter().any(|term| !self.fit.columns()[term.column].is_computed()) {
            return self.scan(request, &eligible, wanted);
        }
        let state = self.database.vector_state()?;
        let indexed: Option<Fit> = state.fit.as_deref().map(store::decode).transpose()?;
        let probes = indexed.map(|indexed| self.probes(request, &indexed)).unwrap_or_default();
        let mut unindexed = self.database.unindexed(&state, &eligible, probes.len() < request.query.len(), wanted)?;
        let mut scored = HashMap::new();
        loop {
            let proposal = self.database.propose(&state, &eligible, &probes)?;
            let proposed = self.database.among(&eligible, &proposal.ids, wanted)?;
            let candidates = self.score(request.query, proposed).collect_vec();
            let is_past_the_end = candidates.iter().any(|hit| hit.distance > request.max_distance);
            let newcomers = self.score(request.query, std::mem::take(&mut unindexed));
            scored.extend(candidates.into_iter().chain(newcomers).map(|hit| (hit.record.id.clone(), hit)));

            let hits = select(request, scored.values())?;
            if hits.len() == request.count || !proposal.has_more || is_past_the_end {
                return Ok(Found { hits, scored: scored.len() });
            }
            eligible.excluded.extend(proposal.ids);
            if let Some((key, closed)) = &mut eligible.closed_groups {
                closed.extend(hits.iter().filter_map(|hit| hit.record.metadata.group(key)));
            }
        }
    }
}
