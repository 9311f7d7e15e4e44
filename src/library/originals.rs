//! Reads originals, and remembers those that could not be read, so that uploading one again mends it.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::memory::{Budget, Loan};
use crate::record::{ContentHash, Original};
use crate::store::{Blobs, Result, StoreError};
use crate::turn;

/// Reading and decoding a larger file is slow work.
const QUICK_BYTES: u64 = 16 << 20;

pub struct Originals {
    blobs: Arc<dyn Blobs>,
    budget: Budget,
    damaged: Mutex<HashSet<ContentHash>>,
    failed_reads: AtomicU64,
}

impl Originals {
    pub fn new(blobs: Arc<dyn Blobs>, budget: Budget) -> Self {
        Self { blobs, budget, damaged: Mutex::default(), failed_reads: AtomicU64::new(0) }
    }

    /// The memory to hold it in.
    pub fn room_for(&self, original: &Original) -> Result<Loan> {
        if original.bytes > QUICK_BYTES {
            turn::step_aside()?;
        }
        Ok(self.budget.borrow_or_overdraw(original.bytes)?)
    }

    /// `None` if it is missing, changed or unreadable. An error means that the place itself is away.
    pub fn read(&self, hash: &ContentHash) -> Result<Option<Bytes>> {
        let bytes = match self.blobs.original(hash) {
            Ok(bytes) => bytes.filter(|bytes| blake3::hash(bytes) == *hash),
            Err(error @ StoreError::Io { .. }) => {
                tracing::warn!(%error, %hash, "an original could not be read");
                self.failed_reads.fetch_add(1, SeqCst);
                None
            }
            Err(error) => return Err(error),
        };
        let mut damaged = self.damaged.lock();
        if bytes.is_some() {
            damaged.remove(hash);
        } else {
            damaged.insert(*hash);
        }
        Ok(bytes)
    }

    /// Reads the file only if it is under suspicion.
    pub fn needs_mending(&self, hash: &ContentHash) -> Result<bool> {
        let is_suspect = self.damaged.lock().contains(hash);
        Ok(if is_suspect { self.read(hash)?.is_none() } else { !self.blobs.has_original(hash)? })
    }

    /// How often a file was there but could not be read, which may pass.
    pub fn failed_reads(&self) -> u64 {
        self.failed_reads.load(SeqCst)
    }

    pub fn is_damaged(&self, hash: &ContentHash) -> bool {
        self.damaged.lock().contains(hash)
    }

    pub fn note_stored(&self, hash: &ContentHash) {
        self.damaged.lock().remove(hash);
    }
}
