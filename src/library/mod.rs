//! One library: its store, its catalog and its writer, and the use cases over them.
//!
//! `query`, `browse`, `write` and `copies` are the ways in. Every method blocks, so async callers run them on a blocking pool.

mod activity;
mod ahead;
mod browse;
mod changed_pictures;
mod copies;
mod export;
mod housekeeping;
mod ids;
mod originals;
mod predictions;
mod query;
mod recompute;
mod rest;
#[cfg(test)]
mod tests;
mod upload;
mod watched;
mod write;
mod write_cost;
mod writer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use hashbrown::HashSet;
use parking_lot::Mutex;

pub use activity::Activity;
pub use browse::{History, Listing, THUMBNAIL_SIDE};
pub use copies::{Goal, Groups, Kinship, Match, MatchOptions, MatchSubject, Matches};
pub use export::ExportFormat;
pub use originals::is_away;
pub use predictions::{Choice, Place, Predictions, Question, Queue};
pub use upload::Uploaded;
pub use watched::{FolderState, Owner, Standing};
pub use write::Targets;
pub use writer::Written;

use self::activity::Activities;
use self::housekeeping::Housekeeping;
use self::originals::Originals;
use self::recompute::Recomputation;
use self::writer::Writer;
use crate::catalog::{Catalog, Searched, Updater};
use crate::descriptor::NEURAL;
use crate::engine::{Chore, Engine, HasChores};
use crate::error::{Error, Result};
use crate::record::{ImageNumber, Record, Time};
use crate::search::SearchRate;
use crate::store::schema::copies::Stage;
use crate::store::{Storage, TableFiles};

/// For each image, in the index that matching reads.
const KEYPOINT_BYTES: u64 = 1024;

/// A larger library has rebuilds that outlast a short waking, and there are too few of them for their chores to matter.
const LARGEST_RESTING: usize = 5000;

pub struct Library {
    engine: Arc<Engine>,
    /// Tells it from the engine's other libraries.
    number: u64,
    storage: Storage,
    writer: Writer,
    originals: Originals,
    sending: ahead::Sending,
    housekeeping: Housekeeping,
    recomputation: Recomputation,
    copies: copies::Copies,
    imports: Activities,
    /// `None` unless this server watches a folder for it.
    folder_state: Mutex<Option<FolderState>>,
    /// Giving one of these a label that it has confirms that. For others it changes nothing, so a script can run twice.
    shown_suspects: Arc<Mutex<HashSet<ImageNumber>>>,
    neural_has_covered: AtomicBool,
    /// Open searches have let go of the catalogs from before this many bytes were replaced.
    released_bytes: AtomicU64,
    search_rate: SearchRate,
}

/// How large the library is, and what is still being worked on.
pub struct Status {
    pub catalog: Arc<dyn Catalog>,
    pub imports: usize,
    pub refitting: bool,
    /// Images that still lack a descriptor.
    pub recomputing: usize,
    /// Images that have yet to be compared with the others, or to get their keypoints.
    pub comparing: usize,
}

impl Status {
    /// 0 when rankings and copies have settled.
    pub fn pending(&self) -> usize {
        self.imports + usize::from(self.refitting) + self.recomputing + self.comparing
    }
}

impl Library {
    pub fn open(engine: &Arc<Engine>, storage: Storage, searched: Searched) -> Result<Arc<Self>> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let descriptors = &engine.extractor.descriptors;
        let updater = Updater::open(storage.entries.clone(), descriptors, searched, engine.upkeep_pool.clone())?;
        let library = Arc::new(Self {
            engine: engine.clone(),
            number: OPENED.fetch_add(1, SeqCst),
            writer: Writer::new(storage.clone(), updater),
            originals: Originals::new(storage.clone(), engine.memory.transit.clone()),
            sending: ahead::Sending::default(),
            housekeeping: Housekeeping::default(),
            recomputation: Recomputation::default(),
            copies: copies::Copies::default(),
            imports: Activities::default(),
            folder_state: Mutex::default(),
            shown_suspects: Arc::default(),
            neural_has_covered: AtomicBool::new(false),
            released_bytes: AtomicU64::new(0),
            search_rate: SearchRate::default(),
            storage,
        });
        library.copies.stages.count(&library)?;
        engine.add_library(Arc::<Self>::downgrade(&library));
        Ok(library)
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// For one of many. While nothing happens in it, it then skips most rounds of chores.
    pub fn allow_rest(&self) {
        self.writer.rest().allow();
    }

