//! Rebuilds the table in the background, for a new fit or after much churn, and replays the writes that came meanwhile.

use std::sync::Arc;

use super::base::{self, Build};
use super::snapshot::Snapshot;
use crate::catalog::refit::{QUIET, SMALL_LIBRARY};
use crate::catalog::task::Task;
use crate::catalog::updater::{Backend, Pace};
use crate::catalog::{Catalog, Fit};
use crate::store::{Change, Entries, Result};

pub struct TableBackend {
    entries: Arc<dyn Entries>,
    pool: Arc<rayon::ThreadPool>,
    snapshot: Arc<Snapshot>,
    rebuilding: Task<Snapshot>,
    backlog: Vec<Change>,
}

impl TableBackend {
    pub fn open(entries: Arc<dyn Entries>, fit: &Arc<Fit>, pool: Arc<rayon::ThreadPool>) -> Result<Self> {
        let snapshot = Arc::new(match entries.table_files().and_then(|files| base::saved(files, fit)) {
            Some(saved) => saved,
            None => Build { entries: &*entries, fit: fit.clone(), earlier: None }.run()?,
        });
        Ok(Self { entries, pool, snapshot, rebuilding: Task::idle(), backlog: Vec::new() })
    }

    fn is_worn(&self, pace: Pace) -> bool {
        let Snapshot { churn, summary, .. } = &*self.snapshot;
        let can_wait = pace.since_change <= QUIET && 2 * churn <= summary.images;
        4 * churn > summary.images.max(SMALL_LIBRARY) && !can_wait && !pace.is_refit_ahead
    }

    fn replace(&mut self, mut rebuilt: Snapshot) {
        let old = &self.snapshot.summary;
        rebuilt.summary.retired_bytes = old.retired_bytes + old.bytes;
        self.snapshot = Arc::new(rebuilt);
        self.rebuilding.end();
        self.backlog = Vec::new();
    }
}

impl Backend for TableBackend {
    fn catalog(&self) -> Arc<dyn Catalog> {
        self.snapshot.clone()
    }

    fn apply(&mut self, changes: &[Change], _: &Arc<Fit>) -> Result<()> {
        self.snapshot = Arc::new(self.snapshot.after(changes)?);
        if self.rebuilding.is_running() {
            self.backlog.extend_from_slice(changes);
        }
        Ok(())
    }

    fn reload(&mut self, fit: &Arc<Fit>) -> Result<()> {
        self.replace(Build { entries: &*self.entries, fit: fit.clone(), earlier: Some(&self.snapshot) }.run()?);
        Ok(())
    }

    fn step(&mut self, fit: &Arc<Fit>, pace: Pace) {
        if let Some(rebuilt) = self.rebuilding.poll() {
            tracing::debug!(images = rebuilt.summary.images, "rebuilt the table");
            match rebuilt.after(&self.backlog) {
                Ok(current) => self.replace(current),
                Err(error) => tracing::warn!(%error, "the table could not be rebuilt"),
            }
        } else if self.rebuilding.may_start() && (self.is_busy(fit) || self.is_worn(pace)) {
            let entries = self.entries.clone();
            let fit = fit.clone();
            let earlier = self.snapshot.clone();
            self.backlog = Vec::new();
            self.rebuilding.start(&self.pool, move || Build { entries: &*entries, fit, earlier: Some(&earlier) }.run());
        }
    }

    fn is_busy(&self, fit: &Arc<Fit>) -> bool {
        self.snapshot.fit != *fit
    }
}
