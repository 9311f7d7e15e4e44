//! Reads originals, and remembers those that could not be read, so that uploading or finding one again mends it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::memory::{Budget, Loan};
use crate::plain_file;
use crate::record::{ContentHash, Original, WatchedFile};
use crate::store::schema::watched;
use crate::store::{Result, Storage, StoreError};
use crate::turn;

/// Reading and decoding a larger file is slow work.
const QUICK_BYTES: u64 = 16 << 20;

pub struct Originals {
    storage: Storage,
    budget: Budget,
    damaged: Mutex<HashSet<ContentHash>>,
    failed_reads: AtomicU64,
}

impl Originals {
    pub fn new(storage: Storage, budget: Budget) -> Self {
        Self { storage, budget, damaged: Mutex::default(), failed_reads: AtomicU64::new(0) }
    }

    /// The memory to hold it in.
    pub fn room_for(&self, original: &Original) -> Result<Loan> {
        if original.bytes > QUICK_BYTES {
            turn::step_aside()?;
        }
        Ok(self.budget.borrow_or_overdraw(original.bytes)?)
    }

    /// `None` if it is missing, changed or unreadable. An error means that the place itself is away.
    pub fn read(&self, original: &Original) -> Result<Option<Bytes>> {
        match &original.file {
            Some(file) => self.checked(&original.hash, self.read_in_place(original, file)),
            None => self.read_copy(&original.hash),
        }
    }

    fn read_copy(&self, hash: &ContentHash) -> Result<Option<Bytes>> {
        self.checked(hash, self.storage.blobs.original(hash))
    }

    fn read_in_place(&self, original: &Original, file: &WatchedFile) -> Result<Option<Bytes>> {
        let folder: OsString = watched::folder().read(&*self.storage.entries)?.unwrap_or_default();
        let read = || -> io::Result<Bytes> {
            let mut bytes = Vec::with_capacity(original.bytes as usize);
            plain_file::open(&Path::new(&folder).join(&*file.path))?.take(original.bytes).read_to_end(&mut bytes)?;
            Ok(bytes.into())
        };
        match read() {
            Err(_) if is_away(Path::new(&folder)) => {
                Err(StoreError::Unavailable { service: "the watched folder", cause: "it is missing or empty".into() })
            }
            read => Ok(Some(read?)),
        }
    }

    fn checked(&self, hash: &ContentHash, read: Result<Option<Bytes>>) -> Result<Option<Bytes>> {
        let bytes = match read {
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
        Ok(if is_suspect { self.read_copy(hash)?.is_none() } else { !self.storage.blobs.has_original(hash)? })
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

/// As a folder is whose disk is unplugged: missing, or an empty mount point.
pub fn is_away(folder: &Path) -> bool {
    let is_hidden = |entry: std::fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    folder.read_dir().into_iter().flatten().flatten().all(is_hidden)
}
