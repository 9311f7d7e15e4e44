//! The journal and sled, kept in step.

mod checking;
mod tables;

use std::fs;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard, RwLock};

use super::aside;
use super::files::{self, remove_if_present, sync_parent};
use super::folder::Folder;
use super::frames::{Frames, refuse_gaps};
use super::journal::{self, Journal};
use super::opening::{self, Opened};
use super::preview::Preview;
use super::site::{Awake, Nap};
use super::tree::Tree;
use crate::store::{
    Change, Entries, Key, KeyRange, Part, Reader, Result, StoreError, TableFiles, Transaction, Visitor,
};

/// The journal is rewritten once it is this much longer than twice what it needs.
const JOURNAL_SLACK: u64 = 256 << 10;
/// A rewrite holds up all writes, so one that failed is not tried again at once.
const REWRITE_PAUSE: Duration = Duration::from_mins(10);
const LARGEST_NAPPING: u64 = 16 << 20;

/// Its locks are waited for in the order of its fields.
pub struct LocalEntries {
    /// What came of comparing the journal and sled.
    checked: OnceLock<Result<()>>,
    /// Held through a rewrite of the journal. It holds the earliest time for the next one.
    rewriting: Mutex<Instant>,
    /// The write lock. It holds the size of the keys and values that are in force.
    live_bytes: Mutex<u64>,
    /// `None` after a failed write, since sled then refuses all others until it is opened again, and during a nap.
    tree: RwLock<Option<Tree>>,
    journal: Mutex<Journal>,
    /// Stands in for a sled that has never been open, until the first nap.
    preview: Mutex<Option<Arc<Preview>>>,
    began_without_sled: bool,
    folder: Folder,
    /// For one of many collections: those among which it counts while its sled is open.
    awake: Option<(Arc<Awake>, Weak<Self>)>,
}

impl LocalEntries {
    pub fn open(folder: Folder) -> Result<Self> {
        let Opened { tree, journal, live_bytes } = opening::open(&folder)?;
        Ok(Self::new(folder, journal, Some(tree), live_bytes))
    }

    /// For one of many. A small one leaves sled closed until it is checked.
    pub fn open_among(folder: Folder, awake: Arc<Awake>) -> Result<Arc<Self>> {
        let entries = match Preview::of(&folder) {
            Some((preview, end)) => {
                let journal = Journal::read_only(&folder.journal(), end)?;
                Self { preview: Mutex::new(Some(Arc::new(preview))), ..Self::new(folder, journal, None, None) }
            }
            None => Self::open(folder)?,
        };
        let entries = Arc::new_cyclic(|own| Self { awake: Some((awake, own.clone())), ..entries });
        entries.note_awake();
        Ok(entries)
    }

    fn new(folder: Folder, journal: Journal, tree: Option<Tree>, live_bytes: Option<u64>) -> Self {
        Self {
            checked: live_bytes.map_or_else(OnceLock::new, |_| Ok(()).into()),
            rewriting: Mutex::new(Instant::now()),
            live_bytes: Mutex::new(live_bytes.unwrap_or(journal.end().offset)),
            began_without_sled: tree.is_none(),
            tree: RwLock::new(tree),
            journal: Mutex::new(journal),
            preview: Mutex::default(),
            folder,
            awake: None,
        }
    }

    fn read<T>(&self, work: impl FnOnce(&dyn Reader) -> Result<T>) -> Result<T> {
        match self.preview()? {
            Some(preview) => work(&*preview),
            None => self.with_tree(|tree| work(tree)),
        }
    }

    fn note_awake(&self) {
        if let Some((awake, own)) = &self.awake {
            awake.add(own.clone());
        }
    }

    /// Closes sled until it is next needed, unless that would take long to open.
    pub fn nap(&self) -> Nap {
        *self.preview.lock() = None;
        let Some((_rewriting, live_bytes)) = self.rewriting.try_lock().zip(self.live_bytes.try_lock()) else {
            return Nap::Busy;
        };
        if *live_bytes > LARGEST_NAPPING {
            return Nap::Needless;
        }
        match self.tree.try_write().map(|mut tree| tree.take()) {
            Some(Some(_)) => Nap::Taken,
            Some(None) => Nap::Needless,
            None => Nap::Busy,
        }
    }

    /// Any use can meet the failure of one of sled's own background writes, which lasts until sled is opened again.
    fn with_tree<T>(&self, work: impl FnOnce(&Tree) -> Result<T>) -> Result<T> {
        if let Some(Err(damage)) = self.checked.get() {
            return Err(damage.clone());
        }
        let result = loop {
            if let Some(tree) = &*self.tree.read() {
                break work(tree);
            }
            self.reopen()?;
        };
        if matches!(result, Err(StoreError::DiskFull | StoreError::Io { .. })) {
            *self.tree.write() = None;
        }
        result
    }

    fn reopen(&self) -> Result<()> {
        let mut slot = self.tree.write();
        if slot.is_some() {
            return Ok(());
        }
        files::need_room(self.folder.path(), 0)?;
        let journal = self.journal.lock();
        let header = journal.end().header;
        let mut tree = Tree::open(&self.folder.sled())?;
        if tree.position().header != header {
            // It failed during a rewrite, and the new journal cannot tell it what was removed.
            drop(tree);
            remove_if_present(&self.folder.sled())?;
            tree = Tree::open(&self.folder.sled())?;
        }
        tree.follow(header, &journal.freeze()?)?;
        *slot = Some(tree);
        drop(journal);
        self.note_awake();
        Ok(())
    }

    /// The journal as it is now. It only grows, so that is a moment in time, and writers need not wait.
    fn frozen(&self) -> Result<Frames> {
        self.journal.lock().freeze()
    }

