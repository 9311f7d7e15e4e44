//! What predictions keep between requests, since they take long to work out.

use std::sync::{Arc, Weak};
use std::time::Duration;

use moka::sync::Cache;

use crate::catalog::Catalog;
use crate::labelling::{Pool, Prediction};
use crate::record::Label;

/// One pool, or the predictions for half a million images, must fit on any server.
const LEAST_BYTES: u64 = 24 << 20;
const AGE: Duration = Duration::from_mins(30);

/// A library's number, and a digest of what was asked.
pub type StudyKey = (u64, blake3::Hash);

/// A whole queue, as one catalog gives it.
pub struct Ranked {
    pub catalog: Weak<dyn Catalog>,
    pub predictions: Vec<Prediction>,
    pub classes: Vec<Label>,
    pub examples: usize,
    pub open: usize,
}

pub struct Studies {
    pub pools: Cache<StudyKey, Arc<Pool>>,
    pub queues: Cache<StudyKey, Arc<Ranked>>,
}

impl Studies {
    pub fn new(bytes: u64) -> Self {
        let bytes = (bytes / 2).max(LEAST_BYTES);
        Self {
            pools: cache(bytes, |pool: &Pool| pool.bytes()),
            queues: cache(bytes, |ranked: &Ranked| size_of_val(&ranked.predictions[..])),
        }
    }
}

fn cache<T: Send + Sync + 'static>(capacity: u64, bytes: fn(&T) -> usize) -> Cache<StudyKey, Arc<T>> {
    let weigh = move |_: &StudyKey, value: &Arc<T>| (1024 + bytes(value)).try_into().unwrap_or(u32::MAX);
    let latest_stay = moka::policy::EvictionPolicy::lru();
    Cache::builder().max_capacity(capacity).eviction_policy(latest_stay).time_to_idle(AGE).weigher(weigh).build()
}
