//! Makes a data folder from a backup, all or nothing.

use std::fs;
use std::io::Read;
use std::path::Path;

use super::files::{Files, create_private_folder};
use super::folder::Folder;
use super::journal::Journal;
use crate::store::archive::{self, Totals};
use crate::store::{FORMAT, Result, StoreError};

/// Works inside `path`, which may be a mounted volume. The journal gets its name only after the whole archive was
/// read, so until then the folder holds no images. sled is filled from the journal when the library is opened.
pub fn restore(input: impl Read, path: &Path) -> Result<Totals> {
    let existed = path.exists();
    if existed && path.read_dir()?.flatten().any(|entry| entry.file_name() != "lost+found") {
        return Err(StoreError::NotEmpty { place: format!("the folder {}", path.display()) });
    }
    create_private_folder(path)?;
    let folder = Folder::lock(path)?;
    let files = Files::open(path)?;
    let mut totals = Totals::default();
    let written = Journal::write(&folder.journal(), 1, |visit| {
        totals = archive::unpack(input, &files, &mut |changes| changes.iter().cloned().try_for_each(&mut *visit))?;
        Ok(())
    });
    if let Err(error) = written {
        fs::remove_dir_all(files.originals())?;
        fs::remove_file(path.join("lock"))?;
        if !existed {
            fs::remove_dir(path)?;
        }
        return Err(error);
    }
    folder.set_format(FORMAT)?;
    super::LocalRecords::open(folder)?;
    Ok(totals)
}
