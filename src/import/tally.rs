//! An import's progress bar, its reports of single files, and its counts.

use std::fmt;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::Refusal;
use crate::edit::upload::{Applied, Outcome};

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub created: usize,
    pub replaced: usize,
    pub unchanged: usize,
    /// Images that were there, and whose labels, metadata or `exif` changed.
    pub updated: usize,
    pub deleted: usize,
    pub skipped: usize,
    /// Files and folders that are hidden, the system's, or excluded.
    pub left_out: usize,
    pub failed: usize,
    pub unmatched_rows: usize,
    /// The id of the change that undoes the import, if it changed anything.
    pub change: Option<String>,
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} added, {} unchanged, {} failed", self.created, self.unchanged, self.failed)?;
        let others = [
            (self.replaced, "replaced"),
            (self.updated, "with new labels or metadata"),
            (self.skipped, "skipped as not pictures"),
            (self.left_out, "hidden, system or excluded files and folders left out"),
            (self.deleted, "left out as deleted earlier (--restore brings them back)"),
            (self.unmatched_rows, "rows that match no picture"),
        ];
        others
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| write!(formatter, ", {count} {what}"))
    }
}

pub struct Progress {
    bar: ProgressBar,
    tally: Mutex<Tally>,
}

impl Progress {
    pub fn new(files: usize) -> Self {
        let style = ProgressStyle::with_template("importing {wide_bar} {human_pos}/{human_len}, {eta} left");
        let bar = ProgressBar::new(files as u64).with_style(style.expect("the template is valid"));
        Self { bar, tally: Mutex::default() }
    }

    pub fn record(&self, id: &str, result: Result<Applied, Refusal>) {
        let applied = match result {
            Ok(applied) => applied,
            Err(Refusal::Conflict) => {
                return self.fail(id, "its id already holds a different picture; --replace replaces it");
            }
            Err(Refusal::NoImage) => return self.fail(id, "it was deleted meanwhile"),
            Err(Refusal::BadPicture(cause) | Refusal::Other(cause)) => return self.fail(id, &cause),
        };
        let mut tally = self.tally.lock();
        match applied.outcome {
            Outcome::Created => tally.created += 1,
            Outcome::Replaced => tally.replaced += 1,
            Outcome::Unchanged => tally.unchanged += 1,
            Outcome::Deleted => tally.deleted += 1,
            Outcome::Needed | Outcome::Failed => {
                drop(tally);
                return self.fail(id, "its original is missing from the library; import the file again");
            }
        }
        tally.updated += usize::from(applied.updated);
        self.bar.inc(1);
    }

    pub fn note_change(&self, change: Option<String>) {
        if change.is_some() {
            self.tally.lock().change = change;
        }
    }

    pub fn skip(&self) {
        self.tally.lock().skipped += 1;
        self.bar.inc(1);
    }

    pub fn fail(&self, name: &str, cause: &str) {
        self.tally.lock().failed += 1;
        self.bar.inc(1);
        self.bar.suspend(|| eprintln!("failed: {name:?}: {cause}"));
    }

    pub fn unmatched(&self, line: usize, id: &str) {
        self.tally.lock().unmatched_rows += 1;
        self.bar.suspend(|| eprintln!("line {line} of the metadata file matches no picture: {id:?}"));
    }

    pub fn finish(self) -> Tally {
        self.bar.finish_and_clear();
        self.tally.into_inner()
    }
}
