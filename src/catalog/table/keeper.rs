//! Decides when the table is fitted and built again, and does both without holding up writes.
//!
//! A new fit is first committed like any other change. Whichever server made it, each one then builds a table for it.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant};

use super::snapshot::Snapshot;
use crate::catalog::fit::SMALL_LIBRARY;
use crate::catalog::{Catalog, Fit, Keeper, Lineup, Summary};
use crate::store::{self, Change, Records, Result, Setting};

/// While writes keep coming, a refit waits until the library has doubled, and for a gap after the last one.
const QUIET: Duration = Duration::from_millis(100);
const BUSY_REFIT_GAP: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(2);

pub struct TableKeeper {
    records: Arc<dyn Records>,
    lineup: Lineup,
    pool: Arc<rayon::ThreadPool>,
    snapshot: Arc<Snapshot>,
    /// The latest fit, which the snapshot may not have yet.
    fit: Arc<Fit>,
    /// Images whose vectors changed since then.
    altered: usize,
    refit_requested: bool,
    last_write: Instant,
    last_fit: Instant,
    not_before: Instant,
    job: Option<Job>,
}

enum Job {
    Fit { result: Receiver<Result<Fit>>, altered: usize },
    Build { result: Receiver<Result<Snapshot>>, backlog: Vec<Change> },
}

impl TableKeeper {
    /// Loads the table. Later rebuilds run in `pool`.
    pub fn open(records: Arc<dyn Records>, lineup: Lineup, pool: Arc<rayon::ThreadPool>) -> Result<Self> {
        let is_small = records.page("", SMALL_LIBRARY)?.len() < SMALL_LIBRARY;
        let stored = records.setting(Setting::Fit)?.filter(|_| !is_small);
        let fit = Arc::new(match &stored {
            Some(bytes) => Fit::decode(bytes, &lineup)?,
            None => Fit::learn(&*records, &lineup)?,
        });
        let snapshot = Snapshot::load(fit.clone(), store::pages(&*records), fit.images())?;
        let Summary { images, missing, .. } = snapshot.summary;
        let described = images - missing.into_iter().max().unwrap_or(0);
        let altered = if stored.is_some() { described.abs_diff(fit.images()) } else { images };
        let (snapshot, now) = (Arc::new(snapshot), Instant::now());
        Ok(Self {
            records,
            lineup,
            pool,
            snapshot,
            fit,
            altered,
            refit_requested: false,
            last_write: now,
            last_fit: now,
            not_before: now,
            job: None,
        })
    }

    fn is_small(&self) -> bool {
        self.snapshot.summary.images < SMALL_LIBRARY
    }

    fn needs_fit(&self) -> bool {
        let drifted = 4 * self.altered >= self.fit.images() || self.fit.images() < SMALL_LIBRARY;
        self.altered > 0 && !self.is_small() && (drifted || self.refit_requested)
    }

    fn needs_build(&self) -> bool {
        *self.snapshot.fit() != *self.fit || 4 * self.snapshot.churn > self.snapshot.summary.images.max(SMALL_LIBRARY)
    }

