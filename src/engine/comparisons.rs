//! What the process remembers from comparing pictures. It is all known by their hashes, so no library changes it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use moka::sync::Cache;

use crate::copies::{Comparison, Sketch};
use crate::record::ContentHash;
use crate::store::schema::Digest;

const PAIR_BYTES: u64 = 256;
const SKETCH_BYTES: u64 = 4400;
const SUBJECT_AGE: Duration = Duration::from_mins(30);

pub struct Comparisons {
    pub pairs: Cache<Digest, Comparison>,
    pub sketches: Cache<ContentHash, Arc<Sketch>>,
    /// The files of the searches by picture that may have duplicates on later pages.
    pub subjects: Cache<ContentHash, Bytes>,
}

impl Comparisons {
    pub fn new(bytes: u64) -> Self {
        let subjects = Cache::builder().max_capacity(bytes / 2).time_to_idle(SUBJECT_AGE);
        Self {
            pairs: Cache::new(bytes / 8 / PAIR_BYTES),
            sketches: Cache::new(bytes / 8 * 3 / SKETCH_BYTES),
            subjects: subjects.weigher(|_, file: &Bytes| file.len().try_into().unwrap_or(u32::MAX)).build(),
        }
    }

    /// Keeps a copy, since the request's own bytes count against the memory for bodies.
    pub fn keep_subject(&self, hash: ContentHash, file: &[u8]) {
        if self.subjects.policy().max_capacity().is_some_and(|capacity| file.len() as u64 <= capacity) {
            self.subjects.get_with(hash, || Bytes::copy_from_slice(file));
        }
    }
}
