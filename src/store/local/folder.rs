//! The data folder: its layout, its format number and its lock.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::files::{create_private_folder, sync_parent};
use super::journal::Journal;
use super::migrate;
use crate::store::{FORMAT, Result, StoreError};

const FORMAT_FILE: &str = "lookalike-format";
pub const LOCK_FILE: &str = "lock";
/// There from the start of a restore to its end.
pub const RESTORING_FILE: &str = "restore-unfinished";

pub fn holds_library(path: &Path) -> bool {
    path.join(FORMAT_FILE).exists()
}

pub fn refuse_unfinished(path: &Path) -> Result<()> {
    if path.join(RESTORING_FILE).exists() {
        Err(StoreError::UnfinishedRestore { folder: path.to_owned() })
    } else {
        Ok(())
    }
}

pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn open_or_create(path: &Path) -> Result<Self> {
        create_private_folder(path)?;
        let folder = Self::lock(path)?;
        refuse_unfinished(path)?;
        if !holds_library(path) {
            if folder.sled().exists() || (path.join("originals").exists() && folder.journal().exists()) {
                return Err(StoreError::damaged(format!("the file {FORMAT_FILE} is missing")));
            }
            if path.join("originals").exists() {
                return Err(StoreError::NotEmpty { place: format!("{}, which holds no library,", path.display()) });
            }
            if !folder.journal().exists() {
                Journal::write(&folder.journal(), 1, |_| Ok(()))?;
            }
            folder.set_format(FORMAT)?;
        }
        folder.upgrade()?;
        Ok(folder)
    }

    pub fn lock(path: &Path) -> Result<Self> {
        let lock_path = path.join(LOCK_FILE);
        let mut lock = File::options().create(true).append(true).open(&lock_path)?;
        match lock.try_lock() {
            Ok(()) => {
                // The process id only improves a message, so a full disk may lose it.
                let _ = lock.set_len(0).and_then(|()| write!(lock, "{}", std::process::id()));
                Ok(Self { path: path.to_owned(), _lock: lock })
            }
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse {
                folder: path.to_owned(),
                process: fs::read_to_string(lock_path).unwrap_or_default(),
            }),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub fn upgrade(&self) -> Result<()> {
        let found = fs::read_to_string(self.path.join(FORMAT_FILE)).ok().and_then(|text| text.trim().parse().ok());
        let found = found.filter(|&found| found > 0);
        let found =
            found.ok_or_else(|| StoreError::damaged(format!("the file {FORMAT_FILE} holds no format number")))?;
        migrate::run(migrate::STEPS, &self.path, found, |reached| self.set_format(reached))
    }

    pub fn set_format(&self, format: u32) -> Result<()> {
        let (draft, target) = (self.path.join("format.new"), self.path.join(FORMAT_FILE));
        let mut file = File::create(&draft)?;
        writeln!(file, "{format}")?;
        file.sync_all()?;
        fs::rename(draft, &target)?;
        Ok(sync_parent(&target)?)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal")
    }

    pub fn sled(&self) -> PathBuf {
        self.path.join("sled")
    }
}
