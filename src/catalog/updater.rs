//! Keeps a catalog in step with the store, and fits its normalisers without holding up writes.
//!
//! A new fit is first committed like any other change. Whichever server made it, each one then takes it up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::postgres::PgvectorBackend;
use super::refit::{Drift, SMALL_LIBRARY};
use super::table::TableBackend;
use super::task::Task;
use super::{Catalog, Column, Fit, registry};
use crate::descriptor::Descriptor;
use crate::store::postgres::Database;
use crate::store::{Change, Entries, KeyRange, Part, Result};

/// Where a library is searched.
pub enum Searched {
    InMemory,
    InDatabase(Arc<Database>),
}

/// What differs between a table in memory and pgvector. `fit` is always the library's latest.
pub(super) trait Backend: Send {
    fn catalog(&self) -> Arc<dyn Catalog>;
    fn apply(&mut self, changes: &[Change], fit: &Arc<Fit>) -> Result<()>;
    /// Reads the library again, before it returns.
    fn reload(&mut self, fit: &Arc<Fit>) -> Result<()>;
    /// Starts and finishes its own background work. Never blocks for long.
    fn step(&mut self, fit: &Arc<Fit>, pace: Pace);
    /// Whether work is due or running that may change rankings.
    fn is_busy(&self, fit: &Arc<Fit>) -> bool;
}

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// Since a picture last came, changed or went.
    pub since_change: Duration,
    /// Whatever is built now will soon be built again.
    pub is_refit_ahead: bool,
}

pub struct Updater {
    entries: Arc<dyn Entries>,
    descriptors: Vec<Descriptor>,
    pool: Arc<rayon::ThreadPool>,
    backend: Box<dyn Backend>,
    fit: Arc<Fit>,
    is_fit_stored: bool,
    is_refit_requested: bool,
    learning: Task<Fit>,
    /// The latest revision, and when it was first seen.
    revision: u64,
    last_change: Instant,
    last_refit: Instant,
}

impl Updater {
    /// Registers the descriptors, and makes a column of each that can be searched. Background work runs in `pool`.
    pub fn open(
        entries: Arc<dyn Entries>,
        descriptors: &[Descriptor],
        searched: Searched,
        pool: Arc<rayon::ThreadPool>,
    ) -> Result<Self> {
        let (fit, is_fit_stored) = current_fit(&*entries, descriptors)?;
        let backend: Box<dyn Backend> = match searched {
            Searched::InMemory => Box::new(TableBackend::open(entries.clone(), &fit, pool.clone())?),
            Searched::InDatabase(database) => Box::new(PgvectorBackend::open(database, &fit)?),
        };
        Ok(Self {
            revision: backend.catalog().summary().revision,
            descriptors: descriptors.to_vec(),
            is_refit_requested: false,
            learning: Task::idle(),
            last_change: Instant::now(),
            last_refit: Instant::now(),
            entries,
            pool,
            backend,
            fit,
            is_fit_stored,
        })
    }

    pub fn catalog(&self) -> Arc<dyn Catalog> {
        self.backend.catalog()
    }

    /// Forgets all that it knew. It may take the write lock.
    pub fn reload(&mut self) -> Result<()> {
        self.learning.end();
        (self.fit, self.is_fit_stored) = current_fit(&*self.entries, &self.descriptors)?;
        self.backend.reload(&self.fit)
    }

    /// Takes in committed changes, this server's or another's. After an error, only a reload is safe.
    pub fn apply(&mut self, changes: &[Change]) -> Result<()> {
        if changes.iter().any(|change| change.key.is(Part::Descriptor)) && self.has_other_callers_columns()? {
            return self.reload();
        }
        if let Some(fit) = self.fit.after(changes)? {
            self.learning.end();
            self.fit = Arc::new(fit);
            self.is_fit_stored = true;
        }
        self.backend.apply(changes, &self.fit)?;
        self.note_revision();
        Ok(())
    }