    fn spawn<T: Send + 'static>(&self, work: impl FnOnce(&dyn Records) -> T + Send + 'static) -> Receiver<T> {
        let ((sender, receiver), records) = (std::sync::mpsc::channel(), self.records.clone());
        self.pool.spawn(move || drop(sender.send(work(&*records))));
        receiver
    }

    fn start_job(&mut self) {
        let is_quiet = self.last_write.elapsed() > QUIET;
        let has_new_fit = *self.snapshot.fit() != *self.fit;
        let images = self.snapshot.summary.images;
        let has_doubled = self.altered >= self.fit.images() && self.last_fit.elapsed() > BUSY_REFIT_GAP;
        if !has_new_fit && self.needs_fit() && (is_quiet || self.refit_requested || has_doubled) {
            let lineup = self.lineup.clone();
            self.job = Some(Job::Fit {
                result: self.spawn(move |records| Fit::learn(records, &lineup)),
                altered: self.altered,
            });
            (self.refit_requested, self.last_fit) = (false, Instant::now());
        } else if has_new_fit
            || (self.needs_build() && (is_quiet || 2 * self.snapshot.churn > images) && !self.needs_fit())
        {
            let fit = self.fit.clone();
            let result = self.spawn(move |records| Snapshot::load(fit, store::pages(records), images));
            self.job = Some(Job::Build { result, backlog: Vec::new() });
        }
    }

    fn replace(&mut self, mut rebuilt: Snapshot) {
        let old = self.snapshot.summary;
        rebuilt.summary.revision = old.revision;
        rebuilt.summary.retired_bytes = old.retired_bytes + old.bytes;
        self.snapshot = Arc::new(rebuilt);
    }

    fn refit_now(&mut self) -> Result<()> {
        // Rows first: another server's write in between is then still news to the table, and fits it again.
        let pages: Vec<_> = store::pages(&*self.records).collect();
        let fit = Arc::new(Fit::learn(&*self.records, &self.lineup)?);
        self.replace(Snapshot::load(fit.clone(), pages.into_iter(), SMALL_LIBRARY)?);
        (self.fit, self.job) = (fit, None);
        Ok(())
    }

    /// A finished job's result. One that failed is tried again later.
    fn finished<T>(&mut self, result: Result<Result<T>, TryRecvError>) -> Option<T> {
        match result {
            Err(TryRecvError::Empty) => return None,
            Ok(Ok(done)) => return Some(done),
            Ok(Err(error)) => tracing::warn!(%error, "the table could not be rebuilt"),
            Err(TryRecvError::Disconnected) => {}
        }
        (self.job, self.not_before) = (None, Instant::now() + RETRY);
        None
    }
}

impl Keeper for TableKeeper {
    fn catalog(&self) -> Arc<dyn Catalog> {
        self.snapshot.clone()
    }

    fn apply(&mut self, changes: &[Change]) {
        let (next, altered) = self.snapshot.after(changes);
        self.snapshot = Arc::new(next);
        self.altered += altered;
        self.last_write = Instant::now();
        if let Some(Job::Build { backlog, .. }) = &mut self.job {
            backlog.extend_from_slice(changes);
        }
        for change in changes {
            if let Change::Set(Setting::Fit, bytes) = change
                && !self.is_small()
                && let Ok(fit) = Fit::decode(bytes, &self.lineup)
            {
                let covered = match self.job.take_if(|job| matches!(job, Job::Fit { .. })) {
                    Some(Job::Fit { altered, .. }) => altered,
                    _ => self.altered,
                };
                (self.fit, self.altered) = (Arc::new(fit), self.altered - covered);
            }
        }
        if altered > 0
            && self.is_small()
            && let Err(error) = self.refit_now()
        {
            tracing::warn!(%error, "the table could not be fitted");
        }
    }

    fn tend(&mut self) -> Option<Change> {
        match &self.job {
            None if Instant::now() >= self.not_before => self.start_job(),
            None => {}
            // The job stays until the fit comes back as a change; if it never does, the empty channel says so.
            Some(Job::Fit { result, .. }) => return self.finished(result.try_recv()).map(|fit| fit.to_change()),
            Some(Job::Build { result, .. }) => {
                let rebuilt = self.finished(result.try_recv())?;
                if let Some(Job::Build { backlog, .. }) = self.job.take() {
                    tracing::debug!(images = rebuilt.summary.images, "rebuilt the table");
                    self.replace(rebuilt.after(&backlog).0);
                }
            }
        }
        None
    }

    fn request_refit(&mut self) {
        self.refit_requested = self.altered > 0 && !self.is_small();
    }

    fn is_busy(&self) -> bool {
        self.needs_fit() || matches!(self.job, Some(Job::Fit { .. })) || *self.snapshot.fit() != *self.fit
    }
}
