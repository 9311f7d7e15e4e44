//! An open search, and the pages that are cut from it, with the images' present labels and metadata.

use std::borrow::Cow;
use std::ops::Range;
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

pub struct OpenSearch {
    pub spec: Spec,
    /// The first `served` of these have their place for good.
    ranked: Vec<Ranked>,
    pub served: usize,
    /// How many of those other servers can know of.
    pub shared: usize,
    /// Images that were deleted before their turn.
    gone: Vec<Box<str>>,
    hit_bytes: usize,
    /// Absent on another server, or once its catalog was let go. A new one then goes on after `ranked`.
    pub ranking: Option<Ranking>,
}

/// Hits that were served, for other servers to go on from. The part that starts a search also says what it asks for.
#[derive(Serialize, Deserialize)]
pub struct SearchPart<'a> {
    spec: Option<Cow<'a, Spec>>,
    pub start: usize,
    hits: Cow<'a, [Ranked]>,
}

impl SearchPart<'_> {
    pub fn end(&self) -> usize {
        self.start + self.hits.len()
    }

    /// Every image that it names.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.hits.iter().map(|hit| &*hit.id).chain(self.spec.iter().flat_map(|spec| spec.ids()))
    }
}

impl OpenSearch {
    pub fn new(spec: Spec) -> Self {
        Self { spec, ranked: Vec::new(), served: 0, shared: 0, gone: Vec::new(), hit_bytes: 0, ranking: None }
    }

    /// `None` if the first part is missing.
    pub fn from_parts(mut parts: Vec<SearchPart>) -> Option<Self> {
        let mut search = Self::new(parts.first_mut()?.spec.take()?.into_owned());
        search.take_in(parts);
        Some(search)
    }

    pub fn unshared_part(&self) -> SearchPart<'_> {
        SearchPart {
            spec: (self.shared == 0).then_some(Cow::Borrowed(&self.spec)),
            start: self.shared,
            hits: self.ranked[self.shared..self.served].into(),
        }
    }

    /// Follows what other servers have served. The parts come in the order of their starts.
    pub fn take_in(&mut self, parts: Vec<SearchPart>) {
        for part in parts {
            let Some(hits) = self.served.checked_sub(part.start).and_then(|known| part.hits.get(known..)) else {
                continue;
            };
            let expected = self.ranked[self.served..].iter().take(hits.len());
            if !expected.map(|hit| &hit.id).eq(hits.iter().map(|hit| &hit.id)) {
                self.ranked.truncate(self.served);
                self.extend(hits.to_vec());
                self.ranking = None;
            }
            if self.shared >= part.start {
                self.shared = part.end();
            }
            self.served = part.end();
        }
    }

    fn extend(&mut self, hits: Vec<Ranked>) {
        let hit_bytes = |hit: &Ranked| size_of::<Ranked>() + hit.id.len() + hit.group.as_ref().map_or(0, String::len);
        self.hit_bytes += hits.iter().map(hit_bytes).sum::<usize>();
        if self.ranked.is_empty() { self.ranked = hits } else { self.ranked.extend(hits) }
    }

    /// Page `number`, from 1, of a search that has its ranking. `now` is the library as it is.
    pub fn page(&mut self, id: SearchId, number: usize, now: &Arc<dyn Catalog>, started: Instant) -> Result<Page> {
        let start = (number - 1).saturating_mul(self.spec.limit);
        let end = start.saturating_add(self.spec.limit);
        self.rank_past(end, now)?;
        let Self { spec, ranked, served, ranking, .. } = self;
        let ranking = ranking.as_mut().ok_or(Error::ExpiredSearch)?;
        // An approximate index, or a ranking that moved to a newer catalog, can find what earlier pages missed.
        for index in (*served).max(1)..end.min(ranked.len()) {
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
        let mut checked = self.served;
        loop {
            let Self { spec, ranked, gone, ranking, .. } = self;
            let ranking = ranking.as_mut().ok_or(Error::ExpiredSearch)?;
            if Arc::ptr_eq(now, &ranking.catalog) {
                checked = ranked.len();
            }
            let Some(lacking) = end.checked_sub(checked) else { return Ok(()) };
            // Taking more after each deleted image keeps a mass deletion from costing a step for each.
            let count = lacking.saturating_add(1 + gone.len());
            if checked < ranked.len() {
                let places = checked..ranked.len().min(checked.saturating_add(count));
                checked = self.drop_departed(places, &**now)?;
                continue;
            }
            // Each search passes over all earlier hits, so it finds as many again, which keeps deep paging linear.
            let more = ranking.more(spec, ranked, gone, count.max(ranked.len()))?;
            if more.is_empty() {
                return Ok(());
            }
            self.extend(more);
        }
    }

    /// Returns where the hits that have been checked end now.
    fn drop_departed(&mut self, places: Range<usize>, now: &dyn Catalog) -> Result<usize> {
        let records = present(now, &self.spec, &self.ranked[places.clone()])?;
        let mut records = records.iter();
        let departed = self.ranked.extract_if(places.clone(), |_| records.next().is_some_and(Option::is_none));
        let gone_before = self.gone.len();
        self.gone.extend(departed.map(|hit| hit.id));
        let departed = self.gone.len() - gone_before;
        if departed > 0
            && self.spec.group_by.is_some()
            && let Some(ranking) = &mut self.ranking
        {
            self.ranked.truncate(self.served);
            ranking.rewind();
            return Ok(self.served);
        }
        Ok(places.end - departed)
    }

    /// Lets go of its catalog, if that is one from before the library had replaced this many bytes.
    pub fn release_catalog_before(&mut self, retired_bytes: u64) {
        if self.ranking.take_if(|ranking| ranking.catalog.summary().retired_bytes < retired_bytes).is_some() {
            self.ranked.truncate(self.served);
        }
    }

    /// Roughly the memory that it holds beside its catalog.
    pub(super) fn bytes(&self) -> usize {
        self.spec.bytes() + self.hit_bytes + 64 * self.gone.len() + self.ranking.as_ref().map_or(0, Ranking::bytes)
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
