//! Cuts a page from an open search, and shows it with the images' present labels and metadata.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::open::{Search, SearchId};
use super::ranking::{Ranked, Ranking};
use super::spec::{Method, Spec};
use crate::catalog::Catalog;
use crate::descriptor::Kind;
use crate::library::{Error, Library, Result, Status};
use crate::record::Record;

pub struct Page {
    pub search_id: SearchId,
    pub number: usize,
    pub descriptor: &'static str,
    /// For a weighted descriptor, the shares in force.
    pub weights: Option<Vec<(Kind, f32)>>,
    pub method: Option<Method>,
    pub hits: Vec<PageHit>,
    pub has_next: bool,
    pub status: Status,
    pub scored: usize,
    pub elapsed: Duration,
}

pub struct PageHit {
    pub record: Arc<Record>,
    pub distance: f32,
    pub is_duplicate: bool,
    /// For a weighted descriptor, each one's part of the distance to the query.
    pub contributions: Option<Vec<(Kind, f32)>>,
}

impl Library {
    pub(super) fn turn(&self, id: SearchId, search: &mut Search, number: usize, started: Instant) -> Result<Page> {
        let Search { spec, ranked, served, gone, ranking } = search;
        let start =
            number.checked_sub(1).ok_or_else(|| Error::impossible("page", "counts from 1"))?.saturating_mul(spec.limit);
        let end = start.saturating_add(spec.limit);
        let ranking = match ranking {
            Some(ranking) => ranking,
            None => ranking.insert(self.plan(spec)?),
        };
        let now = self.catalog();
        let is_current = Arc::ptr_eq(&now, &ranking.catalog);
        // One hit past the page tells whether another page follows.
        loop {
            if !is_current && ranked.len() > *served {
                let (unserved, gone_before) = (ranked.split_off(*served), gone.len());
                for (record, hit) in present(&*now, spec, &unserved)?.into_iter().zip(unserved) {
                    if record.is_some() { ranked.push(hit) } else { gone.push(hit.id) }
                }
                if spec.group_by.is_some() && gone.len() > gone_before {
                    ranked.truncate(*served);
                    ranking.rewind();
                }
            }
            let Some(lacking) = end.checked_sub(ranked.len()) else { break };
            // Asking for more after each deleted image keeps a mass deletion from costing a search per page.
            let more = ranking.more(spec, ranked, gone, lacking.saturating_add(1 + gone.len()))?;
            if more.is_empty() {
                break;
            }
            ranked.extend(more);
        }
        // An approximate index, or a ranking that moved to a newer catalog, can find what earlier pages missed.
        for index in (*served).max(1)..ranked.len() {
            ranked[index].distance = ranked[index].distance.max(ranked[index - 1].distance);
        }
        *served = (*served).max(end.min(ranked.len()));
        let elapsed = started.elapsed();
        let shown = &ranked[start.min(ranked.len())..end.min(ranked.len())];
        Ok(Page {
            search_id: id,
            number,
            descriptor: spec.descriptor.name(),
            weights: ranking.measure.shares.as_ref().map(|shares| ranking.by_kind(shares.iter().copied())),
            method: ranking.method,
            hits: ranking.show(&*now, spec, shown)?,
            has_next: ranked.len() > end,
            status: self.status()?,
            scored: std::mem::take(&mut ranking.scored),
            elapsed,
        })
    }
}

fn ids(hits: &[Ranked]) -> Vec<&str> {
    hits.iter().map(|hit| &*hit.id).collect()
}

/// Each hit's record now; `None` if its picture has been deleted or replaced, or it was judged for the label.
fn present(now: &dyn Catalog, spec: &Spec, hits: &[Ranked]) -> Result<Vec<Option<Arc<Record>>>> {
    let records = now.records(&ids(hits))?.into_iter().zip(hits);
    Ok(records
        .map(|(record, hit)| record.filter(|record| record.hash == hit.hash && !spec.has_settled(record)))
        .collect())
}

impl Ranking {
    fn show(&self, now: &dyn Catalog, spec: &Spec, hits: &[Ranked]) -> Result<Vec<PageHit>> {
        let is_weighted = self.measure.shares.is_some();
        let points =
            if is_weighted { self.catalog.points(&ids(hits), &self.measure.kinds)? } else { vec![None; hits.len()] };
        let shown = itertools::izip!(hits, present(now, spec, hits)?, points).filter_map(|(hit, record, point)| {
            let record = record?;
            let contributions = point.map(|point| {
                let parts = itertools::izip!(&self.measure.parts, &self.query, point);
                self.by_kind(
                    parts.map(|(part, term, vector)| part.weight * part.metric.distance(&term.vector, &vector)),
                )
            });
            let is_duplicate = self.fingerprint.as_ref().is_some_and(|subject| subject.is_copy_of(&record.fingerprint));
            Some(PageHit { record, distance: hit.distance, is_duplicate, contributions })
        });
        Ok(shown.collect())
    }

    fn by_kind(&self, values: impl Iterator<Item = f32>) -> Vec<(Kind, f32)> {
        self.measure.kinds.iter().copied().zip(values).collect()
    }
}
