//! Brings a data folder from format 1 to this one. See migrations/README.md.
//!
//! The new journal is written beside the old one, and writing the format's number decides for it. Until then the folder
//! is still a whole one of format 1; from then on, what is left to do is done at any start.

use std::fs;
use std::path::PathBuf;

use hashbrown::HashMap;

use super::aside;
use super::files::{remove_if_present, sync_parent};
use super::folder::Folder;
use super::frames::{self, Frames, HEAD, Marker};
use super::journal::{Header, Journal, MARKER, visit_all};
use super::tree::{guarded, open_sled};
use crate::store::format1::{self, Converter, Earlier};
use crate::store::{FORMAT, Result, StoreError, Visitor, decode};

const OLD_MARKER: Marker = *b"\xa7LKJ";
const OLD_FIRST_COMMIT: u64 = HEAD as u64 + 8;
const OLD_PROGRESS: &[u8] = b"z";

/// What to do when both of the old copies are damaged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Losses {
    Refused,
    Accepted,
}

/// For a folder that has lost the file which says so.
pub fn format_of_journal(folder: &Folder) -> Result<u32> {
    let has_frames = |marker| -> Result<bool> {
        let mut found = false;
        Frames::open(&folder.journal(), marker)?.read_from(0, |_| {
            found = true;
            Ok(())
        })?;
        Ok(found)
    };
    Ok(if folder.journal().exists() && !has_frames(MARKER)? && has_frames(OLD_MARKER)? { 1 } else { FORMAT })
}

pub fn is_due(folder: &Folder, format: u32) -> bool {
    format < FORMAT || upgraded_journal(folder).exists()
}

/// Returns what had to be left behind, if anything.
pub fn run(folder: &Folder, losses: Losses) -> Result<Option<String>> {
    let mut left_behind = None;
    if folder.format()? == 1 {
        tracing::info!(format = FORMAT, "migrating the library");
        left_behind = convert(folder, losses)?;
        folder.set_format(FORMAT)?;
    }
    if upgraded_journal(folder).exists() {
        remove_if_present(&folder.sled())?;
        sync_parent(&folder.sled())?;
        fs::rename(upgraded_journal(folder), folder.journal())?;
        sync_parent(&folder.journal())?;
    }
    Ok(left_behind)
}

pub fn upgraded_journal(folder: &Folder) -> PathBuf {
    folder.path().join("journal.upgraded")
}

fn convert(folder: &Folder, losses: Losses) -> Result<Option<String>> {
    let write = |fill: &dyn Fn(Visitor) -> Result<()>| {
        Journal::write(&upgraded_journal(folder), Header::of_new_library(), fill).map(drop)
    };
    let sled = if folder.sled().exists() { OldSled::open(folder)? } else { None };
    let journal = if folder.journal().exists() { Some(OldJournal::read(folder)?) } else { None };
    let sled_end = sled.as_ref().map_or((0, 0), |sled| sled.end);
    match (journal, sled) {
        (Some(journal), _) if journal.is_whole() && journal.sound_end >= sled_end => {
            let tail = journal.gaps.first().cloned();
            let kept = tail.map(|tail| aside::copy_aside(&folder.journal(), tail)).transpose()?;
            write(&|visit| journal.convert(visit))?;
            let cut =
                kept.map(|kept| format!("cut an unfinished or damaged write off the journal: {}", kept.display()));
            Ok(cut.inspect(|cut| tracing::warn!("{cut}")))
        }
        (journal, Some(sled)) if journal.as_ref().is_none_or(|journal| journal.is_covered_by(sled_end)) => {
            tracing::warn!("the journal is damaged or out of date; it is set aside, and sled is migrated");
            write(&|visit| sled.convert(visit))?;
            aside::link_aside(&folder.journal())?;
            Ok(None)
        }
        (Some(journal), sled) if losses == Losses::Accepted => {
            write(&|visit| journal.convert(visit))?;
            drop(sled);
            aside::link_aside(&folder.journal())?;
            aside::move_aside(&folder.sled())?;
            Ok(Some("both copies were damaged: kept every readable change, but some may be lost".into()))
        }
        _ => Err(StoreError::damaged("the journal is missing or fails its checksum, and sled is unusable too")),
    }
}

