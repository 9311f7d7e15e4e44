//! The use cases: upload, query, page, feedback, annotate and the rest. One writer; readers take a catalog.
//!
//! Every method blocks, so async callers run them on a blocking pool.

mod analyst;
mod annotate;
mod browse;
mod draft;
mod duplicates;
mod edit;
mod error;
mod recompute;
pub mod search;
mod status;
mod transfer;
mod upload;
mod writer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub use annotate::{Annotation, Targets};
pub use browse::{Listing, THUMBNAIL_SIDE};
pub use error::{Error, Result};
pub use status::{Activity, Status};
pub use transfer::ExportFormat;
pub use upload::{Outcome, Source, Upload};

use self::analyst::Analyst;
use self::writer::Writer;
use crate::catalog::table::TableKeeper;
use crate::catalog::{Catalog, Keeper, Lineup};
use crate::descriptor::neural::Model;
use crate::picture::Limits;
use crate::record::Record;
use crate::store::{Storage, StoreError};

pub struct Library {
    storage: Storage,
    analyst: Analyst,
    writer: Writer,
    searches: search::OpenSearches,
    duplicates: duplicates::Cache,
    /// Uploads and upkeep yield the processor to queries, and have a pool each so that neither waits for the other.
    upload_pool: rayon::ThreadPool,
    upkeep_pool: Arc<rayon::ThreadPool>,
    imports: Arc<AtomicUsize>,
    recomputations: Arc<AtomicUsize>,
    /// Images whose descriptors cannot be recomputed, which would otherwise stay pending for ever.
    unreadable: AtomicUsize,
    neural_has_covered: AtomicBool,
}

impl Library {
    /// Opens a library with its table in memory.
    pub fn open(storage: Storage, limits: Limits, model: Option<Model>) -> Result<Arc<Self>> {
        let records = storage.records.clone();
        Self::open_with(storage, limits, model, |lineup, pool| Ok(Box::new(TableKeeper::open(records, lineup, pool)?)))
    }

    pub fn open_with(
        storage: Storage,
        limits: Limits,
        model: Option<Model>,
        keeper: impl FnOnce(Lineup, Arc<rayon::ThreadPool>) -> Result<Box<dyn Keeper>, StoreError>,
    ) -> Result<Arc<Self>> {
        let analyst = Analyst::new(limits, model);
        let upkeep_pool = Arc::new(background_pool("upkeep")?);
        let keeper = keeper(analyst.lineup.clone(), upkeep_pool.clone())?;
        let library = Arc::new(Self {
            writer: Writer::start(storage.clone(), keeper)?,
            searches: search::OpenSearches::default(),
            duplicates: duplicates::Cache::default(),
            upload_pool: background_pool("upload")?,
            imports: Arc::default(),
            recomputations: Arc::default(),
            unreadable: AtomicUsize::new(0),
            neural_has_covered: AtomicBool::new(false),
            storage,
            analyst,
            upkeep_pool,
        });
        recompute::start(Arc::downgrade(&library))?;
        Ok(library)
    }

    pub fn limits(&self) -> Limits {
        self.analyst.limits
    }

    /// The library as it is now.
    pub fn catalog(&self) -> Arc<dyn Catalog> {
        self.writer.catalog()
    }

    pub fn record(&self, id: &str) -> Result<Arc<Record>> {
        self.catalog().record(id)?.ok_or_else(|| Error::no_image(id))
    }
}

fn background_pool(name: &'static str) -> Result<rayon::ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new()
        .thread_name(move |index| format!("{name}-{index}"))
        .panic_handler(move |_| tracing::error!("a task in the {name} pool panicked"));
    // Only on Linux does this apply to the thread rather than the process.
    #[cfg(target_os = "linux")]
    let builder = builder.start_handler(|_| {
        let _ = rustix::process::nice(10);
    });
    builder.build().map_err(|error| StoreError::Io { cause: error.to_string() }.into())
}
