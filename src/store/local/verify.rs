//! Checks a stopped library's two copies against each other and its originals against their hashes, and mends
//! either copy from the other.
//!
//! Opening sled writes to it, so what is examined is a copy in a temporary folder.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tempfile::TempDir;

use super::files::{COLLECTIONS_FOLDER, Files, collection_folder, copy_if_present};
use super::folder::{Folder, holds_library, refuse_unfinished};
use super::frames::Frames;
use super::inspection::{Inspection, Standing};
use super::journal::{self, Header, Journal, Position};
use super::tree::Tree;
use super::upgrade::{self, Losses};
use super::{aside, salvage};
use crate::record::{ContentHash, Image};
use crate::store::schema::directory::CollectionId;
use crate::store::schema::{Counters, Trashed};
use crate::store::{Blobs, Key, Part, Result, StoreError, Visitor, decode};

pub(super) const DIFFERS: &str = "sled differs from the journal";
pub(super) const AHEAD: &str = "the journal has lost its end, or is an older one than sled followed";
pub(super) const UNRELATED: &str = "the journal and sled come from different libraries, or from copies that went apart";
const MAY_BE_LOST: &str = "kept every readable change, but some may be lost: compare with a backup";

#[derive(Debug, Default)]
pub struct Report {
    pub images: usize,
    /// What is still wrong.
    pub problems: Vec<String>,
    /// What was mended, and what is harmless.
    pub notes: Vec<String>,
}

/// All collections, or `default` and `only` one other. Without `repair`, nothing in the folder is written.
pub fn verify(path: &Path, repair: bool, only: Option<&str>) -> Result<Report> {
    let (mut report, collections, _lock) = verify_folder(path, repair)?;
    if only.is_some_and(|only| only != "default" && !collections.values().any(|name| name == only)) {
        return Err(StoreError::BadOption { option: "--collection", cause: "there is none of that name".into() });
    }
    for (&id, name) in collections.iter().filter(|(_, name)| only.is_none_or(|only| only == *name)) {
        let own = match verify_folder(&collection_folder(path, id), repair) {
            Err(StoreError::NoLibrary { folder }) => Report {
                problems: vec![format!("{} is missing: restore a backup", folder.display())],
                ..Report::default()
            },
            other => other?.0,
        };
        let named = |text: String| format!("in the collection {name:?}, {text}");
        report.images += own.images;
        report.problems.extend(own.problems.into_iter().map(named));
        report.notes.extend(own.notes.into_iter().map(named));
    }
    for entry in path.join(COLLECTIONS_FOLDER).read_dir().into_iter().flatten().flatten() {
        if !entry.file_name().to_str().and_then(CollectionId::parse).is_some_and(|id| collections.contains_key(&id)) {
            report.notes.push(format!("{} belongs to no collection; it opens with --data", entry.path().display()));
        }
    }
    Ok(report)
}

/// Also returns the collections that it names, and its lock.
fn verify_folder(path: &Path, repair: bool) -> Result<(Report, BTreeMap<CollectionId, String>, Folder)> {
    refuse_unfinished(path)?;
    if !holds_library(path) && !path.join("journal").exists() {
        return Err(StoreError::NoLibrary { folder: path.to_owned() });
    }
    let folder = if repair { Folder::lock(path)? } else { Folder::lock_for_reading(path)? };
    let scratch = TempDir::with_prefix("lookalike-verify-")?;
    let mut check = Check { repair, scratch: scratch.path(), report: Report::default() };
    let upgraded_copy = check.format(&folder)?;
    let pictures = check.entries(upgraded_copy.as_ref().unwrap_or(&folder))?;
    if let Some(pictures) = &pictures {
        check.originals(&folder, pictures)?;
    }
    for path in aside::list(folder.path()) {
        check.report.notes.push(format!("{} was set aside; delete it when you are content", path.display()));
    }
    Ok((check.report, pictures.unwrap_or_default().collections, folder))
}

/// The pictures and collections that a library should have.
#[derive(Default)]
struct Pictures {
    live: usize,
    ids: BTreeMap<[u8; 32], Vec<Box<str>>>,
    /// Those that the server has yet to remove.
    released: HashSet<ContentHash>,
    collections: BTreeMap<CollectionId, String>,
}

impl Pictures {
    fn of(read: impl FnOnce(Visitor) -> Result<()>) -> Result<Self> {
        let mut pictures = Self::default();
        read(&mut |key, value| pictures.add(&Key::from_bytes(key), value))?;
        Ok(pictures)
    }

    fn add(&mut self, key: &Key, value: &[u8]) -> Result<()> {
        let image: Image = if key.is(Part::Image) {
            self.live += 1;
            decode(value)?
        } else if key.is(Part::Trashed) {
            decode::<Trashed>(value)?.image
        } else {
            if key.is(Part::Unused) {
                self.released.insert(decode(value)?);
            } else if key.is(Part::Collection) {
                self.collections.insert(CollectionId(key.number()), decode(value)?);
            }
            return Ok(());
        };
        if let Some(hash) = image.original.copy() {
            self.ids.entry(*hash.as_bytes()).or_default().push(image.id);
        }
        Ok(())
    }
}

