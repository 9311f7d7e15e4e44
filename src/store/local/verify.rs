//! Checks a stopped library's two copies against each other and its originals against their hashes, and mends
//! either copy from the other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::files::Files;
use super::folder::{Folder, holds_library, refuse_unfinished};
use super::journal::{Journal, Subject, Visitor};
use super::tree::Tree;
use crate::record::ContentHash;
use crate::store::{Blobs, Change, FORMAT, Result, StoreError, encode};

const DIFFERS: &str = "sled differs from the journal";

#[derive(Debug, Default)]
pub struct Report {
    pub images: usize,
    /// What is still wrong.
    pub problems: Vec<String>,
    /// What was mended, and what is harmless.
    pub notes: Vec<String>,
}

/// The last change to each subject, as a hash, with the original of an image.
type Contents = HashMap<Subject, (ContentHash, Option<ContentHash>)>;

pub fn verify(path: &Path, repair: bool) -> Result<Report> {
    refuse_unfinished(path)?;
    if !holds_library(path) && !path.join("journal").exists() {
        return Err(StoreError::NoLibrary { folder: path.to_owned() });
    }
    let mut check = Check { folder: Folder::lock(path)?, repair, report: Report::default() };
    match check.folder.upgrade() {
        Err(StoreError::Damaged { cause }) => {
            check.mend(cause, "wrote it again", |folder| folder.set_format(FORMAT))?;
        }
        other => other?,
    }
    let contents = check.records()?;
    check.originals(&contents)?;
    Ok(check.report)
}

/// The check at each start. After a flipped bit sled can open without complaint, and lack records or hold old ones.
pub(super) fn compare(journal: &Journal, tree: &Tree) -> Result<()> {
    let checksum = |change: &Change| u64::from(crc32fast::hash(&encode(change)));
    let (mut in_journal, mut in_tree) = (HashMap::with_capacity(tree.entries() as usize), 0);
    let (journal_read, tree_read) = rayon::join(
        || {
            journal.read_all(&mut |change| {
                in_journal.insert(Subject::of(&change), checksum(&change));
                Ok(())
            })
        },
        || {
            tree.dump(&mut |change| {
                in_tree += checksum(&change);
                Ok(())
            })
        },
    );
    journal_read.and(tree_read)?;
    if in_journal.into_values().sum::<u64>() == in_tree { Ok(()) } else { Err(StoreError::damaged(DIFFERS)) }
}

struct Check {
    folder: Folder,
    repair: bool,
    report: Report,
}

impl Check {
    fn mend(&mut self, problem: String, remedy: &str, mend: impl FnOnce(&Folder) -> Result<()>) -> Result<()> {
        if self.repair {
            mend(&self.folder)?;
            self.report.notes.push(format!("{problem}: {remedy}"));
        } else {
            self.report.problems.push(format!("{problem}: run `lookalike verify --repair`"));
        }
        Ok(())
    }

    fn records(&mut self) -> Result<Contents> {
        let journal_path = self.folder.journal();
        let tree = damage(Tree::open(&self.folder.sled()))?;
        let position = tree.as_ref().map(Tree::position).unwrap_or_default();
        // As at start-up, sled first catches up with the journal.
        let mut behind = Ok(());
        let journal = damage(Journal::open(&journal_path).and_then(|mut journal| {
            journal.replay(position, &mut |changes, position| {
                if let (Ok(tree), Ok(())) = (&tree, &behind) {
                    behind = tree.apply(&changes, position);
                }
                Ok(())
            })?;
            contents(|visit| journal.read_all(visit))
        }))?;
        let tree = match tree {
            Ok(tree) => damage(behind.and_then(|()| tree.sync()).and_then(|()| contents(|visit| tree.dump(visit))))?
                .map(|contents| (tree, contents)),
            Err(cause) => Err(cause),
        };
        match (journal, tree) {
            (Ok(journal), Ok((_, tree))) if journal == tree => Ok(journal),
            (Ok(journal), tree) => {
                let cause = tree.err().unwrap_or_else(|| DIFFERS.into());
                self.mend(cause, "rebuilt sled from the journal", rebuild_sled)?;
                Ok(journal)
            }
            (Err(cause), Ok((tree, contents))) if self.is_current(&tree) => {
                self.mend(cause, "wrote the journal again from sled", |folder| {
                    keep_aside(&folder.journal(), |from, to| fs::hard_link(from, to))?;
                    let journal = Journal::write(&folder.journal(), position.generation + 2, |visit| tree.dump(visit))?;
                    tree.start_journal(journal.position())?;
                    tree.sync()
                })?;
                Ok(contents)
            }
            (Err(cause), tree) => {
                drop(tree);
                self.salvage(cause)
            }
        }
    }

