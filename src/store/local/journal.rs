//! An append-only, checksummed file of every change: the copy that does not depend on sled.
//!
//! The first frame is the [`Header`]. A rewrite then puts the latest value of every key, and each commit adds a frame.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use fixedbitset::FixedBitSet;
use hashbrown::{DefaultHashBuilder, HashMap};
use serde::{Deserialize, Serialize};

use super::files::sync_parent;
use super::frames::{self, Frame, Frames, HEAD, Marker, framed};
use crate::store::{Change, Key, Result, StoreError, Visitor, encode};

pub const MARKER: Marker = *b"\xa7LK2";
pub const FIRST_COMMIT: u64 = (HEAD + size_of::<Header>()) as u64;
const REWRITTEN_FRAME_BYTES: usize = 256 << 10;

/// Says which journal this is. Offsets mean nothing across journals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// Random, and kept by every rewrite.
    pub library: u64,
    /// Rises at each rewrite.
    pub generation: u64,
    /// Where the rewritten part ends. It was synced whole, so a flaw in it is never a crash's doing.
    pub rewritten_end: u64,
}

impl Header {
    pub fn of_new_library() -> Self {
        Self { library: fastrand::u64(1..), generation: 1, rewritten_end: 0 }
    }

    pub fn next(self) -> Self {
        Self { generation: self.generation + 1, ..self }
    }

    pub fn read(frames: &Frames) -> Result<Option<Self>> {
        let Some(frame) = frames.at(0)? else { return Ok(None) };
        let [library, generation, rewritten_end] = frame.payload.as_chunks().0 else { return Ok(None) };
        let [library, generation, rewritten_end] = [*library, *generation, *rewritten_end].map(u64::from_le_bytes);
        Ok(Some(Self { library, generation, rewritten_end }))
    }

    fn frame(self) -> Result<Vec<u8>> {
        framed(MARKER, [self.library, self.generation, self.rewritten_end].map(u64::to_le_bytes).as_flattened())
    }
}

/// The end of a frame. Its checksum tells this journal from a copy that has since gone another way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub header: Header,
    pub offset: u64,
    pub checksum: u32,
}

/// A key and its value, or `None` for its removal. It is encoded as a [`Change`] is.
pub type RawChange<'a> = (&'a [u8], Option<&'a [u8]>);

pub fn changes_in(frame: &Frame) -> Result<Vec<RawChange<'_>>> {
    postcard::from_bytes(&frame.payload)
        .map_err(|error| StoreError::damaged(format!("a commit in the journal cannot be read ({error})")))
}

/// For changes that all set a value.
pub fn visit_all(changes: &[Change], visit: Visitor) -> Result<()> {
    changes.iter().try_for_each(|change| visit(change.key.bytes(), change.value.as_deref().unwrap_or_default()))
}

pub struct Journal {
    path: PathBuf,
    file: File,
    end: Position,
}

