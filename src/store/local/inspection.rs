//! Reads a whole journal without changing it, and says how it stands to sled. A start and `verify` both begin here.

use std::ops::Range;
use std::path::Path;

use super::frames::{self, Frames};
use super::journal::{self, FIRST_COMMIT, Header, MARKER, Position};
use crate::store::schema::Counters;
use crate::store::{Part, Result, StoreError, decode};

/// A sum over entries that does not depend on their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    checksum: u64,
    pub bytes: u64,
}

impl Contents {
    pub fn add(&mut self, key: &[u8], value: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(crc32fast::hash(key));
        hasher.update(value);
        self.checksum = self.checksum.wrapping_add(hasher.finalize().into());
        self.bytes += (key.len() + value.len()) as u64;
    }

    pub fn join(self, other: Self) -> Self {
        Self { checksum: self.checksum.wrapping_add(other.checksum), bytes: self.bytes + other.bytes }
    }
}

pub struct Inspection {
    pub frames: Frames,
    /// `None` if it is unreadable.
    pub header: Option<Header>,
    pub gaps: Vec<Range<u64>>,
    pub contents: Contents,
    pub counters: Counters,
    /// The offset and the checksum at the end of each sound frame.
    ends: Vec<(u64, u32)>,
}

/// Where sled stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It holds nothing yet.
    Empty,
    /// It has followed this journal, and may have some way to go.
    Following,
    /// It followed a journal that has since been rewritten.
    Outdated,
    /// It holds commits that the journal has lost or never had.
    Ahead,
    /// It belongs to another library, or to a copy of this one that went another way.
    Unrelated,
}

impl Inspection {
    pub fn of(path: &Path) -> Result<Self> {
        Self::showing(path, &mut |_, _| {})
    }

    /// Shows the latest value of each key meanwhile.
    pub fn showing(path: &Path, show: &mut dyn FnMut(&[u8], &[u8])) -> Result<Self> {
        if !path.exists() {
            return Err(StoreError::damaged("the journal is missing"));
        }
        let frames = Frames::open(path, MARKER)?;
        let mut ends = Vec::new();
        let mut contents = Contents::default();
        let mut counters = Counters::default();
        let note_end = |frame: &frames::Frame| ends.push((frame.span.end, frame.checksum));
        let gaps = journal::latest_with(&frames, note_end, &mut |key, value| {
            show(key, value);
            contents.add(key, value);
            if key == [Part::Counters as u8] {
                counters = decode(value)?;
            }
            Ok(())
        })?;
        Ok(Self { header: Header::read(&frames)?, frames, gaps, contents, counters, ends })
    }

    /// The end of the last commit. An error names any damage other than a [`Self::tail`].
    pub fn sound_end(&self) -> Result<Position> {
        let header = self.header.ok_or_else(|| StoreError::damaged("the journal's start is unreadable"))?;
        frames::refuse_gaps(&self.gaps[..self.gaps.len() - usize::from(self.tail().is_some())])?;
        let (offset, checksum) = self.ends.last().copied().unwrap_or((FIRST_COMMIT, 0));
        if offset < header.rewritten_end {
            return Err(StoreError::damaged("the journal has lost its end"));
        }
        Ok(Position { header, offset, checksum })
    }

    /// Unreadable bytes at the end: a write that a crash cut short, or damage to the last commit.
    pub fn tail(&self) -> Option<Range<u64>> {
        let appended = self.header?.rewritten_end;
        self.gaps.last().filter(|gap| gap.end == self.frames.end && gap.start >= appended).cloned()
    }

    pub fn standing(&self, sled: Position) -> Standing {
        if sled == Position::default() {
            return Standing::Empty;
        }
        let is_at_a_frame = self.ends.binary_search(&(sled.offset, sled.checksum)).is_ok();
        let Some(header) = self.header else {
            return if is_at_a_frame { Standing::Following } else { Standing::Ahead };
        };
        let is_at_damage = self.gaps.iter().any(|gap| gap.start < sled.offset && sled.offset <= gap.end);
        if sled.header.library != header.library {
            Standing::Unrelated
        } else if sled.header.generation < header.generation {
            Standing::Outdated
        } else if sled.header.generation > header.generation {
            Standing::Ahead
        } else if is_at_a_frame {
            Standing::Following
        } else if is_at_damage || sled.offset > self.frames.end {
            Standing::Ahead
        } else {
            Standing::Unrelated
        }
    }
}