    /// Starts and finishes background work, and returns changes to commit. Never blocks for long.
    pub fn step(&mut self) -> Vec<Change> {
        let since_change = self.last_change.elapsed();
        let is_refit_ahead = self.drift().is_due() || self.learning.is_running();
        self.backend.step(&self.fit, Pace { since_change, is_refit_ahead });
        self.note_revision();
        self.is_refit_requested &= self.drift().is_due();

        let has_taken_up_fit = *self.catalog().fit() == *self.fit;
        let should_start = self.drift().should_start(self.last_change.elapsed(), self.last_refit.elapsed());
        if self.learning.may_start() && should_start && has_taken_up_fit {
            let entries = self.entries.clone();
            let fit = self.fit.clone();
            self.learning.start(&self.pool, move || Fit::learn(&*entries, fit.columns()));
            self.is_refit_requested = false;
            self.last_refit = Instant::now();
        }
        // The task ends when its fit comes back as a change.
        self.learning.poll().map(|fit| fit.to_changes()).unwrap_or_default()
    }

    /// Asks for new normalisers if any picture has changed since the last ones.
    pub fn request_refit(&mut self) {
        self.is_refit_requested = true;
    }

    /// Whether work is due or running that may change rankings.
    pub fn is_busy(&self) -> bool {
        self.drift().is_due() || self.learning.is_running() || self.backend.is_busy(&self.fit)
    }

    fn has_other_callers_columns(&self) -> Result<bool> {
        let held = self.fit.columns().iter().filter(|column| !column.is_computed());
        Ok(!held.eq(&callers_columns(&*self.entries)?))
    }

    fn drift(&self) -> Drift {
        let catalog = self.catalog();
        if catalog.summary().images < SMALL_LIBRARY {
            return Drift::default();
        }
        Drift {
            fitted: self.fit.images(),
            unseen: catalog.summary().revision.saturating_sub(self.fit.revision()) as usize,
            is_unstored: !self.is_fit_stored,
            is_requested: self.is_refit_requested,
            is_outgrown: self.fit.is_outgrown(catalog.summary()),
        }
    }

    /// A small library is fitted here and now, by each server for itself.
    fn note_revision(&mut self) {
        let catalog = self.catalog();
        let summary = catalog.summary();
        if summary.revision != self.revision {
            self.revision = summary.revision;
            self.last_change = Instant::now();
        }
        let is_outdated = summary.revision > self.fit.revision() || self.is_fit_stored;
        if summary.images < SMALL_LIBRARY
            && is_outdated
            && let Err(error) = self.refit_now()
        {
            tracing::debug!(%error, "the library could not be fitted");
        }
    }

    fn refit_now(&mut self) -> Result<()> {
        let fit = Arc::new(Fit::learn(&*self.entries, self.fit.columns())?);
        self.backend.reload(&fit)?;
        self.learning.end();
        self.fit = fit;
        self.is_fit_stored = false;
        Ok(())
    }
}

fn callers_columns(entries: &dyn Entries) -> Result<Vec<Column>> {
    Ok(registry::all(entries)?.into_iter().filter(|column| !column.is_computed()).collect())
}

/// Also returns whether it is the stored one.
fn current_fit(entries: &dyn Entries, descriptors: &[Descriptor]) -> Result<(Arc<Fit>, bool)> {
    let mut columns = registry::register(entries, descriptors)?;
    columns.retain(|column| column.descriptor.scaling.is_some());
    columns.extend(callers_columns(entries)?);
    let is_small = entries.last_keys(&KeyRange::of(Part::Image), SMALL_LIBRARY)?.len() < SMALL_LIBRARY;
    Ok(match Fit::stored(entries, &columns)? {
        Some(stored) if !is_small => (Arc::new(stored), true),
        _ => (Arc::new(Fit::learn(entries, &columns)?), false),
    })
}
