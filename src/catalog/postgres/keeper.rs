//! Watches the database's counts, and decides when the normalisers are fitted and the vector table is rebuilt.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::time::{Duration, Instant};

use super::indexer::{self, Rebuild};
use super::view::View;
use crate::catalog::fit::SMALL_LIBRARY;
use crate::catalog::{Catalog, Fit, Keeper, Lineup};
use crate::store::postgres::{Database, Overview};
use crate::store::{Change, Records, Result, Setting};

/// While writes keep coming, work that reads the whole library waits until that has grown a good deal more.
const QUIET: Duration = Duration::from_millis(500);

pub struct PostgresKeeper {
    lineup: Lineup,
    pool: Arc<rayon::ThreadPool>,
    view: Arc<View>,
    refit_requested: bool,
    fitting: Option<Receiver<Result<Fit>>>,
    last_change: Instant,
    /// Wakes the indexer, which ends when this is dropped.
    indexer: SyncSender<Option<Rebuild>>,
    /// Stays true once the vector table has had this server's columns, so two with different models do not take turns.
    has_columns: bool,
}

impl PostgresKeeper {
    pub fn open(database: Arc<Database>, lineup: Lineup, pool: Arc<rayon::ThreadPool>) -> Result<Self> {
        let overview = database.overview()?;
        let fit = Arc::new(current_fit(&database, &lineup, &overview)?);
        let has_columns = has_columns(&database, &fit)?;
        let (indexer, orders) = mpsc::sync_channel(0);
        let shared = database.clone();
        std::thread::Builder::new().name("indexer".into()).spawn(move || indexer::run(&shared, &orders))?;
        Ok(Self {
            has_columns,
            view: Arc::new(View { database, fit, overview }),
            refit_requested: false,
            fitting: None,
            last_change: Instant::now(),
            lineup,
            pool,
            indexer,
        })
    }

    /// A failure is already reported by the writer, which asks the same database for news.
    fn refresh(&mut self) -> Result<()> {
        let View { database, fit, overview: old } = &*self.view;
        // First, so that the overview shows the rebuild that brought the columns.
        let has_columns = self.has_columns || has_columns(database, fit)?;
        let overview = database.overview()?;
        self.has_columns = has_columns;
        if overview == *old {
            return Ok(());
        }
        let is_altered = overview.revision != old.revision;
        let is_refitted =
            if overview.images < SMALL_LIBRARY { is_altered } else { overview.fit_version != old.fit_version };
        let fit = if is_refitted { Arc::new(current_fit(database, &self.lineup, &overview)?) } else { fit.clone() };
        if is_refitted {
            self.fitting = None;
        }
        if is_altered {
            self.last_change = Instant::now();
        }
        self.view = Arc::new(View { database: database.clone(), fit, overview });
        if is_refitted && self.refit_requested {
            self.request_refit();
        }
        Ok(())
    }

    /// The changes that the normalisers have not seen, which include those made while they were being fitted.
    fn unfitted(&self) -> usize {
        let Overview { altered, described, .. } = &self.view.overview;
        let counts = self.view.fit.columns().map(|column| *described.get(&(column.kind, column.version)).unwrap_or(&0));
        counts.min().unwrap_or(0).abs_diff(self.view.fit.images()).max(*altered)
    }

    fn needs_fit(&self) -> bool {
        let (unfitted, fitted) = (self.unfitted(), self.view.fit.images());
        let drifted = 4 * unfitted >= fitted || fitted < SMALL_LIBRARY;
        unfitted > 0 && self.view.overview.images >= SMALL_LIBRARY && (drifted || self.refit_requested)
    }

    /// The changes since the vector table was rebuilt, as a multiple of the library's size then.
    fn index_drift(&self) -> f32 {
        let Overview { revision, indexed: (indexed_revision, indexed_images), .. } = self.view.overview;
        (revision - indexed_revision) as f32 / indexed_images.max(1) as f32
    }

    fn needs_rebuild(&self) -> bool {
        self.index_drift() >= 0.5 || !self.has_columns
    }

    fn wake_indexer(&self, is_quiet: bool) {
        let overview = &self.view.overview;
        let is_settled = is_quiet && !self.needs_fit();
        let is_first = overview.indexed.0 < 0;
        let rebuild = (self.needs_rebuild() && (is_settled || is_first || self.index_drift() >= 4.0))
            .then(|| Rebuild { fit: self.view.fit.clone(), replaces: overview.indexed.0, is_provisional: !is_settled });
        if rebuild.is_some() || overview.is_indexing {
            let _ = self.indexer.try_send(rebuild);
        }
    }
}

fn has_columns(database: &Database, fit: &Fit) -> Result<bool> {
    Ok(indexer::lacking_columns(database.vector_state()?.fit.as_deref(), fit)?.is_empty())
}

/// As with a table, a small library is fitted afresh by each server.
fn current_fit(database: &Database, lineup: &Lineup, overview: &Overview) -> Result<Fit> {
    match database.setting(Setting::Fit)?.filter(|_| overview.images >= SMALL_LIBRARY) {
        Some(bytes) => Fit::decode(&bytes, lineup),
        None => Fit::learn(database, lineup),
    }
}

impl Keeper for PostgresKeeper {
    fn catalog(&self) -> Arc<dyn Catalog> {
        self.view.clone()
    }

    fn apply(&mut self, _: &[Change]) {
        let _ = self.refresh();
    }

    fn tend(&mut self) -> Option<Change> {
        if self.view.database.is_away() {
            return None;
        }
        self.refresh().ok()?;
        let is_quiet = self.last_change.elapsed() > QUIET;
        self.wake_indexer(is_quiet);
        let is_urgent = self.refit_requested || self.unfitted() >= self.view.fit.images();
        match self.fitting.as_ref().map(Receiver::try_recv) {
            None if self.needs_fit() && (is_quiet || is_urgent) => {
                let ((sender, result), database) = (mpsc::channel(), self.view.database.clone());
                let lineup = self.lineup.clone();
                self.pool.spawn(move || drop(sender.send(Fit::learn(&*database, &lineup))));
                self.fitting = Some(result);
            }
            None | Some(Err(TryRecvError::Empty)) => {}
            Some(Ok(Ok(fit))) => return Some(fit.to_change()),
            Some(Ok(Err(error))) => tracing::warn!(%error, "the normalisers could not be fitted"),
            Some(Err(TryRecvError::Disconnected)) => self.fitting = None,
        }
        None
    }

    /// A fit reads the whole library, which a small import into a very large one does not justify.
    fn request_refit(&mut self) {
        let images = self.view.overview.images;
        self.refit_requested = self.unfitted() > images / 100 && images >= SMALL_LIBRARY;
    }

    fn is_busy(&self) -> bool {
        self.needs_fit() || self.needs_rebuild() || self.view.overview.is_indexing
    }
}
