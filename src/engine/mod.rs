//! What a process has once, however many libraries it serves: the decoder and the model, the thread pools, the memory
//! budgets, the open searches, and the threads that look after the libraries. A library has no thread of its own.

mod chores;
mod comparisons;
mod extractor;
mod studies;

use std::sync::{Arc, Weak};

pub use chores::{Chore, HasChores};
pub use comparisons::Comparisons;
pub use extractor::Extractor;
pub use studies::{Ranked, Studies, StudyKey};

use self::chores::Roster;
use crate::descriptor::neural::Model;
use crate::error::Result;
use crate::memory::{self, Memory};
use crate::picture::Limits;
use crate::search::SearchCache;
use crate::store::StoreError;

pub const DEFAULT_HISTORY_MEGABYTES: u32 = 256;

#[derive(Clone, Copy)]
pub struct Settings {
    pub limits: Limits,
    /// For the whole process, in bytes.
    pub memory: u64,
    /// For each library.
    pub history_bytes: u64,
    /// Whether pictures get keypoints, by which their edited copies are found.
    pub matching: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            memory: memory::available(),
            history_bytes: u64::from(DEFAULT_HISTORY_MEGABYTES) << 20,
            matching: true,
        }
    }
}

pub struct Engine {
    pub settings: Settings,
    pub memory: Arc<Memory>,
    pub extractor: Extractor,
    pub searches: Arc<SearchCache>,
    pub comparisons: Comparisons,
    pub studies: Studies,
    /// Uploads and upkeep yield the processor to queries, and have a pool each so that neither waits for the other.
    pub upload_pool: rayon::ThreadPool,
    pub upkeep_pool: Arc<rayon::ThreadPool>,
    roster: Arc<Roster>,
}

impl Engine {
    /// Its threads end after it is dropped.
    pub fn start(settings: Settings, model: Option<Model>) -> Result<Arc<Self>> {
        let memory = Arc::new(Memory::new(settings.memory));
        let searches = Arc::new(SearchCache::new(memory.cache_bytes()));
        Ok(Arc::new(Self {
            extractor: Extractor::new(settings, memory.work.clone(), model),
            upload_pool: background_pool("upload")?,
            upkeep_pool: Arc::new(background_pool("upkeep")?),
            roster: Roster::start(searches.clone(), memory.clone())?,
            comparisons: Comparisons::new(memory.cache_bytes()),
            studies: Studies::new(memory.cache_bytes()),
            memory,
            searches,
            settings,
        }))
    }

    /// Does a library's chores for as long as it lives.
    pub fn add_library(&self, library: Weak<dyn HasChores>) {
        self.roster.add(library);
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
