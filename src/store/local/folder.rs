//! The data folder: its layout, its format number and its lock.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::files::{create_private_folder, remove_if_present, sync_parent};
use super::journal::{Header, Journal};
use super::table_file::{self, TABLE_FILE};
use super::tree::Tree;
use super::upgrade;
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
    _lock: Option<File>,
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
                Journal::write(&folder.journal(), Header::of_new_library(), |_| Ok(()))?;
            }
            folder.set_format(upgrade::format_of_journal(&folder)?)?;
        }
        upgrade::run(&folder, upgrade::Losses::Refused)?;
        Ok(folder)
    }

    pub fn lock(path: &Path) -> Result<Self> {
        let mut lock = File::options().create(true).append(true).open(path.join(LOCK_FILE))?;
        take_lock(&lock, path)?;
        // The process id only improves a message, so a full disk may lose it.
        let _ = lock.set_len(0).and_then(|()| write!(lock, "{}", std::process::id()));
        Ok(Self { path: path.to_owned(), _lock: Some(lock) })
    }

    /// Keeps servers out without writing anything. A folder without a lock file has none running.
    pub fn lock_for_reading(path: &Path) -> Result<Self> {
        let lock = File::open(path.join(LOCK_FILE)).ok();
        if let Some(lock) = &lock {
            take_lock(lock, path)?;
        }
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub fn format(&self) -> Result<u32> {
        let found = fs::read_to_string(self.path.join(FORMAT_FILE)).ok().and_then(|text| text.trim().parse().ok());
        match found {
            Some(found @ 1..=FORMAT) => Ok(found),
            Some(found @ 1..) => Err(StoreError::NewerFormat { found }),
            _ => Err(StoreError::damaged(format!("the file {FORMAT_FILE} holds no format number"))),
        }
    }

    pub fn set_format(&self, format: u32) -> Result<()> {
        let draft = self.path.join("format.new");
        let target = self.path.join(FORMAT_FILE);
        let mut file = File::create(&draft)?;
        writeln!(file, "{format}")?;
        file.sync_all()?;
        fs::rename(draft, &target)?;
        Ok(sync_parent(&target)?)
    }

    /// Fills a sled that does not exist yet.
    pub fn build_sled(&self, journal: &Journal) -> Result<()> {
        Tree::open(&self.sled())?.follow(journal.end().header, &journal.freeze()?)
    }

    /// Clears what an interrupted rewrite left.
    pub fn remove_drafts(&self) -> Result<()> {
        for draft in [self.journal().with_extension("new"), self.sled_draft(), self.sled_discarded()] {
            if remove_if_present(&draft)? {
                sync_parent(&draft)?;
            }
        }
        table_file::remove_drafts(&self.path)
    }

    pub fn remove_table(&self) -> Result<()> {
        let table = self.path.join(TABLE_FILE);
        if remove_if_present(&table)? {
            sync_parent(&table)?;
        }
        Ok(())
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

    pub fn sled_draft(&self) -> PathBuf {
        self.path.join("sled.new")
    }

    /// A folder cannot be removed in one step, but it can be renamed to this.
    pub fn sled_discarded(&self) -> PathBuf {
        self.path.join("sled.discarded")
    }
}

fn take_lock(lock: &File, folder: &Path) -> Result<()> {
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => StoreError::InUse {
            folder: folder.to_owned(),
            process: fs::read_to_string(folder.join(LOCK_FILE)).unwrap_or_default(),
        },
        TryLockError::Error(error) => error.into(),
    })
}
