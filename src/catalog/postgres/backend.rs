//! Watches the database's counts, and decides when the vector table is rebuilt.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::indexer::{self, Rebuild};
use super::view::View;
use crate::catalog::updater::{Backend, Pace};
use crate::catalog::{Catalog, Fit};
use crate::store::postgres::Database;
use crate::store::{Change, Cluster, Result};

/// While pictures keep coming, a rebuild waits until the library has grown a good deal more.
const QUIET: Duration = Duration::from_millis(500);

pub struct PgvectorBackend {
    view: Arc<View>,
    /// It lives only while there is something to index.
    indexer: Option<JoinHandle<()>>,
    /// Stays true once the vector table has had this server's columns, so two with different models do not take turns.
    has_columns: bool,
}

impl PgvectorBackend {
    pub fn open(database: Arc<Database>, fit: &Arc<Fit>) -> Result<Self> {
        let has_columns = has_columns(&database, fit)?;
        let overview = database.overview()?;
        Ok(Self { view: Arc::new(View::new(database, fit.clone(), overview)), indexer: None, has_columns })
    }

    fn refresh(&mut self, fit: &Arc<Fit>) -> Result<()> {
        let database = &self.view.database;
        // First, so that the overview shows the rebuild that brought the columns.
        let has_columns = self.has_columns || has_columns(database, fit)?;
        let overview = database.overview()?;
        self.has_columns = has_columns;
        if overview != self.view.overview || self.view.fit != *fit {
            self.view = Arc::new(View::new(database.clone(), fit.clone(), overview));
        }
        Ok(())
    }

    /// The changes since the vector table was rebuilt, as a multiple of the library's size then.
    fn index_drift(&self) -> f32 {
        let overview = &self.view.overview;
        (overview.revision.cast_signed() - overview.indexed_revision) as f32 / overview.indexed_images.max(1) as f32
    }

    fn needs_rebuild(&self) -> bool {
        self.index_drift() >= 0.5 || !self.has_columns
    }

    fn rebuild(&self, pace: Pace) -> Option<Rebuild> {
        let overview = &self.view.overview;
        let is_settled = pace.since_change > QUIET && !pace.is_refit_ahead;
        let is_urgent = overview.indexed_revision < 0 || self.index_drift() >= 4.0;
        // With normalisers that are about to change, the table starts out as if half of the library had changed since.
        let head_start = if is_settled { 0 } else { overview.images.div_ceil(2) as u64 };
        (self.needs_rebuild() && (is_settled || is_urgent)).then(|| Rebuild {
            fit: Arc::new(self.view.fit.computed()),
            replaces: overview.indexed_revision,
            revision: overview.revision.saturating_sub(head_start).cast_signed(),
        })
    }
}

fn has_columns(database: &Database, fit: &Fit) -> Result<bool> {
    Ok(indexer::lacking_columns(database.vector_state()?.fit.as_deref(), &fit.computed())?.is_empty())
}

impl Backend for PgvectorBackend {
    fn catalog(&self) -> Arc<dyn Catalog> {
        self.view.clone()
    }

    /// A failure loses nothing, since the next step asks again.
    fn apply(&mut self, _: &[Change], fit: &Arc<Fit>) -> Result<()> {
        let _ = self.refresh(fit);
        Ok(())
    }

    fn reload(&mut self, fit: &Arc<Fit>) -> Result<()> {
        self.has_columns &= self.view.fit.columns() == fit.columns();
        self.refresh(fit)
    }

    fn step(&mut self, fit: &Arc<Fit>, pace: Pace) {
        let is_indexing = self.indexer.as_ref().is_some_and(|thread| !thread.is_finished());
        if self.view.database.is_away() || self.refresh(fit).is_err() || is_indexing {
            return;
        }
        let rebuild = self.rebuild(pace);
        if rebuild.is_some() || self.view.overview.is_indexing {
            let database = self.view.database.clone();
            let thread = std::thread::Builder::new().name("indexer".into());
            self.indexer = thread.spawn(move || indexer::run(&database, rebuild)).ok();
        }
    }

    fn is_busy(&self, fit: &Arc<Fit>) -> bool {
        self.needs_rebuild() || self.view.overview.is_indexing || self.view.fit != *fit
    }
}