/// A generation and an offset.
type OldPosition = (u64, u64);

struct OldJournal {
    frames: Frames,
    generation: Option<u64>,
    gaps: Vec<std::ops::Range<u64>>,
    sound_end: OldPosition,
    subjects: HashMap<format1::Subject, Past>,
}

#[derive(Default)]
struct Past {
    /// The frame and the place in it of the last change.
    last: (u64, usize),
    earlier: Earlier,
}

impl OldJournal {
    fn read(folder: &Folder) -> Result<Self> {
        let frames = Frames::open(&folder.journal(), OLD_MARKER)?;
        let generation = frames.at(0)?.and_then(|frame| frame.payload.try_into().ok()).map(u64::from_le_bytes);
        let mut subjects = HashMap::<format1::Subject, Past>::new();
        let mut end = OLD_FIRST_COMMIT;
        let gaps = frames.read_from(OLD_FIRST_COMMIT, |frame| {
            for (index, change) in decode::<Vec<format1::Change>>(&frame.payload)?.iter().enumerate() {
                let past = subjects.entry(change.subject()).or_default();
                past.last = (frame.span.start, index);
                past.earlier.note(change);
            }
            end = frame.span.end;
            Ok(())
        })?;
        Ok(Self { frames, generation, gaps, sound_end: (generation.unwrap_or(0), end), subjects })
    }

    /// Sound, apart from what a crash may have left at the end.
    fn is_whole(&self) -> bool {
        self.generation.is_some() && self.gaps.iter().all(|gap| gap.end == self.frames.end)
    }

    fn is_covered_by(&self, sled_end: OldPosition) -> bool {
        sled_end >= (self.generation.unwrap_or(sled_end.0), self.sound_end.1)
    }

    fn convert(&self, visit: Visitor) -> Result<()> {
        let mut converter = Converter::default();
        let gaps = self.frames.read_from(OLD_FIRST_COMMIT, |frame| {
            for (index, change) in decode::<Vec<format1::Change>>(&frame.payload)?.into_iter().enumerate() {
                let past = self.subjects.get(&change.subject()).filter(|past| past.last == (frame.span.start, index));
                if let Some(past) = past {
                    visit_all(&converter.convert(change, past.earlier.clone())?, visit)?;
                }
            }
            Ok(())
        })?;
        if gaps != self.gaps {
            frames::refuse_gaps(&gaps)?;
        }
        visit_all(&converter.finish(), visit)
    }
}

/// Its values are the journal's changes, in pieces whose first byte says whether more follow.
struct OldSled {
    db: sled::Db,
    end: OldPosition,
    entries: u64,
}

impl OldSled {
    /// `None` if it is damaged or empty.
    fn open(folder: &Folder) -> Result<Option<Self>> {
        let opened = open_sled(&folder.sled()).and_then(|db| {
            let progress = guarded(|| db.get(OLD_PROGRESS)?.map(|bytes| decode(&bytes)).transpose())?;
            Ok(progress.map(|(end, _, entries): (OldPosition, u64, u64)| Self { db, end, entries }))
        });
        match opened {
            Err(StoreError::Damaged { .. }) => Ok(None),
            other => other,
        }
    }

    fn convert(&self, visit: Visitor) -> Result<()> {
        let mut converter = Converter::default();
        let mut value = Vec::new();
        let mut entries = 0;
        guarded(|| {
            for piece in self.db.range(..OLD_PROGRESS).values() {
                let piece = piece?;
                value.extend_from_slice(piece.get(1..).unwrap_or_default());
                if piece.first() == Some(&0) {
                    entries += 1;
                    visit_all(&converter.convert(decode(&std::mem::take(&mut value))?, Earlier::default())?, visit)?;
                }
            }
            Ok(())
        })?;
        if entries < self.entries {
            return Err(StoreError::damaged("the journal is unusable, and sled lacks records too"));
        }
        visit_all(&converter.finish(), visit)
    }
}
