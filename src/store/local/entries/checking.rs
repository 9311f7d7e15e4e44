//! The comparison of the journal and sled, where a start has put it off.

use std::io;
use std::sync::Arc;

use super::LocalEntries;
use crate::store::local::opening::{self, Opened};
use crate::store::local::preview::Preview;
use crate::store::{Result, StoreError};

/// One reads the journal, and two read sled.
const CHECKING_THREADS: usize = 3;

impl LocalEntries {
    /// Nothing is written before this has passed. It is tried again unless it finds damage.
    pub(super) fn check(&self) -> Result<()> {
        if let Some(checked) = self.checked.get() {
            return checked.clone();
        }
        let _alone = self.rewriting.lock();
        if let Some(checked) = self.checked.get() {
            return checked.clone();
        }
        // On threads of its own, since a pool's may all be waiting here, or take up other work that comes here too.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(CHECKING_THREADS).build().map_err(io::Error::other)?;
        let compared = std::thread::scope(|scope| scope.spawn(|| pool.install(|| self.compare())).join());
        let compared = compared.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        match &compared {
            Ok(()) => {}
            Err(error @ StoreError::Damaged { .. }) => {
                tracing::error!(folder = %self.folder.path().display(), %error, "the library takes no more writes");
                // The next start then checks first, and mends what it can.
                let _ = self.folder.remove_table();
            }
            Err(_) => return compared,
        }
        self.checked.get_or_init(|| compared).clone()
    }

    fn compare(&self) -> Result<()> {
        if !self.began_without_sled {
            *self.live_bytes.lock() = self.with_tree(|tree| opening::check(&self.folder, tree))?;
            return Ok(());
        }
        let Opened { tree, journal, live_bytes } = opening::open(&self.folder)?;
        *self.live_bytes.lock() = live_bytes.unwrap_or(journal.end().offset);
        *self.tree.write() = Some(tree);
        *self.journal.lock() = journal;
        *self.preview.lock() = None;
        self.note_awake();
        Ok(())
    }

    /// `None` once reads go to sled, which is then fit to be opened.
    pub(super) fn preview(&self) -> Result<Option<Arc<Preview>>> {
        if !self.began_without_sled || self.checked.get().is_some() {
            return Ok(None);
        }
        let preview = self.preview.lock().clone();
        if preview.is_none() {
            self.check()?;
        }
        Ok(preview)
    }
}
