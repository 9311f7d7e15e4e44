//! The latest change to each id and setting, in sled.
//!
//! sled never syncs the files that large values spill into, so values are stored in small pieces. A key is a prefix,
//! the name, a zero byte and the piece's number; a value's first byte says whether more pieces follow.

use std::fs::File;
use std::ops::Bound;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use super::files::{create_private_folder, sync_parent};
use super::journal::{Journal, Position, Visitor};
use crate::record::ContentHash;
use crate::store::{Change, Image, Result, Setting, StoreError, decode, encode};

const IMAGE: u8 = b'i';
const DELETED: u8 = b'd';
const SETTING: u8 = b's';
const PROGRESS: &[u8] = b"z";
const PIECE_BYTES: usize = 3800;
const CACHE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Progress {
    position: Position,
    /// Changes in the journal, and those of them that no later one supersedes.
    journal_entries: u64,
    entries: u64,
}

pub struct Tree {
    db: sled::Db,
    /// sled's own flush does not reach the disk on Linux; syncing its file does.
    file: File,
    /// Held while writing, so that a reader never joins the pieces of two versions.
    progress: RwLock<Progress>,
}

impl Tree {
    pub fn open(path: &Path) -> Result<Self> {
        create_private_folder(path)?;
        let db = guarded(|| Ok(sled::Config::new().path(path).cache_capacity(CACHE_BYTES).open()?))?;
        let progress = guarded(|| db.get(PROGRESS)?.map_or(Ok(Progress::default()), |bytes| decode(&bytes)))?;
        for entry in path.read_dir()? {
            File::open(entry?.path())?.sync_all()?;
        }
        sync_parent(&path.join("db"))?;
        sync_parent(path)?;
        Ok(Self { db, file: File::open(path.join("db"))?, progress: RwLock::new(progress) })
    }

    /// Opens the tree, and brings it up to the journal's end.
    pub fn following(path: &Path, journal: &mut Journal) -> Result<Self> {
        let tree = Self::open(path)?;
        journal.replay(tree.position(), &mut |changes, position| tree.apply(&changes, position))?;
        tree.sync()?;
        Ok(tree)
    }

    pub fn position(&self) -> Position {
        self.progress.read().position
    }

    pub fn entries(&self) -> u64 {
        self.progress.read().entries
    }

    pub fn journal_entries(&self) -> u64 {
        self.progress.read().journal_entries
    }

    /// The position is written last: sled recovers a prefix of its writes, and applying a change again is harmless.
    pub fn apply(&self, changes: &[Change], position: Position) -> Result<()> {
        let mut progress = self.progress.write();
        if position.generation != progress.position.generation {
            progress.journal_entries = 0;
        }
        guarded(|| {
            for change in changes {
                let (key, rival) = match change {
                    Change::Put(image) => (key(IMAGE, &image.record.id), Some(key(DELETED, &image.record.id))),
                    Change::Delete { id, .. } => (key(DELETED, id), Some(key(IMAGE, id))),
                    Change::Set(setting, _) => (setting_key(*setting), None),
                };
                let replaced = self.put(&key, &encode(change))?;
                let displaced = rival.map_or(Ok(false), |rival| self.remove_from(&rival, 0))?;
                progress.entries += u64::from(!replaced && !displaced);
            }
            progress.journal_entries += changes.len() as u64;
            progress.position = position;
            self.save(&progress)
        })
    }

    /// Notes that the journal was rewritten from this tree.
    pub fn start_journal(&self, position: Position) -> Result<()> {
        let mut progress = self.progress.write();
        *progress = Progress { position, journal_entries: progress.entries, entries: progress.entries };
        guarded(|| self.save(&progress))
    }

    pub fn sync(&self) -> Result<()> {
        guarded(|| Ok(self.db.flush()?))?;
        Ok(self.file.sync_data()?)
    }

    pub fn image(&self, id: &str) -> Result<Option<Image>> {
        Ok(self.get(key(IMAGE, id))?.and_then(into_image))
    }

    pub fn deleted(&self, id: &str) -> Result<Option<ContentHash>> {
        Ok(if let Some(Change::Delete { hash, .. }) = self.get(key(DELETED, id))? { Some(hash) } else { None })
    }

    pub fn setting(&self, setting: Setting) -> Result<Option<Vec<u8>>> {
        Ok(if let Some(Change::Set(_, value)) = self.get(setting_key(setting))? { Some(value) } else { None })
    }

