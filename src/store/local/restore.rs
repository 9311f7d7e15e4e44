//! Makes a data folder from a backup, all or nothing.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::files::{Files, create_private_folder, sync_parent};
use super::folder::{Folder, LOCK_FILE, RESTORING_FILE};
use super::journal::Journal;
use super::tree::Tree;
use crate::store::archive::{self, Totals};
use crate::store::{FORMAT, Result, StoreError};

/// All that a restore writes between its marker's creation and removal.
const WRITTEN: [&str; 6] = ["lookalike-format", "format.new", "journal", "journal.new", "sled", "originals"];

/// Works inside `path`, which may be a mounted volume. A marker keeps a server from taking the remains of an
/// interrupted restore for a library, and lets the next restore clear them.
pub fn restore(input: impl Read, path: &Path) -> Result<Totals> {
    let (existed, marker) = (path.exists(), path.join(RESTORING_FILE));
    let is_harmless = |entry: fs::DirEntry| entry.file_name() == "lost+found" || entry.file_name() == LOCK_FILE;
    if existed && !marker.exists() && !path.read_dir()?.flatten().all(is_harmless) {
        return Err(StoreError::NotEmpty { place: format!("the folder {}", path.display()) });
    }
    create_private_folder(path)?;
    let folder = Folder::lock(path)?;
    File::create(&marker)?;
    sync_parent(&marker)?;
    clear(path)?;
    let totals = fill(input, &folder);
    if totals.is_err() {
        clear(path)?;
        fs::remove_file(path.join(LOCK_FILE))?;
    }
    fs::remove_file(&marker)?;
    sync_parent(&marker)?;
    if totals.is_err() && !existed {
        fs::remove_dir(path)?;
    }
    totals
}

fn fill(input: impl Read, folder: &Folder) -> Result<Totals> {
    let (files, mut totals) = (Files::open(folder.path())?, Totals::default());
    let mut journal = Journal::write(&folder.journal(), 1, |visit| {
        totals = archive::unpack(input, &files, &mut |changes| changes.iter().cloned().try_for_each(&mut *visit))?;
        Ok(())
    })?;
    Tree::following(&folder.sled(), &mut journal)?;
    folder.set_format(FORMAT)?;
    Ok(totals)
}

fn clear(folder: &Path) -> io::Result<()> {
    let remove = |path: PathBuf| if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    WRITTEN.into_iter().map(|name| folder.join(name)).filter(|path| path.exists()).try_for_each(remove)
}
