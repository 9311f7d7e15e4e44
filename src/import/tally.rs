//! An import's progress bar, its reports of single files, and its counts.

use std::fmt;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::http::{Code, UploadResult};
use crate::library::Outcome;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub created: usize,
    pub replaced: usize,
    pub unchanged: usize,
    pub deleted: usize,
    pub skipped: usize,
    pub failed: usize,
    pub unmatched_rows: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} added, {} unchanged, {} failed", self.created, self.unchanged, self.failed)?;
        let others = [
            (self.replaced, "replaced"),
            (self.skipped, "skipped as not pictures"),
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

    pub fn record(&self, result: &UploadResult) {
        let count: fn(&mut Tally) -> &mut usize = match (result.status, &result.error) {
            (Outcome::Created, _) => |tally| &mut tally.created,
            (Outcome::Replaced, _) => |tally| &mut tally.replaced,
            (Outcome::Unchanged, _) => |tally| &mut tally.unchanged,
            (Outcome::Deleted, _) => |tally| &mut tally.deleted,
            (_, Some(problem)) if problem.code == Code::Conflict => {
                return self.fail(&result.id, "its id already holds a different picture; --replace replaces it");
            }
            (_, Some(problem)) => return self.fail(&result.id, &problem.detail),
            (_, None) => {
                return self.fail(&result.id, "its original is missing from the library; import the file again");
            }
        };
        *count(&mut self.tally.lock()) += 1;
        self.bar.inc(1);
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
