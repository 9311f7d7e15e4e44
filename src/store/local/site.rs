//! Each collection but `default` is a data folder of its own, below the server's.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::entries::LocalEntries;
use super::files::{Files, collection_folder, create_private_folder, erase_folder};
use super::folder::{Folder, holds_library};
use super::journal::{Header, Journal};
use crate::store::schema::directory::CollectionId;
use crate::store::{FORMAT, Result, Site, Storage, StoreError};

/// An open sled takes megabytes, however little it holds.
const MOST_AWAKE: usize = 32;

pub struct LocalSite {
    root: PathBuf,
    awake: Arc<Awake>,
}

impl LocalSite {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), awake: Arc::default() }
    }
}

impl Site for LocalSite {
    fn create(&self, collection: CollectionId) -> Result<()> {
        let path = collection_folder(&self.root, collection);
        path.ancestors().take(2).collect::<Vec<_>>().into_iter().rev().try_for_each(create_private_folder)?;
        let folder = Folder::lock(&path)?;
        Journal::write(&folder.journal(), Header::of_new_library(), |_| Ok(()))?;
        folder.set_format(FORMAT)
    }

    fn open(&self, collection: CollectionId) -> Result<Storage> {
        let path = collection_folder(&self.root, collection);
        if !holds_library(&path) && !path.join("journal").exists() {
            return Err(StoreError::damaged(format!("the folder {} is missing", path.display())));
        }
        let entries = LocalEntries::open_among(Folder::open_or_create(&path)?, self.awake.clone())?;
        Ok(Storage { entries, blobs: Arc::new(Files::open(&path)?) })
    }

    fn erase(&self, collection: CollectionId) -> Result<()> {
        Ok(erase_folder(&collection_folder(&self.root, collection))?)
    }
}

pub enum Nap {
    Taken,
    Needless,
    Busy,
}

/// The stores whose sled or preview is open, the earliest first.
#[derive(Default)]
pub struct Awake(Mutex<VecDeque<Weak<LocalEntries>>>);

impl Awake {
    /// Has the earliest close theirs, once there are too many.
    pub fn add(&self, entries: Weak<LocalEntries>) {
        let mut awake = self.0.lock();
        awake.retain(|other| !other.ptr_eq(&entries));
        let excess = (awake.len() + 1).saturating_sub(MOST_AWAKE);
        let earliest = Vec::from_iter(awake.drain(..excess));
        awake.push_back(entries);
        drop(awake);
        let mut has_closed_any = false;
        for one in earliest {
            match one.upgrade().map(|one| one.nap()) {
                Some(Nap::Taken) => has_closed_any = true,
                Some(Nap::Busy) => self.0.lock().push_back(one),
                Some(Nap::Needless) | None => {}
            }
        }
        if has_closed_any {
            // The allocator would keep their buffers for a second, in which hundreds more can be opened.
            mimalloc::collect(true);
        }
    }
}
