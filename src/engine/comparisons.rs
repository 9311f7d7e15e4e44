//! What the process remembers from comparing pictures. It is all known by their hashes, so no library changes it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use moka::sync::Cache;

use crate::copies::{Comparison, Sketch};
use crate::record::ContentHash;
use crate::store::schema::Digest;

const PAIRS: u64 = 50_000;
const SKETCHES: u64 = 8_000;
const SUBJECT_BYTES: u64 = 64 << 20;
const SUBJECT_AGE: Duration = Duration::from_secs(30 * 60);

pub struct Comparisons {
    pub pairs: Cache<Digest, Comparison>,
    pub sketches: Cache<ContentHash, Arc<Sketch>>,
    /// The files of the searches by picture that may have duplicates on later pages.
    pub subjects: Cache<ContentHash, Bytes>,
}

impl Default for Comparisons {
    fn default() -> Self {
        let subjects = Cache::builder().max_capacity(SUBJECT_BYTES).time_to_idle(SUBJECT_AGE);
        Self {
            pairs: Cache::new(PAIRS),
            sketches: Cache::new(SKETCHES),
            subjects: subjects.weigher(|_, file: &Bytes| file.len().try_into().unwrap_or(u32::MAX)).build(),
        }
    }
}