    /// From the journal itself, so that nothing that went wrong in sled can reach both copies.
    fn draft_journal(&self, from: &Frames) -> Result<Journal> {
        files::need_room(self.folder.path(), files::RESERVE + from.end / 2)?;
        let header = self.journal.lock().end().header.next();
        Journal::draft(&self.folder.journal(), header, |visit| refuse_gaps(&journal::latest(from, visit)?))
    }

    /// The caller holds the write lock.
    fn shorten_journal(&self, live_bytes: u64) {
        // A compaction that is under way does it anyway.
        let Some(mut not_before) = self.rewriting.try_lock() else { return };
        if self.journal.lock().end().offset <= 2 * live_bytes + JOURNAL_SLACK || Instant::now() < *not_before {
            return;
        }
        let rewritten = self.frozen().and_then(|frozen| self.draft_journal(&frozen)).and_then(|draft| {
            self.with_tree(|tree| {
                let journal = draft.install(&self.folder.journal())?;
                let end = journal.end();
                *self.journal.lock() = journal;
                self.folder.remove_table()?;
                tree.apply(Vec::new(), end)?;
                tree.sync()
            })
        });
        if let Err(error) = rewritten {
            tracing::warn!(%error, "the journal could not be shortened");
            *not_before = Instant::now() + REWRITE_PAUSE;
        }
    }

    /// Builds both copies anew while writes go on, and holds them up only to change over.
    fn rebuild(&self) -> Result<()> {
        let frozen = self.frozen()?;
        let mut journal = self.draft_journal(&frozen)?;
        let header = journal.end().header;
        files::need_room(self.folder.path(), files::RESERVE + 2 * journal.end().offset)?;
        let tree = Tree::open(&self.folder.sled_draft())?;
        tree.follow(header, &journal.freeze()?)?;

        let no_writes = self.live_bytes.lock();
        journal.append_from(&self.frozen()?, frozen.end)?;
        tree.follow(header, &journal.freeze()?)?;
        drop(tree);
        let mut slot = self.tree.write();
        *slot = None;
        // A crash from here on leaves a sound journal and no sled, which a start builds again.
        fs::rename(self.folder.sled(), self.folder.sled_discarded())?;
        sync_parent(&self.folder.sled())?;
        *self.journal.lock() = journal.install(&self.folder.journal())?;
        fs::rename(self.folder.sled_draft(), self.folder.sled())?;
        self.folder.remove_table()?;
        drop((slot, no_writes));
        self.reopen()
    }
}

impl Reader for LocalEntries {
    fn get_bytes(&self, keys: &[&Key]) -> Result<Vec<Option<Vec<u8>>>> {
        self.read(|reader| reader.get_bytes(keys))
    }

    fn scan(&self, range: &KeyRange, limit: usize, visit: Visitor) -> Result<()> {
        self.read(|reader| reader.scan(range, limit, visit))
    }
}

impl Entries for LocalEntries {
    fn last_keys(&self, range: &KeyRange, limit: usize) -> Result<Vec<Key>> {
        match self.preview()? {
            Some(preview) => Ok(preview.last_keys(range, limit)),
            None => self.with_tree(|tree| tree.last_keys(range, limit)),
        }
    }

    fn begin(&self) -> Result<Box<dyn Transaction + '_>> {
        self.check()?;
        let live_bytes = self.live_bytes.lock();
        self.with_tree(|_| Ok(()))?;
        Ok(Box::new(LocalTransaction { entries: self, live_bytes }))
    }

    fn dump(&self, visit: Visitor) -> Result<()> {
        refuse_gaps(&journal::latest(&self.frozen()?, visit)?)
    }

    fn compact(&self, erasure: bool) -> Result<()> {
        self.check()?;
        let _rewriting = self.rewriting.lock();
        let rebuilt = self.rebuild();
        self.folder.remove_drafts()?;
        rebuilt?;
        if erasure {
            aside::erase(self.folder.path())?;
        }
        Ok(())
    }

    fn table_files(&self) -> Option<&dyn TableFiles> {
        Some(self)
    }
}

struct LocalTransaction<'a> {
    entries: &'a LocalEntries,
    live_bytes: MutexGuard<'a, u64>,
}

impl Transaction for LocalTransaction<'_> {
    fn commit(mut self: Box<Self>, changes: &[Change]) -> Result<()> {
        let entries = self.entries;
        files::need_room(entries.folder.path(), room_for(changes))?;
        let position = entries.journal.lock().append(changes)?;
        let applied = entries.with_tree(|tree| {
            let growth = tree.apply(
                changes.iter().map(|change| (change.key.bytes(), change.value.as_deref())).collect(),
                position,
            )?;
            tree.sync().map(|()| growth)
        });
        match applied {
            Ok(growth) => {
                *self.live_bytes = self.live_bytes.saturating_add_signed(growth);
                entries.shorten_journal(*self.live_bytes);
            }
            Err(error) => {
                tracing::warn!(%error, "sled failed; it will catch up from the journal");
                *entries.tree.write() = None;
            }
        }
        Ok(())
    }
}

fn room_for(changes: &[Change]) -> u64 {
    // What frees an original may use the reserve, as it makes room.
    let makes_room = changes.iter().any(|change| change.key.is(Part::Unused));
    let reserve = if makes_room { files::RESERVE / 4 } else { files::RESERVE };
    // sled writes each entry several times over.
    let written = |change: &Change| 4 * (64 + change.value.as_ref().map_or(0, Vec::len) as u64);
    reserve + changes.iter().map(written).sum::<u64>()
}