    /// Whether sled holds all that a damaged journal may hold.
    fn is_current(&self, tree: &Tree) -> bool {
        let length = self.folder.journal().metadata().map_or(0, |journal| journal.len());
        tree.position().offset >= length.max(1)
    }

    /// With both copies damaged, keeps every group of changes that passes its checksum.
    fn salvage(&mut self, cause: String) -> Result<Contents> {
        let path = self.folder.journal();
        if !path.exists() {
            self.report.problems.push(format!("{cause}, and sled is unusable too: restore a backup"));
            return Ok(Contents::new());
        }
        let damaged = Journal::unchecked(&path)?;
        let salvaged = contents(|visit| damaged.salvage(visit).map(drop))?;
        let remedy = "kept every readable change, but some may be lost: compare with a backup";
        self.mend(format!("{cause}, and sled is unusable too"), remedy, |folder| {
            keep_aside(&path, |from, to| fs::hard_link(from, to))?;
            keep_aside(&folder.sled(), |from, to| fs::rename(from, to))?;
            Journal::write(&path, 1, |visit| damaged.salvage(visit).map(drop))?;
            rebuild_sled(folder)
        })?;
        Ok(salvaged)
    }

    fn originals(&mut self, contents: &Contents) -> Result<()> {
        let files = Files::open(self.folder.path())?;
        let mut owners = BTreeMap::<[u8; 32], Vec<&str>>::new();
        for (subject, (_, original)) in contents {
            if let (Subject::Id(id), Some(hash)) = (subject, original) {
                owners.entry(*hash.as_bytes()).or_default().push(id);
                self.report.images += 1;
            }
        }
        let hashes = owners.par_iter().map(|(hash, _)| ContentHash::from_bytes(*hash));
        let is_intact = |hash: &ContentHash| {
            files.original(hash).is_ok_and(|file| file.is_some_and(|bytes| blake3::hash(&bytes) == *hash))
        };
        for hash in hashes.filter(|hash| !is_intact(hash)).collect::<Vec<_>>() {
            if self.repair {
                keep_aside(&files.original_path(&hash), |from, to| fs::rename(from, to))?;
            }
            let ids = owners[hash.as_bytes()].join(", ");
            let problem =
                format!("the original of {ids} is missing or changed: after `verify --repair`, upload it again");
            self.report.problems.push(problem);
        }
        let used: HashSet<PathBuf> =
            owners.keys().map(|hash| files.original_path(&ContentHash::from_bytes(*hash))).collect();
        let all = walkdir::WalkDir::new(files.originals()).min_depth(2).into_iter().flatten();
        let unused: Vec<PathBuf> = all.map(walkdir::DirEntry::into_path).filter(|path| !used.contains(path)).collect();
        if !unused.is_empty() {
            let aside = self.folder.path().join("unused");
            let remedy = if self.repair { "moved to" } else { "harmless; `verify --repair` moves them to" };
            self.report.notes.push(format!("{} files belong to no image: {remedy} {}", unused.len(), aside.display()));
            for path in unused.iter().filter(|_| self.repair) {
                fs::create_dir_all(&aside)?;
                fs::rename(path, aside.join(path.file_name().unwrap_or_default()))?;
            }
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

fn contents(read: impl FnOnce(Visitor) -> Result<()>) -> Result<Contents> {
    let mut contents = Contents::new();
    read(&mut |change| {
        let original = if let Change::Put(image) = &change { Some(image.record.hash) } else { None };
        contents.insert(Subject::of(&change), (blake3::hash(&encode(&change)), original));
        Ok(())
    })?;
    Ok(contents)
}

fn rebuild_sled(folder: &Folder) -> Result<()> {
    keep_aside(&folder.sled(), |from, to| fs::rename(from, to))?;
    Tree::following(&folder.sled(), &mut Journal::open(&folder.journal())?).map(drop)
}

/// A repair destroys nothing: what it replaces stays, under a name that says so.
fn keep_aside(path: &Path, keep: fn(&Path, &Path) -> std::io::Result<()>) -> Result<()> {
    let mut names = (1..).map(|number| path.with_extension(format!("damaged-{number}")));
    match names.find(|name| !name.exists()) {
        Some(name) if path.exists() => Ok(keep(path, &name)?),
        _ => Ok(()),
    }
}
