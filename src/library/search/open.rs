//! The open searches, bounded in memory and age. Those with judgements have a budget of their own, so that plain
//! traffic cannot evict a curator's work.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::ranking::{Ranked, Ranking};
use super::spec::Spec;
use crate::library::{Error, Library, Result};
use crate::store::StoreError;

const POOL_BYTES: usize = 128 << 20;
const PLAIN_AGE: Duration = Duration::from_secs(30 * 60);
const JUDGED_AGE: Duration = Duration::from_secs(24 * 60 * 60);
/// Searches may keep replaced versions of the table alive up to this much beyond the size of the present one.
const RETIRED_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SearchId(u128);

impl SearchId {
    pub(super) fn random() -> Self {
        Self(fastrand::u128(..))
    }
}

impl fmt::Display for SearchId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

impl FromStr for SearchId {
    type Err = Error;

    /// Nothing tells an id that never was from one that has been forgotten.
    fn from_str(text: &str) -> Result<Self> {
        u128::from_str_radix(text, 16).map(Self).map_err(|_| Error::ExpiredSearch)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Search {
    pub spec: Spec,
    /// The first `served` of these have their place for good.
    pub ranked: Vec<Ranked>,
    pub served: usize,
    /// Images that were deleted before their turn.
    pub gone: Vec<Box<str>>,
    /// Absent on another server, or once its catalog was let go. A new one then goes on after `ranked`.
    #[serde(skip)]
    pub ranking: Option<Ranking>,
}

type Shared = Arc<Mutex<Search>>;

impl Search {
    pub fn shared(spec: Spec) -> Shared {
        Arc::new(Mutex::new(Self { spec, ranked: Vec::new(), served: 0, gone: Vec::new(), ranking: None }))
    }

    fn bytes(&self) -> usize {
        let hits = self
            .ranked
            .iter()
            .map(|hit| size_of::<Ranked>() + hit.id.len() + hit.group.as_ref().map_or(0, String::len));
        self.spec.bytes() + hits.sum::<usize>() + 64 * self.gone.len() + self.ranking.as_ref().map_or(0, Ranking::bytes)
    }
}

struct Entry {
    search: Shared,
    bytes: usize,
    used: Instant,
    /// The `retired_bytes` of the catalog that it holds, if any.
    retired_bytes: Option<u64>,
}

struct Pool {
    entries: LruCache<SearchId, Entry>,
    bytes: usize,
    max_age: Duration,
}

impl Pool {
    fn new(max_age: Duration) -> Mutex<Self> {
        Mutex::new(Self { entries: LruCache::unbounded(), bytes: 0, max_age })
    }

    fn get(&mut self, id: SearchId) -> Option<Shared> {
        let entry = self.entries.get_mut(&id)?;
        entry.used = Instant::now();
        Some(entry.search.clone())
    }

    /// Returns what no longer fits, to be dropped outside the lock. The newest search always stays.
    fn put(&mut self, id: SearchId, entry: Entry) -> Vec<Entry> {
        self.bytes += entry.bytes;
        self.bytes -= self.entries.put(id, entry).map_or(0, |replaced| replaced.bytes);
        self.evict()
    }

    fn evict(&mut self) -> Vec<Entry> {
        let mut evicted = Vec::new();
        while let Some((_, oldest)) = self.entries.peek_lru()
            && (oldest.used.elapsed() > self.max_age || (self.bytes > POOL_BYTES && self.entries.len() > 1))
        {
            self.bytes -= oldest.bytes;
            evicted.extend(self.entries.pop_lru().map(|(_, entry)| entry));
        }
        evicted
    }
}

pub struct OpenSearches {
    plain: Mutex<Pool>,
    judged: Mutex<Pool>,
}

impl Default for OpenSearches {
    fn default() -> Self {
        Self { plain: Pool::new(PLAIN_AGE), judged: Pool::new(JUDGED_AGE) }
    }
}

impl Library {
    /// A search that is ready to give page `number`: another server may have taken it further.
    pub(super) fn open_search(&self, id: SearchId, number: usize) -> Result<Shared> {
        let held = [&self.searches.plain, &self.searches.judged].into_iter().find_map(|pool| pool.lock().get(id));
        let served = held.as_ref().map(|search| search.lock()).map(|search| (search.served, search.spec.limit));
        if served.is_none_or(|(served, limit)| served < number.saturating_mul(limit))
            && let Some(shared) = self.storage.records.shared_searches()
            && let Some(state) =
                shared.load(id.0).or_else(|error| if held.is_some() { Ok(None) } else { Err(error) })?
        {
            let search: Search = serde_json::from_slice(&state).map_err(|_| Error::ExpiredSearch)?;
            if served.is_none_or(|(served, _)| search.served > served) {
                return Ok(Arc::new(Mutex::new(search)));
            }
        }
        held.ok_or(Error::ExpiredSearch)
    }

    pub(super) fn keep_search(&self, id: SearchId, search: &Shared, locked: MutexGuard<Search>) -> Result<()> {
        let (pool, age) = match locked.spec.judgements.is_empty() {
            true => (&self.searches.plain, PLAIN_AGE),
            false => (&self.searches.judged, JUDGED_AGE),
        };
        if let Some(shared) = self.storage.records.shared_searches() {
            let state = serde_json::to_vec(&*locked).map_err(|error| StoreError::Io { cause: error.to_string() })?;
            // Queries go on while the database is away; only this server can then continue them.
            if let Err(error) = shared.save(id.0, locked.served, &state, age) {
                tracing::debug!(%error, "a search could not be shared");
            }
        }
        let summary = locked.ranking.as_ref().map(|ranking| ranking.catalog.summary()).transpose()?;
        let retired_bytes = summary.map(|summary| summary.retired_bytes);
        let entry = Entry { search: search.clone(), bytes: locked.bytes(), used: Instant::now(), retired_bytes };
        drop(locked);
        let _evicted = pool.lock().put(id, entry);
        Ok(())
    }

    /// Forgets old searches, and makes the others let go of catalogs that hold too much replaced data.
    pub(in crate::library) fn tidy_searches(&self) {
        let Ok(now) = self.catalog().summary() else { return };
        let oldest_kept = now.retired_bytes.saturating_sub(now.bytes + RETIRED_BYTES);
        for pool in [&self.searches.plain, &self.searches.judged] {
            let _evicted = pool.lock().evict();
            let outdated: Vec<Shared> = (pool.lock().entries.iter_mut())
                .take_while(|_| oldest_kept > 0)
                .filter_map(|(_, entry)| {
                    entry.retired_bytes.take_if(|retired| *retired < oldest_kept).map(|_| entry.search.clone())
                })
                .collect();
            for search in outdated {
                let mut search = search.lock();
                let served = search.served;
                search.ranked.truncate(served);
                search.ranking = None;
            }
        }
    }
}