    fn is_resting(&self) -> bool {
        if !self.writer.rest().is_due() || self.writer.has_news() {
            return false;
        }
        let status = self.status();
        status.pending() == 0 && status.catalog.summary().images <= LARGEST_RESTING
    }

    /// Waits for a write that is under way, refuses all later ones, and ends its searches and chores.
    pub fn close(&self) {
        self.writer.close();
        self.engine.searches.forget_library(self.number);
    }

    pub fn is_closed(&self) -> bool {
        self.writer.is_closed()
    }

    /// The library as it is now.
    pub fn catalog(&self) -> Arc<dyn Catalog> {
        self.writer.catalog()
    }

    pub fn record(&self, id: &str) -> Result<Record> {
        self.catalog().record(&self.held_id(id.to_owned())?)?.ok_or_else(|| Error::no_image(id))
    }

    pub fn status(&self) -> Status {
        // In the order in which one kind of work hands over to the next, so that no gap shows between them.
        let catalog = self.catalog();
        let recomputing = self.recomputation.left(&*catalog);
        let imports = self.imports.count();
        let is_finishing = self.recomputation.is_running() && recomputing == 0;
        let refitting = is_finishing || self.writer.is_refitting();
        Status { catalog, imports, refitting, recomputing, comparing: self.copies.stages.left(self, &Stage::ALL) }
    }

    /// Shows as pending until it is dropped.
    pub fn begin_import(&self) -> Activity {
        self.imports.begin()
    }

    /// Makes up for a check that the start has put off.
    pub fn check_store(&self) -> Result<()> {
        Ok(self.storage.entries.table_files().map_or(Ok(()), TableFiles::check_store)?)
    }

    /// Whether that check has failed.
    pub fn is_damaged(&self) -> bool {
        self.storage.entries.table_files().is_some_and(TableFiles::is_store_damaged)
    }

    /// Whether the store answered when it was last asked, and the catalog agrees with it.
    pub fn is_ready(&self) -> bool {
        self.writer.is_ready()
    }

    /// Whether `neural` is the default: from the moment that it first covers the library.
    fn prefers_neural(&self) -> bool {
        if !self.neural_has_covered.load(SeqCst) && self.engine.extractor.model.is_some() {
            let catalog = self.catalog();
            let missing = catalog.fit().column_named(NEURAL).map(|column| catalog.summary().missing[column]);
            let covers = missing.is_some_and(|missing| missing <= self.recomputation.unreadable());
            self.neural_has_covered.fetch_or(covers, SeqCst);
        }
        self.neural_has_covered.load(SeqCst)
    }
}

impl HasChores for Library {
    fn step(&self, chore: Chore) -> bool {
        if self.writer.is_closed() || self.is_resting() {
            return false;
        }
        match chore {
            Chore::WatchDirectory => {}
            Chore::Follow => return self.writer.step(),
            Chore::Recompute => return self.recomputation.step(self),
            Chore::FindCopies => return self.copies.stages.step(self),
            Chore::TidySearches => self.release_old_catalogs(),
            Chore::KeepHouse => self.housekeeping.step(self, Time::now()),
        }
        false
    }

    /// A refit holds a second table for a while.
    fn bytes(&self) -> u64 {
        let catalog = self.catalog();
        let indexed = if self.engine.settings.matching { catalog.summary().images as u64 } else { 0 };
        2 * catalog.summary().bytes + KEYPOINT_BYTES * indexed
    }
}
