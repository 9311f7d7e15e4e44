//! An append-only, checksummed file of every change: the copy that does not depend on sled.
//!
//! It is a run of frames: a marker, a length, a CRC-32 and a payload. The first payload is the generation, which
//! rises at each rewrite. Each later one is a committed group of changes.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::sync_parent;
use crate::store::{Change, Result, Setting, StoreError, decode, encode};

const MARKER: [u8; 4] = *b"\xa7LKJ";
const HEAD: usize = 12;
const FIRST_GROUP: u64 = HEAD as u64 + 8;
const REWRITTEN_GROUP: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub generation: u64,
    pub offset: u64,
}

pub type Visitor<'a> = &'a mut dyn FnMut(Change) -> Result<()>;

pub struct Journal {
    path: PathBuf,
    file: File,
    end: Position,
}

impl Journal {
    pub fn open(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Err(StoreError::damaged("the journal is missing"));
        }
        let mut journal = Self::unchecked(path)?;
        let generation = journal.frame(0)?.and_then(|payload| payload.try_into().ok()).map(u64::from_le_bytes);
        journal.end.generation = generation.ok_or_else(|| StoreError::damaged("the journal's start is unreadable"))?;
        // A killed process may have left a group unsynced, and sled must never get ahead of the disk.
        journal.file.sync_data()?;
        Ok(journal)
    }

    /// Opens a journal whose start may be damaged, to salvage the rest.
    pub fn unchecked(path: &Path) -> Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        Ok(Self { path: path.to_owned(), end: Position { generation: 0, offset: file.metadata()?.len() }, file })
    }

    /// Replaces the file at `path`, all at once, with the changes that `fill` gives.
    pub fn write(path: &Path, generation: u64, fill: impl FnOnce(Visitor) -> Result<()>) -> Result<Self> {
        let draft = path.with_extension("new");
        let write_draft = || {
            let mut out =
                BufWriter::new(File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?);
            out.write_all(&frame(&generation.to_le_bytes())?)?;
            let mut group = Vec::new();
            fill(&mut |change| {
                group.push(change);
                if group.len() == REWRITTEN_GROUP {
                    out.write_all(&frame(&encode(&std::mem::take(&mut group)))?)?;
                }
                Ok(())
            })?;
            out.write_all(&frame(&encode(&group))?)?;
            out.flush()?;
            out.get_ref().sync_all()?;
            Self::open(&draft)
        };
        let journal = write_draft().inspect_err(|_| drop(fs::remove_file(&draft)))?;
        fs::rename(&draft, path)?;
        // The new file is in place, so the caller must append to it even if this fails.
        if let Err(error) = sync_parent(path) {
            tracing::warn!(%error, "the data folder could not be synced");
        }
        Ok(Self { path: path.to_owned(), ..journal })
    }

    pub fn generation(&self) -> u64 {
        self.end.generation
    }

    pub fn position(&self) -> Position {
        self.end
    }

    pub fn append(&mut self, changes: &[Change]) -> Result<Position> {
        let frame = frame(&encode(changes))?;
        if let Err(error) = self.file.write_all_at(&frame, self.end.offset).and_then(|()| self.file.sync_data()) {
            self.cut_at(self.end.offset)?;
            return Err(error.into());
        }
        self.end.offset += frame.len() as u64;
        Ok(self.end)
    }

    /// Visits the groups after `from`, and cuts off a last one that a crash left half written.
    pub fn replay(&mut self, from: Position, visit: &mut dyn FnMut(Vec<Change>, Position) -> Result<()>) -> Result<()> {
        if from > self.end {
            return Err(StoreError::damaged("the journal has lost its end"));
        }
        let start = if from.generation == self.end.generation { from.offset } else { FIRST_GROUP };
        let stop = self.read_from(start, visit)?;
        if stop < self.end.offset {
            if self.next_frame(stop)?.is_some() {
                return Err(broken_at(stop));
            }
            tracing::warn!(bytes = self.end.offset - stop, "dropped an unfinished write at the journal's end");
            self.cut_at(stop)?;
        }
        Ok(())
    }

    fn cut_at(&mut self, offset: u64) -> Result<()> {
        self.file.set_len(offset)?;
        self.end.offset = offset;
        Ok(self.file.sync_data()?)
    }

    /// Visits every readable group, and returns the offsets of the stretches that are not.
    pub fn salvage(&self, visit: Visitor) -> Result<Vec<u64>> {
        let (mut broken, mut start) = (Vec::new(), Some(FIRST_GROUP));
        while let Some(offset) = start {
            let stop = self.read_from(offset, &mut |changes, _| changes.into_iter().try_for_each(&mut *visit))?;
            broken.extend((stop < self.end.offset).then_some(stop));
            start = self.next_frame(stop)?;
        }
        Ok(broken)
    }

    /// A reader of the journal as it is now.
    pub fn freeze(&self) -> Result<Self> {
        Ok(Self { path: self.path.clone(), file: self.file.try_clone()?, end: self.end })
    }

    /// Visits the last change of each id and setting.
    pub fn latest(&self, visit: Visitor) -> Result<()> {
        let mut remaining = HashMap::<Subject, u32>::new();
        self.read_all(&mut |change| {
            *remaining.entry(Subject::of(&change)).or_default() += 1;
            Ok(())
        })?;
        self.read_all(&mut |change| {
            let left = remaining.entry(Subject::of(&change)).or_insert(1);
            *left -= 1;
            if *left == 0 { visit(change) } else { Ok(()) }
        })
    }

    pub fn read_all(&self, visit: Visitor) -> Result<()> {
        self.salvage(visit)?.first().map_or(Ok(()), |&offset| Err(broken_at(offset)))
    }

    /// Returns the offset at which the readable frames stop.
    fn read_from(&self, mut offset: u64, visit: &mut dyn FnMut(Vec<Change>, Position) -> Result<()>) -> Result<u64> {
        while let Some(payload) = self.frame(offset)? {
            offset += (HEAD + payload.len()) as u64;
            visit(decode(&payload)?, Position { offset, ..self.end })?;
        }
        Ok(offset)
    }

    fn frame(&self, offset: u64) -> Result<Option<Vec<u8>>> {
        let Some(room) = self.end.offset.checked_sub(offset + HEAD as u64) else { return Ok(None) };
        let mut head = [[0; 4]; 3];
        self.file.read_exact_at(head.as_flattened_mut(), offset)?;
        let [marker, length, checksum] = head;
        let length = u32::from_le_bytes(length);
        if marker != MARKER || length == 0 || u64::from(length) > room {
            return Ok(None);
        }
        let mut payload = vec![0; length as usize];
        self.file.read_exact_at(&mut payload, offset + HEAD as u64)?;
        Ok((crc32fast::hash(&payload).to_le_bytes() == checksum).then_some(payload))
    }

    /// The first readable frame after `offset`.
    fn next_frame(&self, offset: u64) -> Result<Option<u64>> {
        const BLOCK: usize = 1 << 16;
        for start in (offset + 1..self.end.offset).step_by(BLOCK) {
            let mut block = vec![0; (BLOCK + MARKER.len()).min((self.end.offset - start) as usize)];
            self.file.read_exact_at(&mut block, start)?;
            for (window, at) in block.windows(MARKER.len()).zip(start..) {
                if window == MARKER && self.frame(at)?.is_some() {
                    return Ok(Some(at));
                }
            }
        }
        Ok(None)
    }
}

/// What a change is about; a later change to the same subject supersedes it.
#[derive(PartialEq, Eq, Hash)]
pub enum Subject {
    Id(Box<str>),
    Setting(Setting),
}

impl Subject {
    pub fn of(change: &Change) -> Self {
        match change {
            Change::Put(image) => Self::Id(image.record.id.clone()),
            Change::Delete { id, .. } => Self::Id(id.clone()),
            Change::Set(setting, _) => Self::Setting(*setting),
        }
    }
}

fn broken_at(offset: u64) -> StoreError {
    StoreError::damaged(format!("the journal fails its checksum at byte {offset}"))
}

fn frame(payload: &[u8]) -> Result<Vec<u8>> {
    let length = u32::try_from(payload.len()).map_err(|_| StoreError::Io { cause: "one write exceeds 4 GB".into() })?;
    Ok([&MARKER, &length.to_le_bytes(), &crc32fast::hash(payload).to_le_bytes(), payload].concat())
}
