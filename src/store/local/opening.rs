//! What a start does to the journal and sled: it reads both in full, brings sled up to date, and compares them.
//!
//! That takes seconds for a million images. So where the table is saved and nothing is left to mend, it is put off.
//! So it is for small collections, which may be thousands.

use super::folder::Folder;
use super::frames::Frames;
use super::inspection::{Contents, Inspection, Standing};
use super::journal::{Header, Journal, MARKER};
use super::table_file::TABLE_FILE;
use super::tree::Tree;
use super::{aside, files, verify};
use crate::store::{Result, StoreError};

pub struct Opened {
    pub tree: Tree,
    pub journal: Journal,
    /// The size of the keys and values that are in force; `None` if [`check`] is still due.
    pub live_bytes: Option<u64>,
}

pub fn open(folder: &Folder) -> Result<Opened> {
    files::need_room(folder.path(), 0)?;
    folder.remove_drafts()?;
    if !folder.path().join(TABLE_FILE).exists() || !folder.journal().exists() {
        return open_and_check(folder, None);
    }
    let tree = Tree::open(&folder.sled())?;
    let frames = Frames::open(&folder.journal(), MARKER)?;
    let reached = tree.position();
    if Header::read(&frames)? != Some(reached.header) || frames.end != reached.offset {
        return open_and_check(folder, Some(tree));
    }
    Ok(Opened { tree, journal: Journal::resume(&folder.journal(), reached)?, live_bytes: None })
}

/// For a sled that stands at the journal's end. Returns the size of the keys and values that are in force.
pub fn check(folder: &Folder, tree: &Tree) -> Result<u64> {
    let (inspection, contents) = rayon::join(|| Inspection::of(&folder.journal()), || tree.contents());
    let inspection = inspection?;
    if inspection.sound_end()? != tree.position() {
        return Err(StoreError::damaged(verify::AHEAD));
    }
    compare(contents?, &inspection)
}

fn open_and_check(folder: &Folder, opened: Option<Tree>) -> Result<Opened> {
    let open_and_sum = || opened.map_or_else(|| Tree::open(&folder.sled()), Ok).map(|tree| (tree.contents(), tree));
    let (inspection, opened) = rayon::join(|| Inspection::of(&folder.journal()), open_and_sum);
    let inspection = inspection?;
    let end = inspection.sound_end()?;
    let (contents, mut tree) = opened?;
    let summed_at = tree.position();
    match inspection.standing(summed_at) {
        Standing::Empty | Standing::Following => {}
        Standing::Outdated => {
            tracing::warn!("sled is older than the journal; it is set aside and built again");
            drop(tree);
            aside::move_aside(&folder.sled())?;
            tree = Tree::open(&folder.sled())?;
        }
        Standing::Ahead => return Err(StoreError::damaged(verify::AHEAD)),
        Standing::Unrelated => return Err(StoreError::damaged(verify::UNRELATED)),
    }
    if let Some(tail) = inspection.tail() {
        let bytes = tail.end - tail.start;
        let kept = aside::copy_aside(&folder.journal(), tail)?;
        tracing::warn!(bytes, kept = %kept.display(), "cut an unfinished or damaged write off the journal's end");
    }
    let journal = Journal::resume(&folder.journal(), end)?;
    tree.follow(end.header, &journal.freeze()?)?;
    let contents = if tree.position() == summed_at { contents } else { tree.contents() };
    Ok(Opened { live_bytes: Some(compare(contents?, &inspection)?), tree, journal })
}

/// After a flipped bit sled can open without complaint, and lack entries or hold old ones.
fn compare(of_sled: Contents, inspection: &Inspection) -> Result<u64> {
    if of_sled == inspection.contents { Ok(of_sled.bytes) } else { Err(StoreError::damaged(verify::DIFFERS)) }
}
