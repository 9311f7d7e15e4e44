//! A library in one folder: sled for look-ups, a journal as the second copy, and a file per original.
//!
//! A write is committed once it is in the journal. sled remembers how far into the journal it has come and catches up
//! from there, which covers a crash, a full disk and a lost sled folder alike.

mod files;
mod folder;
mod journal;
mod migrate;
mod restore;
mod tree;
mod verify;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

pub use files::Files;
pub use folder::holds_library;
pub use restore::restore;
pub use verify::{Report, verify};

use self::folder::Folder;
use self::journal::Journal;
use self::tree::Tree;
use super::{Change, Image, Records, Result, Setting, Storage, StoreError, Transaction};
use crate::record::ContentHash;

/// The journal is rewritten once it has this many entries more than twice what it needs.
const JOURNAL_SLACK: u64 = 10_000;
/// A rewrite holds up all writes, so one that failed is not tried again at once.
const REWRITE_PAUSE: Duration = Duration::from_secs(600);

/// Opens the library in `path`, or starts one.
pub fn open(path: &Path) -> Result<Storage> {
    let folder = Folder::open_or_create(path)?;
    let blobs = Arc::new(Files::open(path)?);
    Ok(Storage { records: Arc::new(LocalRecords::open(folder)?), blobs })
}

struct LocalRecords {
    journal: Mutex<Journal>,
    /// `None` after a failed write, since sled then refuses all others until it is opened again.
    tree: Mutex<Option<Arc<Tree>>>,
    /// Holds the earliest time for a rewrite of the journal.
    write_lock: Mutex<Instant>,
    folder: Folder,
}

impl LocalRecords {
    fn open(folder: Folder) -> Result<Self> {
        let journal = Mutex::new(Journal::open(&folder.journal())?);
        let records = Self { journal, tree: Mutex::new(None), write_lock: Mutex::new(Instant::now()), folder };
        let tree = records.tree()?;
        verify::compare(&records.journal.lock(), &tree)?;
        Ok(records)
    }

    /// sled, holding all that the journal holds.
    fn tree(&self) -> Result<Arc<Tree>> {
        let mut slot = self.tree.lock();
        if let Some(tree) = &*slot {
            return Ok(tree.clone());
        }
        files::need_room(self.folder.path(), 0)?;
        let tree = Tree::following(&self.folder.sled(), &mut self.journal.lock())?;
        Ok(slot.insert(Arc::new(tree)).clone())
    }

    /// A read can meet the failure of one of sled's own background writes, which lasts until sled is opened again.
    fn read<T>(&self, read: impl FnOnce(&Tree) -> Result<T>) -> Result<T> {
        let tree = self.tree()?;
        read(&tree).inspect_err(|error| {
            if !matches!(error, StoreError::Damaged { .. }) {
                self.close(&tree);
            }
        })
    }

    fn close(&self, failed: &Arc<Tree>) {
        self.tree.lock().take_if(|tree| Arc::ptr_eq(tree, failed));
    }

    /// From the journal itself, so that nothing that went wrong in sled can reach both copies.
    fn rewrite_journal(&self, tree: &Tree) -> Result<()> {
        let old = self.journal.lock().freeze()?;
        files::need_room(self.folder.path(), files::RESERVE + old.position().offset / 2)?;
        let rewritten = Journal::write(&self.folder.journal(), old.generation() + 1, |visit| old.latest(visit))?;
        let position = rewritten.position();
        *self.journal.lock() = rewritten;
        tree.start_journal(position)?;
        tree.sync()
    }
}

impl Records for LocalRecords {
    fn begin(&self) -> Result<Box<dyn Transaction + '_>> {
        Ok(Box::new(LocalTransaction { rewrite_after: self.write_lock.lock(), tree: self.tree()?, records: self }))
    }

    fn images(&self, ids: &[&str]) -> Result<Vec<Option<Image>>> {
        self.read(|tree| ids.iter().map(|id| tree.image(id)).collect())
    }

    fn deleted(&self, ids: &[&str]) -> Result<Vec<Option<ContentHash>>> {
        self.read(|tree| ids.iter().map(|id| tree.deleted(id)).collect())
    }

    fn setting(&self, setting: Setting) -> Result<Option<Vec<u8>>> {
        self.read(|tree| tree.setting(setting))
    }

    fn page(&self, after: &str, limit: usize) -> Result<Vec<Image>> {
        self.read(|tree| tree.page(after, limit))
    }

    fn dump(&self, visit: &mut dyn FnMut(Change) -> Result<()>) -> Result<()> {
        // The journal only grows, so its present length is a moment in time, and writers need not wait.
        let frozen = {
            let _no_rewrite = self.write_lock.lock();
            self.journal.lock().freeze()?
        };
        frozen.latest(visit)
    }
}

struct LocalTransaction<'a> {
    records: &'a LocalRecords,
    tree: Arc<Tree>,
    rewrite_after: MutexGuard<'a, Instant>,
}

impl Transaction for LocalTransaction<'_> {
    fn commit(mut self: Box<Self>, changes: &[Change]) -> Result<()> {
        let (records, tree) = (self.records, self.tree.clone());
        // Deletions may use the reserve, as they make room. sled writes each entry several times over.
        let only_deletes = changes.iter().all(|change| matches!(change, Change::Delete { .. }));
        let reserve = if only_deletes { files::RESERVE / 4 } else { files::RESERVE };
        files::need_room(records.folder.path(), reserve + changes.len() as u64 * 16_384)?;
        let position = records.journal.lock().append(changes)?;
        if let Err(error) = tree.apply(changes, position).and_then(|()| tree.sync()) {
            tracing::warn!(%error, "sled failed; it will catch up from the journal");
            records.close(&tree);
        } else if tree.journal_entries() > 2 * tree.entries() + JOURNAL_SLACK
            && Instant::now() >= *self.rewrite_after
            && let Err(error) = records.rewrite_journal(&tree)
        {
            tracing::warn!(%error, "the journal could not be compacted");
            *self.rewrite_after = Instant::now() + REWRITE_PAUSE;
        }
        Ok(())
    }
}
