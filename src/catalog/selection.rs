//! Picks a request's hits from scored images: the nearest, less the excluded, one for each group.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Grouping, NearestRequest, Scored};
use crate::index::{Hit, Nearest};
use crate::record::{Image, Marks, Metadata, Record};
use crate::turn::{self, Interrupted};

/// A record's parts, borrowed, so that a search touches reference counts only for its hits.
///
/// Candidates are ordered by id, which settles ties the same way on every server and after every restart.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub image: &'a Arc<Image>,
    pub marks: &'a Marks,
    pub metadata: &'a Metadata,
}

impl Candidate<'_> {
    pub fn to_record(self) -> Record {
        Record { image: self.image.clone(), marks: self.marks.clone(), metadata: self.metadata.clone() }
    }
}

impl<'a> From<&'a Record> for Candidate<'a> {
    fn from(Record { image, marks, metadata }: &'a Record) -> Self {
        Self { image, marks, metadata }
    }
}

impl Ord for Candidate<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.image.id.cmp(&other.image.id)
    }
}

impl PartialOrd for Candidate<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.image.id == other.image.id
    }
}

impl Eq for Candidate<'_> {}

pub struct Selection<'a> {
    request: &'a NearestRequest<'a>,
    plain: Nearest<Candidate<'a>>,
    /// With `group_by`, a better hit can displace one from the middle, which a heap cannot do.
    grouped: BTreeMap<Hit<Candidate<'a>>, Option<String>>,
    leaders: HashMap<String, Hit<Candidate<'a>>>,
}

impl<'a> Selection<'a> {
    pub fn new(request: &'a NearestRequest<'a>) -> Self {
        let plain = Nearest::new(request.count, request.max_distance);
        Self { request, plain, grouped: BTreeMap::new(), leaders: HashMap::new() }
    }

    pub fn limit(&self) -> f32 {
        match self.grouped.last_key_value() {
            Some((worst, _)) if self.grouped.len() == self.request.count => worst.distance,
            _ => self.plain.limit(),
        }
    }

    pub fn lacking(&self) -> usize {
        self.plain.lacking() - self.grouped.len()
    }

    /// Takes a candidate whose distance is within [`Self::limit`].
    pub fn offer(&mut self, candidate: Candidate<'a>, distance: f32) {
        if self.request.excluded.contains(&*candidate.image.id) {
            return;
        }
        let hit = Hit { distance, key: candidate };
        let Some(Grouping { key, taken }) = self.request.group_by else { return self.plain.push(hit) };
        // A key with few values makes a search read the metadata of every row.
        if turn::check().is_err() {
            return;
        }
        let group = candidate.metadata.group(key);
        if let Some(group) = &group {
            if taken.contains(group.as_str()) || self.leaders.get(group).is_some_and(|leader| *leader < hit) {
                return;
            }
            if let Some(beaten) = self.leaders.insert(group.clone(), hit) {
                self.grouped.remove(&beaten);
            }
        }
        self.grouped.insert(hit, group);
        if self.grouped.len() > self.request.count
            && let Some((_, Some(dropped))) = self.grouped.pop_last()
        {
            self.leaders.remove(&dropped);
        }
    }

    pub fn finish(self) -> Result<Vec<Scored>, Interrupted> {
        turn::check()?;
        let hits = self.plain.into_sorted().into_iter().chain(self.grouped.into_keys());
        Ok(hits.map(|hit| Scored { distance: hit.distance, record: hit.key.to_record() }).collect())
    }
}
