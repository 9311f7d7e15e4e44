//! Ties a table's file to its place in the journal.

use std::io;

use bytes::Bytes;

use super::{JOURNAL_SLACK, LocalEntries};
use crate::index::Shelf;
use crate::store::local::table_file::{Bookmark, Draft, Saved};
use crate::store::local::{files, journal};
use crate::store::{Change, Key, Result, TableDraft, TableFiles};

impl TableFiles for LocalEntries {
    fn saved(&self, is_wanted: &dyn Fn(&Key) -> bool) -> Option<(Vec<Bytes>, Vec<Change>)> {
        let saved = Saved::open(self.folder.path())?;
        let offset = saved.bookmark().offset;
        let header = self.journal.lock().end().header;
        let frames = self.frozen().ok()?;
        // Taking in more would be no quicker than building it again.
        let is_recent = frames.end.checked_sub(offset)? <= (offset / 3).max(JOURNAL_SLACK);
        if !is_recent || Bookmark::at(header, offset, &frames).ok()? != saved.bookmark() {
            return None;
        }
        let changes = journal::changes_from(&frames, offset, is_wanted).ok()?;
        Some((saved.arrays()?, changes))
    }

    fn draft(&self, bytes: u64) -> Result<Box<dyn TableDraft + '_>> {
        self.check()?;
        files::need_room(self.folder.path(), 2 * files::RESERVE + bytes)?;
        // Under the write lock, sled has all that the journal has.
        let _no_writes = self.live_bytes.lock();
        let end = self.journal.lock().end();
        let bookmark = Bookmark::at(end.header, end.offset, &self.frozen()?)?;
        Ok(Box::new(LocalDraft { entries: self, draft: Draft::new(self.folder.path(), bookmark)? }))
    }

    fn check_store(&self) -> Result<()> {
        self.check()
    }

    fn check_reads(&self) -> Result<()> {
        if self.preview()?.is_some() { Ok(()) } else { self.check() }
    }

    fn is_store_damaged(&self) -> bool {
        matches!(self.checked.get(), Some(Err(_)))
    }
}

struct LocalDraft<'a> {
    entries: &'a LocalEntries,
    draft: Draft,
}

impl Shelf for LocalDraft<'_> {
    fn extend(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.draft.extend(bytes)
    }

    fn finish(&mut self) -> io::Result<Bytes> {
        self.draft.finish()
    }
}

impl TableDraft for LocalDraft<'_> {
    /// One that was begun before the journal was rewritten is of no use, and may hold what has been erased.
    fn save(self: Box<Self>) -> Result<()> {
        let _no_rewrite = self.entries.rewriting.lock();
        if self.entries.journal.lock().end().header == self.draft.bookmark().header {
            self.draft.install(self.entries.folder.path())?;
        }
        Ok(())
    }
}