impl Journal {
    /// Opens a journal that was found sound up to `end`, to append there.
    pub fn resume(path: &Path, end: Position) -> Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        file.set_len(end.offset)?;
        // A killed process may have left a commit unsynced, and sled must never get ahead of the disk.
        file.sync_data()?;
        Ok(Self { path: path.to_owned(), file, end })
    }

    pub fn read_only(path: &Path, end: Position) -> Result<Self> {
        Ok(Self { path: path.to_owned(), file: File::open(path)?, end })
    }

    /// Replaces the file at `path`, all at once, with the entries that `fill` gives.
    pub fn write(path: &Path, header: Header, fill: impl FnOnce(Visitor) -> Result<()>) -> Result<Self> {
        Self::draft(path, header, fill)?.install(path)
    }

    /// As [`Self::write`], beside `path`.
    pub fn draft(path: &Path, header: Header, fill: impl FnOnce(Visitor) -> Result<()>) -> Result<Self> {
        let path = path.with_extension("new");
        let file = File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(&path)?;
        let mut draft = Self { path, file, end: Position { header, offset: FIRST_COMMIT, checksum: 0 } };
        draft.fill(fill).inspect_err(|_| drop(fs::remove_file(&draft.path)))?;
        Ok(draft)
    }

    fn fill(&mut self, fill: impl FnOnce(Visitor) -> Result<()>) -> Result<()> {
        let mut changes = Vec::new();
        let mut bytes = 0;
        fill(&mut |key, value| {
            changes.push(Change { key: Key::from_bytes(key), value: Some(value.to_vec()) });
            bytes += key.len() + value.len();
            if bytes >= REWRITTEN_FRAME_BYTES {
                bytes = 0;
                self.write_frame(&encode(&std::mem::take(&mut changes)))?;
            }
            Ok(())
        })?;
        self.write_frame(&encode(&changes))?;
        self.end.header.rewritten_end = self.end.offset;
        self.file.write_all_at(&self.end.header.frame()?, 0)?;
        Ok(self.file.sync_all()?)
    }

    pub fn install(self, path: &Path) -> Result<Self> {
        fs::rename(&self.path, path)?;
        // The new file is in place, so the caller must append to it even if this fails.
        if let Err(error) = sync_parent(path) {
            tracing::warn!(%error, "the data folder could not be synced");
        }
        Ok(Self { path: path.to_owned(), ..self })
    }

    pub fn end(&self) -> Position {
        self.end
    }

    /// Durable on return. After an error, the journal is as it was.
    pub fn append(&mut self, changes: &[Change]) -> Result<Position> {
        let before = self.end;
        if let Err(error) = self.write_frame(&encode(changes)).and_then(|()| Ok(self.file.sync_data()?)) {
            self.end = before;
            self.file.set_len(before.offset)?;
            self.file.sync_data()?;
            return Err(error);
        }
        Ok(self.end)
    }

    /// Appends to a draft the commits that `other` has taken since `offset`.
    pub fn append_from(&mut self, other: &Frames, offset: u64) -> Result<()> {
        frames::refuse_gaps(&other.read_from(offset, |frame| self.write_frame(&frame.payload))?)?;
        Ok(self.file.sync_data()?)
    }

    fn write_frame(&mut self, payload: &[u8]) -> Result<()> {
        let frame = framed(MARKER, payload)?;
        self.file.write_all_at(&frame, self.end.offset)?;
        self.end.offset += frame.len() as u64;
        self.end.checksum = crc32fast::hash(payload);
        Ok(())
    }

    /// A reader of the journal as it is now.
    pub fn freeze(&self) -> Result<Frames> {
        Ok(Frames { file: self.file.try_clone()?, marker: MARKER, end: self.end.offset })
    }
}

/// The wanted changes of the commits from `offset` on, in order.
pub fn changes_from(frames: &Frames, offset: u64, is_wanted: &dyn Fn(&Key) -> bool) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    let gaps = frames.read_from(offset, |frame| {
        let keyed = changes_in(&frame)?.into_iter().map(|(key, value)| (Key::from_bytes(key), value));
        let wanted = keyed.filter(|(key, _)| is_wanted(key));
        changes.extend(wanted.map(|(key, value)| Change { key, value: value.map(<[u8]>::to_vec) }));
        Ok(())
    })?;
    frames::refuse_gaps(&gaps).map(|()| changes)
}

/// Visits the latest value of each key that has one, and returns the stretches that could not be read.
pub fn latest(frames: &Frames, visit: Visitor) -> Result<Vec<Range<u64>>> {
    latest_with(frames, |_| {}, visit)
}

/// As [`latest`], and shows each frame to `note` as well.
pub fn latest_with(frames: &Frames, mut note: impl FnMut(&Frame), visit: Visitor) -> Result<Vec<Range<u64>>> {
    // Most keys occur once, so only those whose hash was seen before are remembered in full.
    let hasher = DefaultHashBuilder::default();
    let mut seen = FixedBitSet::with_capacity(frames.end as usize / 4 + 1);
    let mut last_places = HashMap::<Key, (u64, usize)>::new();
    let gaps = frames.read_from(FIRST_COMMIT, |frame| {
        note(&frame);
        for (index, (key, _)) in changes_in(&frame)?.into_iter().enumerate() {
            if seen.put(hasher.hash_one(key) as usize % seen.len()) {
                last_places.insert(Key::from_bytes(key), (frame.span.start, index));
            }
        }
        Ok(())
    })?;
    let gaps_again = frames.read_from(FIRST_COMMIT, |frame| {
        for (index, (key, value)) in changes_in(&frame)?.into_iter().enumerate() {
            let is_last = last_places.get(&Key::from_bytes(key)).is_none_or(|last| *last == (frame.span.start, index));
            if let Some(value) = value.filter(|_| is_last) {
                visit(key, value)?;
            }
        }
        Ok(())
    })?;
    Ok(if gaps.is_empty() { gaps_again } else { gaps })
}
