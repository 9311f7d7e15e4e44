//! The open searches of all libraries, bounded in memory and age. Those with judgements have a budget of their own, so
//! that plain traffic cannot evict a curator's work, and so have very large ones, which would evict all others, and those
//! of quiet libraries.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use parking_lot::Mutex;

use super::OpenSearch;
use crate::error::{Error, Result};

/// What the cache itself keeps about an entry.
const ENTRY_BYTES: usize = 512;
const PLAIN_AGE: Duration = Duration::from_mins(30);
const JUDGED_AGE: Duration = Duration::from_hours(24);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SearchId(pub u128);

impl SearchId {
    pub fn random() -> Self {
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

pub type SharedSearch = Arc<Mutex<OpenSearch>>;

#[derive(Clone)]
struct Cached {
    search: SharedSearch,
    bytes: u32,
}

/// A search's key includes its library's number, so that it is never found through another.
type Searches = Cache<(u64, SearchId), Cached, hashbrown::DefaultHashBuilder>;

/// How much one library has lately added, which tells a quiet one from a busy one.
#[derive(Default)]
pub struct SearchRate(Mutex<Option<(Instant, usize)>>);

impl SearchRate {
    fn add(&self, bytes: usize) -> usize {
        let mut period = self.0.lock();
        period.take_if(|(start, _)| start.elapsed() > PLAIN_AGE);
        let (_, total) = period.get_or_insert_with(|| (Instant::now(), 0));
        *total += bytes;
        *total
    }
}

pub struct SearchCache {
    plain: Searches,
    judged: Searches,
    large: Searches,
    /// These two have half.
    quiet_plain: Searches,
    quiet_judged: Searches,
    /// Of each.
    budget: usize,
}

impl SearchCache {
    pub fn new(budget: u64) -> Self {
        let cache = |age, budget| {
            Cache::builder()
                .max_capacity(budget)
                .weigher(|_, cached: &Cached| cached.bytes)
                .eviction_policy(EvictionPolicy::lru())
                .time_to_idle(age)
                .build_with_hasher(hashbrown::DefaultHashBuilder::default())
        };
        Self {
            plain: cache(PLAIN_AGE, budget),
            judged: cache(JUDGED_AGE, budget),
            large: cache(JUDGED_AGE, budget),
            quiet_plain: cache(PLAIN_AGE, budget / 2),
            quiet_judged: cache(JUDGED_AGE, budget / 2),
            budget: budget as usize,
        }
    }

    fn all(&self) -> [&Searches; 5] {
        [&self.plain, &self.judged, &self.large, &self.quiet_plain, &self.quiet_judged]
    }

    pub fn lifetime(search: &OpenSearch) -> Duration {
        if search.spec.judgements.is_empty() { PLAIN_AGE } else { JUDGED_AGE }
    }

    pub fn get(&self, library: u64, id: SearchId) -> Option<SharedSearch> {
        self.all().into_iter().find_map(|cache| Some(cache.get(&(library, id))?.search))
    }

    pub fn keep(&self, library: u64, rate: &SearchRate, id: SearchId, search: SharedSearch) {
        let locked = search.lock();
        let is_plain = locked.spec.judgements.is_empty();
        // One that is larger than the whole budget must still be kept while it is the newest.
        let bytes = (ENTRY_BYTES + locked.bytes()).min(self.budget);
        drop(locked);
        let cache = match (is_plain, rate.add(bytes) <= self.budget / 32) {
            (true, false) => &self.plain,
            (false, false) => &self.judged,
            (true, true) => &self.quiet_plain,
            (false, true) => &self.quiet_judged,
        };
        let cached = Cached { search, bytes: bytes as u32 };
        if bytes <= self.budget / 8 {
            return cache.insert((library, id), cached);
        }
        self.all().into_iter().for_each(|cache| cache.invalidate(&(library, id)));
        self.large.insert((library, id), cached);
        self.large.run_pending_tasks();
    }

    /// Frees those that have expired, which otherwise happens only as others are used.
    pub fn expire(&self) {
        self.all().into_iter().for_each(Cache::run_pending_tasks);
    }

    pub fn forget_library(&self, library: u64) {
        for cache in self.all() {
            cache.iter().filter(|(key, _)| key.0 == library).for_each(|(key, _)| cache.invalidate(&*key));
        }
    }

    pub fn of_library(&self, library: u64) -> impl Iterator<Item = SharedSearch> {
        let all = self.all().into_iter().flatten();
        all.filter(move |(key, _)| key.0 == library).map(|(_, cached)| cached.search)
    }
}
