//! Makes a data folder from a backup, all or nothing.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use super::files::{COLLECTIONS_FOLDER, Files, create_private_folder, remove_if_present, sync_parent};
use super::folder::{Folder, LOCK_FILE, RESTORING_FILE};
use super::journal::{Header, Journal, visit_all};
use super::site::LocalSite;
use crate::store::archive::Totals;
use crate::store::{FORMAT, Result, StoreError, unpack};

/// All that a restore writes between its marker's creation and removal.
const WRITTEN: [&str; 7] =
    ["lookalike-format", "format.new", "journal", "journal.new", "sled", "originals", COLLECTIONS_FOLDER];

/// Works inside `path`, which may be a mounted volume. A marker keeps a server from taking the remains of an
/// interrupted restore for a library, and lets the next restore clear them.
pub fn restore(input: impl Read, path: &Path) -> Result<Totals> {
    let existed = path.exists();
    let marker = path.join(RESTORING_FILE);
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
    let files = Files::open(folder.path())?;
    let mut totals = Totals::default();
    let journal = Journal::write(&folder.journal(), Header::of_new_library(), |visit| {
        totals = unpack::all(input, &LocalSite::new(folder.path()), &files, &mut |changes| visit_all(changes, visit))?;
        Ok(())
    })?;
    folder.build_sled(&journal)?;
    folder.set_format(FORMAT)?;
    Ok(totals)
}

fn clear(folder: &Path) -> io::Result<()> {
    WRITTEN.into_iter().try_for_each(|name| remove_if_present(&folder.join(name)).map(drop))
}