    pub fn page(&self, after: &str, limit: usize) -> Result<Vec<Image>> {
        let mut images = Vec::with_capacity(limit);
        let start = Bound::Excluded(piece_key(&key(IMAGE, after), u16::MAX));
        self.read((start, Bound::Excluded(vec![IMAGE + 1])), limit, &mut |change| {
            images.extend(into_image(change));
            Ok(())
        })?;
        Ok(images)
    }

    pub fn dump(&self, visit: Visitor) -> Result<()> {
        self.read((Bound::Unbounded, Bound::Excluded(PROGRESS.to_vec())), usize::MAX, visit)
    }

    fn read(&self, range: (Bound<Vec<u8>>, Bound<Vec<u8>>), limit: usize, visit: Visitor) -> Result<()> {
        let _no_writes = self.progress.read();
        guarded(|| {
            let mut pieces = self.db.range(range).values();
            for _ in 0..limit {
                let Some(change) = join(|| pieces.next().transpose())? else { break };
                visit(change)?;
            }
            Ok(())
        })
    }

    fn get(&self, key: Vec<u8>) -> Result<Option<Change>> {
        let _no_writes = self.progress.read();
        let mut keys = (0..).map(|piece| piece_key(&key, piece));
        guarded(|| join(|| keys.next().map_or(Ok(None), |key| self.db.get(key))))
    }

    /// Returns whether the key had a value.
    fn put(&self, key: &[u8], value: &[u8]) -> Result<bool> {
        let pieces = value.len().div_ceil(PIECE_BYTES) as u16;
        let mut replaced = false;
        for (piece, bytes) in (0..).zip(value.chunks(PIECE_BYTES)) {
            let more = u8::from(piece + 1 < pieces);
            replaced |= self.db.insert(piece_key(key, piece), [&[more], bytes].concat())?.is_some();
        }
        if replaced {
            self.remove_from(key, pieces)?;
        }
        Ok(replaced)
    }

    /// Removes the last piece first, so that what a crash leaves is found again. Returns whether there was any.
    fn remove_from(&self, key: &[u8], first: u16) -> Result<bool> {
        let mut end = first;
        while self.db.contains_key(piece_key(key, end))? {
            end += 1;
        }
        for piece in (first..end).rev() {
            self.db.remove(piece_key(key, piece))?;
        }
        Ok(end > first)
    }

    fn save(&self, progress: &Progress) -> Result<()> {
        Ok(self.db.insert(PROGRESS, encode(progress)).map(drop)?)
    }
}

/// Decodes the value whose pieces `next` gives.
fn join(mut next: impl FnMut() -> sled::Result<Option<sled::IVec>>) -> Result<Option<Change>> {
    let mut earlier = Vec::new();
    while let Some(piece) = next()? {
        match piece.split_first() {
            Some((0, only)) if earlier.is_empty() => return decode(only).map(Some),
            Some((0, last)) => return decode(&[&earlier, last].concat()).map(Some),
            Some((_, bytes)) => earlier.extend_from_slice(bytes),
            None => break,
        }
    }
    if earlier.is_empty() { Ok(None) } else { Err(StoreError::damaged("a record in sled lacks its end")) }
}

fn into_image(change: Change) -> Option<Image> {
    if let Change::Put(image) = change { Some(image) } else { None }
}

fn key(prefix: u8, name: &str) -> Vec<u8> {
    [&[prefix], name.as_bytes(), &[0]].concat()
}

fn setting_key(setting: Setting) -> Vec<u8> {
    vec![SETTING, setting as u8]
}

fn piece_key(key: &[u8], piece: u16) -> Vec<u8> {
    [key, &piece.to_be_bytes()].concat()
}

/// sled panics on some damage; that must reach the operator as a message.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    crate::panics::quietly(|| catch_unwind(AssertUnwindSafe(work)))
        .unwrap_or_else(|_| Err(StoreError::damaged("sled cannot read its files")))
}

impl From<sled::Error> for StoreError {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) if error.kind() != std::io::ErrorKind::UnexpectedEof => error.into(),
            sled::Error::Corruption { .. } => Self::damaged("sled's files fail a checksum"),
            other => Self::damaged(format!("sled cannot read its files ({other})")),
        }
    }
}