struct Check<'a> {
    repair: bool,
    scratch: &'a Path,
    report: Report,
}

impl Check<'_> {
    fn mend(&mut self, problem: &str, remedy: &str, mend: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.repair {
            mend()?;
            self.report.notes.push(format!("{problem}: {remedy}"));
        } else {
            self.report.problems.push(format!("{problem}: run `lookalike verify --repair`"));
        }
        Ok(())
    }

    /// A repair upgrades an older format. A mere check does that to a copy, which it returns.
    fn format(&mut self, folder: &Folder) -> Result<Option<Folder>> {
        let format = match damage(folder.format())? {
            Ok(format) => format,
            Err(cause) => {
                let format = upgrade::format_of_journal(folder)?;
                self.mend(&cause, "wrote it again", || folder.set_format(format))?;
                format
            }
        };
        if self.repair {
            self.report.notes.extend(upgrade::run(folder, Losses::Accepted)?);
            return Ok(None);
        }
        if !upgrade::is_due(folder, format) {
            return Ok(None);
        }
        let copy = Folder::lock(self.scratch)?;
        copy_if_present(&folder.journal(), &copy.journal())?;
        copy_if_present(&upgrade::upgraded_journal(folder), &upgrade::upgraded_journal(&copy))?;
        copy_if_present(&folder.sled(), &copy.sled())?;
        copy.set_format(format)?;
        if upgrade::run(&copy, Losses::Accepted)?.is_some() || !aside::list(copy.path()).is_empty() {
            self.mend("the journal, which has an older format, is damaged", "", || Ok(()))?;
        }
        self.report.notes.push("the library has an older format, which the next start brings up to date".into());
        Ok(Some(copy))
    }

    /// `None` when it cannot be told what the library holds.
    fn entries(&mut self, folder: &Folder) -> Result<Option<Pictures>> {
        let copy = self.scratch.join("examined");
        copy_if_present(&folder.sled(), &copy)?;
        let tree = damage(Tree::open(&copy))?;
        let position = tree.as_ref().map(Tree::position).unwrap_or_default();
        let inspection = match damage(Inspection::of(&folder.journal()))? {
            Ok(inspection) => inspection,
            Err(cause) => return self.without_journal(folder, &cause, tree.ok()),
        };
        let mut standing = inspection.standing(position);
        // Without its header, only the journal's contents can say that it is the newer copy.
        if let (None, Standing::Ahead, Ok(tree)) = (inspection.header, standing, &tree)
            && damage(Counters::read(tree))?.is_ok_and(|sled| sled.progress() < inspection.counters.progress())
        {
            standing = Standing::Outdated;
        }
        match (damage(inspection.sound_end())?, standing, tree) {
            (_, Standing::Unrelated, _) => {
                self.report.problems.push(format!("{UNRELATED}: move the wrong one away, then run `verify --repair`"));
                Ok(None)
            }
            (end, Standing::Ahead, Ok(tree)) | (end @ Err(_), Standing::Following, Ok(tree)) => {
                self.trust_sled(folder, &end.err().unwrap_or_else(|| AHEAD.into()), &inspection, &tree).map(Some)
            }
            (Ok(end), _, tree) => self.trust_journal(folder, &inspection, end, tree).map(Some),
            (Err(cause), ..) => {
                let read = |visit: Visitor| journal::latest(&inspection.frames, visit).map(drop);
                let header = inspection.header.unwrap_or_else(Header::of_new_library);
                let problem = format!("{cause}, and sled is unusable too");
                self.mend(&problem, MAY_BE_LOST, || rewrite(folder, header, |visit| salvage::mended(read, visit)))?;
                Pictures::of(|visit| salvage::mended(read, visit)).map(Some)
            }
        }
    }

    fn without_journal(&mut self, folder: &Folder, cause: &str, tree: Option<Tree>) -> Result<Option<Pictures>> {
        let Some(tree) = tree.filter(|tree| tree.position() != Position::default()) else {
            self.report.problems.push(format!("{cause}, and sled is unusable too: restore a backup"));
            return Ok(None);
        };
        let header = tree.position().header;
        self.mend(cause, "wrote the journal again from sled", || rewrite(folder, header, |visit| tree.dump(visit)))?;
        Pictures::of(|visit| tree.dump(visit)).map(Some)
    }

    /// sled has what the journal has lost. It also takes in the readable commits that it had not reached.
    fn trust_sled(&mut self, folder: &Folder, cause: &str, journal: &Inspection, tree: &Tree) -> Result<Pictures> {
        let position = tree.position();
        let is_same_journal = journal.header == Some(position.header)
            || (journal.header.is_none() && journal.standing(position) == Standing::Following);
        let is_complete = if is_same_journal {
            tree.follow(position.header, &journal.frames)?;
            journal.gaps.iter().all(|gap| gap.end <= position.offset)
        } else {
            journal.header.is_some()
        };
        let read = |visit: Visitor| match is_complete {
            true => tree.dump(visit),
            false => salvage::mended(|visit| tree.dump(visit), visit),
        };
        let remedy = if is_complete { "wrote the journal again from sled" } else { MAY_BE_LOST };
        self.mend(cause, remedy, || rewrite(folder, position.header, read))?;
        Pictures::of(read)
    }

    fn trust_journal(
        &mut self,
        folder: &Folder,
        journal: &Inspection,
        end: Position,
        tree: Result<Tree, String>,
    ) -> Result<Pictures> {
        let position = tree.as_ref().map(Tree::position).unwrap_or_default();
        if let Some(tail) = journal.tail() {
            let unreadable = format!("the last {} bytes of the journal fail their checksum", tail.end - tail.start);
            if position == end {
                let harmless = "a crash left them of a write that was never answered, and a start sets them aside";
                self.report.notes.push(format!("{unreadable}: {harmless}"));
            } else {
                self.mend(&format!("{unreadable}, and may hold answered writes"), MAY_BE_LOST, || {
                    aside::copy_aside(&folder.journal(), tail)?;
                    Journal::resume(&folder.journal(), end).map(drop)
                })?;
            }
        }
        let fault = match tree {
            Err(cause) => Some(cause),
            Ok(tree) if journal.standing(position) == Standing::Following => {
                match damage(tree.follow(end.header, &journal.frames).and_then(|()| tree.contents()))? {
                    Ok(contents) => (contents != journal.contents).then(|| DIFFERS.into()),
                    Err(cause) => Some(cause),
                }
            }
            Ok(_) => {
                self.report.notes.push("sled is missing or out of date, and a start builds it again".into());
                None
            }
        };
        if let Some(fault) = fault {
            self.mend(&fault, "rebuilt sled from the journal", || {
                aside::move_aside(&folder.sled())?;
                Tree::open(&folder.sled())?.follow(end.header, &journal.frames)
            })?;
        }
        let sound = Frames { end: end.offset, ..Frames::open(&folder.journal(), journal::MARKER)? };
        Pictures::of(|visit| journal::latest(&sound, visit).map(drop))
    }

    fn originals(&mut self, folder: &Folder, pictures: &Pictures) -> Result<()> {
        self.report.images = pictures.live;
        let files = Files::at(folder.path());
        let hashes = pictures.ids.par_iter().map(|(hash, _)| ContentHash::from_bytes(*hash));
        let is_intact = |hash: &ContentHash| {
            files.original(hash).is_ok_and(|file| file.is_some_and(|bytes| blake3::hash(&bytes) == *hash))
        };
        for hash in hashes.filter(|hash| !is_intact(hash)).collect::<Vec<_>>() {
            if self.repair {
                aside::move_aside(&files.original_path(&hash))?;
            }
            let ids = pictures.ids[hash.as_bytes()].join(", ");
            let remedy = "after `verify --repair`, upload it again";
            self.report.problems.push(format!("the original of {ids} is missing or changed: {remedy}"));
        }

        let held = pictures.ids.keys().copied().map(ContentHash::from_bytes).chain(pictures.released.iter().copied());
        let mut known: HashSet<PathBuf> = held.map(|hash| files.original_path(&hash)).collect();
        known.extend(aside::list(folder.path()));
        let all = walkdir::WalkDir::new(files.originals()).min_depth(2).into_iter().flatten();
        let unused: Vec<PathBuf> = all.map(walkdir::DirEntry::into_path).filter(|path| !known.contains(path)).collect();
        if unused.is_empty() {
            return Ok(());
        }
        let aside = folder.path().join(aside::UNUSED_FOLDER);
        let remedy = if self.repair { "moved to" } else { "`verify --repair` moves them to" };
        self.report.notes.push(format!("{} files belong to no image: {remedy} {}", unused.len(), aside.display()));
        for path in unused.iter().filter(|_| self.repair) {
            fs::create_dir_all(&aside)?;
            fs::rename(path, aside.join(path.file_name().unwrap_or_default()))?;
        }
        Ok(())
    }
}

/// Tells damage, which is a finding, from a failure to look.
fn damage<T>(result: Result<T>) -> Result<Result<T, String>> {
    match result {
        Err(StoreError::Damaged { cause }) => Ok(Err(cause)),
        other => other.map(Ok),
    }
}

/// Makes both copies anew, and keeps the old ones.
fn rewrite(folder: &Folder, follows: Header, fill: impl FnOnce(Visitor) -> Result<()>) -> Result<()> {
    let draft = Journal::draft(&folder.journal(), follows.next(), fill)?;
    aside::link_aside(&folder.journal())?;
    let journal = draft.install(&folder.journal())?;
    aside::move_aside(&folder.sled())?;
    folder.build_sled(&journal)
}
