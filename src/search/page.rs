//! An open search, and the pages that are cut from it, with the images' present labels and metadata.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::ranking::{Ranked, Ranking};
use super::{Method, SearchId, Spec};
use crate::catalog::Catalog;
use crate::descriptor::Name;
use crate::error::{Error, Result};
use crate::record::Record;

pub struct Page {
    pub search_id: SearchId,
    pub number: usize,
    pub descriptor: String,
    /// For a weighted comparison, the shares in force.
    pub weights: Option<Vec<(Name, f32)>>,
    pub method: Option<Method>,
    pub hits: Vec<PageHit>,
    pub has_next: bool,
    pub scored: usize,
    pub elapsed: Duration,
}

pub struct PageHit {
    pub record: Record,
    pub distance: f32,
    /// The library sets it, since that takes the pixels.
    pub is_duplicate: bool,
    /// For a weighted comparison, each descriptor's part of the distance to the query.
    pub contributions: Option<Vec<(Name, f32)>>,
}

#[derive(Serialize, Deserialize)]
pub struct OpenSearch {
    pub spec: Spec,
    /// The first `served` of these have their place for good.
    ranked: Vec<Ranked>,
    pub served: usize,
    /// Images that were deleted before their turn.
    gone: Vec<Box<str>>,
    /// Absent on another server, or once its catalog was let go. A new one then goes on after `ranked`.
    #[serde(skip)]
    pub ranking: Option<Ranking>,
}

impl OpenSearch {
    pub fn new(spec: Spec) -> Self {
        Self { spec, ranked: Vec::new(), served: 0, gone: Vec::new(), ranking: None }
    }

    /// Page `number`, from 1, of a search that has its ranking. `now` is the library as it is.
    pub fn page(&mut self, id: SearchId, number: usize, now: &Arc<dyn Catalog>, started: Instant) -> Result<Page> {
        let earlier_pages = number.checked_sub(1).ok_or_else(|| Error::impossible("page", "counts from 1"))?;
        let start = earlier_pages.saturating_mul(self.spec.limit);
        let end = start.saturating_add(self.spec.limit);
        self.rank_past(end, now)?;
        let Self { spec, ranked, served, ranking, .. } = self;
        let ranking = ranking.as_mut().ok_or(Error::ExpiredSearch)?;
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
            descriptor: spec.comparison.name().to_owned(),
            weights: ranking.measure.shares.as_ref().map(|shares| by_name(ranking, shares.iter().copied())),
            method: ranking.method,
            hits: show(ranking, &**now, spec, shown)?,
            has_next: ranked.len() > end,
            scored: std::mem::take(&mut ranking.scored),
            elapsed,
        })
    }

    /// Ranks one hit past `end`, which tells whether another page follows.
    fn rank_past(&mut self, end: usize, now: &Arc<dyn Catalog>) -> Result<()> {
        let Self { spec, ranked, served, gone, ranking } = self;
        let ranking = ranking.as_mut().ok_or(Error::ExpiredSearch)?;
        let is_current = Arc::ptr_eq(now, &ranking.catalog);
        loop {
            if !is_current && ranked.len() > *served {
                let unserved = ranked.split_off(*served);
                let gone_before = gone.len();
                for (record, hit) in present(&**now, spec, &unserved)?.into_iter().zip(unserved) {
                    if record.is_some() { ranked.push(hit) } else { gone.push(hit.id) }
                }
                if spec.group_by.is_some() && gone.len() > gone_before {
                    ranked.truncate(*served);
                    ranking.rewind();
                }
            }
            let Some(lacking) = end.checked_sub(ranked.len()) else { return Ok(()) };
            // Asking for more after each deleted image keeps a mass deletion from costing a search per page.
            let more = ranking.more(spec, ranked, gone, lacking.saturating_add(1 + gone.len()))?;
            if more.is_empty() {
                return Ok(());
            }
            ranked.extend(more);
        }
    }

    /// Every image that it names.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        let hits = self.ranked.iter().map(|hit| &*hit.id).chain(self.gone.iter().map(|id| &**id));
        let judged = self.spec.judgements.iter().map(|(id, _)| id.as_str());
        let weighted = self.spec.lambdas.iter().flat_map(|lambdas| lambdas.images.keys()).map(String::as_str);
        hits.chain(judged).chain(weighted).chain(self.spec.subject_id())
    }

    /// Lets go of its catalog, if that is one from before the library had replaced this many bytes.
    pub fn release_catalog_before(&mut self, retired_bytes: u64) {
        if self.ranking.take_if(|ranking| ranking.catalog.summary().retired_bytes < retired_bytes).is_some() {
            self.ranked.truncate(self.served);
        }
    }

    /// Roughly the memory that it holds beside its catalog.
    pub(super) fn bytes(&self) -> usize {
        let hit_bytes = |hit: &Ranked| size_of::<Ranked>() + hit.id.len() + hit.group.as_ref().map_or(0, String::len);
        let hits: usize = self.ranked.iter().map(hit_bytes).sum();
        self.spec.bytes() + hits + 64 * self.gone.len() + self.ranking.as_ref().map_or(0, Ranking::bytes)
    }
}

fn ids(hits: &[Ranked]) -> Vec<&str> {
    hits.iter().map(|hit| &*hit.id).collect()
}

/// Each hit's record now; `None` if its picture has been deleted or replaced, or it was judged for the label.
fn present(now: &dyn Catalog, spec: &Spec, hits: &[Ranked]) -> Result<Vec<Option<Record>>> {
    let still_fits = |record: &Record, hit: &Ranked| record.original.hash == hit.hash && !spec.has_settled(record);
    let records = now.records(&ids(hits))?.into_iter().zip(hits);
    Ok(records.map(|(record, hit)| record.filter(|record| still_fits(record, hit))).collect())
}

fn show(ranking: &Ranking, now: &dyn Catalog, spec: &Spec, hits: &[Ranked]) -> Result<Vec<PageHit>> {
    let Ranking { catalog, measure, query, .. } = ranking;
    let is_weighted = measure.shares.is_some();
    let points = if is_weighted { catalog.points(&ids(hits), &measure.columns)? } else { vec![None; hits.len()] };
    let shown = izip!(hits, present(now, spec, hits)?, points).filter_map(|(hit, record, point)| {
        let record = record?;
        let contributions = point.map(|point| {
            let parts = izip!(&measure.parts, query, point);
            by_name(
                ranking,
                parts.map(|(part, term, vector)| part.weight * part.metric.distance(&term.vector, &vector)),
            )
        });
        Some(PageHit { record, distance: hit.distance, is_duplicate: false, contributions })
    });
    Ok(shown.collect())
}

fn by_name(ranking: &Ranking, values: impl Iterator<Item = f32>) -> Vec<(Name, f32)> {
    let columns = ranking.catalog.fit().columns();
    ranking.measure.columns.iter().map(|&column| columns[column].descriptor.name.clone()).zip(values).collect()
}
