//! Picks a request's hits from scored records: the nearest, less the excluded, one for each group.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::sync::Arc;

use super::Request;
use crate::index::{Hit, Nearest};
use crate::record::Record;

/// Orders records by id, which settles ties the same way on every server and after every restart.
#[derive(Clone, Copy, Debug)]
pub struct ById<R>(pub R);

impl<R: Deref<Target = Record>> Ord for ById<R> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.id.cmp(&other.0.id)
    }
}

impl<R: Deref<Target = Record>> PartialOrd for ById<R> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<R: Deref<Target = Record>> PartialEq for ById<R> {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl<R: Deref<Target = Record>> Eq for ById<R> {}

/// A borrowed record that can be shared at the end, so that a search does not touch reference counts.
#[derive(Clone, Copy)]
struct Borrowed<'a>(&'a Arc<Record>);

impl Deref for Borrowed<'_> {
    type Target = Record;
    fn deref(&self) -> &Record {
        self.0
    }
}

type Candidate<'a> = Hit<ById<Borrowed<'a>>>;

pub(super) struct Selection<'a> {
    request: &'a Request<'a>,
    plain: Nearest<ById<Borrowed<'a>>>,
    /// With `group_by`, a better hit can displace one from the middle, which a heap cannot do.
    grouped: BTreeMap<Candidate<'a>, Option<String>>,
    leaders: HashMap<String, Candidate<'a>>,
}

impl<'a> Selection<'a> {
    pub fn new(request: &'a Request<'a>) -> Self {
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

    /// Takes a record whose distance is within [`Self::limit`].
    pub fn offer(&mut self, record: &'a Arc<Record>, distance: f32) {
        if self.request.excluded.contains(&*record.id) {
            return;
        }
        let hit = Hit { distance, key: ById(Borrowed(record)) };
        let Some((key, taken)) = self.request.group_by else { return self.plain.push(hit) };
        let group = record.metadata.group(key);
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

    pub fn finish(self) -> Vec<Hit<ById<Arc<Record>>>> {
        let hits = self.plain.into_sorted().into_iter().chain(self.grouped.into_keys());
        hits.map(|hit| Hit { distance: hit.distance, key: ById(hit.key.0.0.clone()) }).collect()
    }
}
