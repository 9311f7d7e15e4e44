//! The journal and sled, kept in step.

use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};
use std::{fs, io};

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard, RwLock};

use super::aside;
use super::files::{self, remove_if_present, sync_parent};
use super::folder::Folder;
use super::frames::{Frames, refuse_gaps};
use super::journal::{self, Journal};
use super::opening::{self, Opened};
use super::site::Awake;
use super::table_file::{Bookmark, Draft, Saved};
use super::tree::Tree;
use crate::index::Shelf;
use crate::store::{
    Change, Entries, Key, KeyRange, Part, Reader, Result, StoreError, TableDraft, TableFiles, Transaction, Visitor,
};

/// The journal is rewritten once it is this much longer than twice what it needs.
const JOURNAL_SLACK: u64 = 256 << 10;
/// A rewrite holds up all writes, so one that failed is not tried again at once.
const REWRITE_PAUSE: Duration = Duration::from_secs(600);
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
    folder: Folder,
    /// For one of many collections: those among which it counts while its sled is open.
    awake: Option<(Arc<Awake>, Weak<Self>)>,
}

impl LocalEntries {
    pub fn open(folder: Folder) -> Result<Self> {
        files::need_room(folder.path(), 0)?;
        folder.remove_drafts()?;
        let Opened { tree, journal, live_bytes } = opening::open(&folder)?;
        Ok(Self {
            checked: live_bytes.map_or_else(OnceLock::new, |_| Ok(()).into()),
            rewriting: Mutex::new(Instant::now()),
            live_bytes: Mutex::new(live_bytes.unwrap_or(u64::MAX)),
            tree: RwLock::new(Some(tree)),
            journal: Mutex::new(journal),
            folder,
            awake: None,
        })
    }

    /// Nothing is written before this has passed.
    fn check(&self) -> Result<()> {
        let check = || {
            let _no_nap = self.rewriting.lock();
            *self.live_bytes.lock() = self.with_tree(|tree| opening::check(&self.folder, tree))?;
            Ok(())
        };
        let checked = self.checked.get_or_init(|| {
            // On a thread of its own, since a pool's would take up other work while it waits, which may come here too.
            let checked = std::thread::scope(|scope| scope.spawn(check).join());
            checked.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).inspect_err(|error| {
                tracing::error!(%error, "the library takes no more writes");
                // The next start then checks first, and mends what it can.
                let _ = self.folder.remove_table();
            })
        });
        checked.clone()
    }

    pub fn napping_among(self, awake: Arc<Awake>) -> Arc<Self> {
        let entries = Arc::new_cyclic(|own| Self { awake: Some((awake, own.clone())), ..self });
        entries.note_awake();
        entries
    }

    fn note_awake(&self) {
        if let Some((awake, own)) = &self.awake {
            awake.add(own.clone());
        }
    }

    /// Closes sled until it is next needed, unless that would take long to open. Returns false if it is in use.
    pub fn nap(&self) -> bool {
        let Some((_rewriting, live_bytes)) = self.rewriting.try_lock().zip(self.live_bytes.try_lock()) else {
            return false;
        };
        *live_bytes > LARGEST_NAPPING || self.tree.try_write().map(|mut tree| *tree = None).is_some()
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
        self.with_tree(|tree| tree.get_bytes(keys))
    }

    fn scan(&self, range: &KeyRange, limit: usize, visit: Visitor) -> Result<()> {
        self.with_tree(|tree| tree.scan(range, limit, visit))
    }
}

impl Entries for LocalEntries {
    fn last_keys(&self, range: &KeyRange, limit: usize) -> Result<Vec<Key>> {
        self.with_tree(|tree| tree.last_keys(range, limit))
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

impl TableFiles for LocalEntries {
    fn saved(&self, is_wanted: &dyn Fn(&Key) -> bool) -> Option<(Vec<Bytes>, Vec<Change>)> {
        let saved = Saved::open(self.folder.path())?;
        let offset = saved.bookmark().offset;
        let header = self.journal.lock().end().header;
        let frames = self.frozen().ok()?;
        // Taking in more would be no quicker than building it again.
        let is_recent = frames.end.checked_sub(offset)? <= (offset / 3).max(JOURNAL_SLACK);
        if !is_recent || Bookmark::at(header, offset, &frames).ok()? != saved.bookmark() {
            return None;
        }
        let changes = journal::changes_from(&frames, offset, is_wanted).ok()?;
        Some((saved.arrays()?, changes))
    }

    fn draft(&self, bytes: u64) -> Result<Box<dyn TableDraft + '_>> {
        self.check()?;
        files::need_room(self.folder.path(), 2 * files::RESERVE + bytes)?;
        // Under the write lock, sled has all that the journal has.
        let _no_writes = self.live_bytes.lock();
        let end = self.journal.lock().end();
        let bookmark = Bookmark::at(end.header, end.offset, &self.frozen()?)?;
        Ok(Box::new(LocalDraft { entries: self, draft: Draft::new(self.folder.path(), bookmark)? }))
    }

    fn check_store(&self) -> Result<()> {
        self.check()
    }

    fn is_store_damaged(&self) -> bool {
        matches!(self.checked.get(), Some(Err(_)))
    }
}

struct LocalDraft<'a> {
    entries: &'a LocalEntries,
    draft: Draft,
}

impl Shelf for LocalDraft<'_> {
    fn extend(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.draft.extend(bytes)
    }

    fn finish(&mut self) -> io::Result<Bytes> {
        self.draft.finish()
    }
}

impl TableDraft for LocalDraft<'_> {
    /// One that was begun before the journal was rewritten is of no use, and may hold what has been erased.
    fn save(self: Box<Self>) -> Result<()> {
        let _no_rewrite = self.entries.rewriting.lock();
        if self.entries.journal.lock().end().header == self.draft.bookmark().header {
            self.draft.install(self.entries.folder.path())?;
        }
        Ok(())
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
