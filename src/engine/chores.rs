//! One thread for each kind of recurring work, which goes round all libraries. Slow kinds never hold up quick ones.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::memory::Memory;
use crate::search::SearchCache;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chore {
    /// Takes in other servers' writes, and starts and finishes refits.
    Follow,
    /// Frees what open searches hold, and shares out the memory anew.
    TidySearches,
    /// Empties the trash and the history of what is too old, removes unused originals, and compacts.
    KeepHouse,
    /// Fills in missing descriptors.
    Recompute,
    /// Compares new pictures with the others, and fills in missing keypoints.
    FindCopies,
    /// Takes in the collections and keys that other servers have made or removed.
    WatchDirectory,
}

impl Chore {
    const ALL: [Self; 6] =
        [Self::Follow, Self::TidySearches, Self::KeepHouse, Self::Recompute, Self::FindCopies, Self::WatchDirectory];

    fn thread_name(self) -> &'static str {
        match self {
            Self::Follow => "follow",
            Self::TidySearches => "tidy-searches",
            Self::KeepHouse => "keep-house",
            Self::Recompute => "recompute",
            Self::FindCopies => "find-copies",
            Self::WatchDirectory => "watch-directory",
        }
    }

    fn pause(self, is_under_way: bool) -> Duration {
        Duration::from_millis(match self {
            _ if is_under_way => 5,
            Self::Follow => 50,
            Self::FindCopies => 25,
            Self::WatchDirectory => 200,
            _ => 1000,
        })
    }
}

pub trait HasChores: Send + Sync {
    /// Does a step of the chore, and returns whether the next is due soon.
    fn step(&self, chore: Chore) -> bool;

    /// The memory to set aside for it.
    fn bytes(&self) -> u64;
}

pub struct Roster {
    libraries: Mutex<Vec<Weak<dyn HasChores>>>,
    searches: Arc<SearchCache>,
    memory: Arc<Memory>,
}

impl Roster {
    pub fn start(searches: Arc<SearchCache>, memory: Arc<Memory>) -> std::io::Result<Arc<Self>> {
        let roster = Arc::new(Self { libraries: Mutex::default(), searches, memory });
        for chore in Chore::ALL {
            let roster = Arc::downgrade(&roster);
            std::thread::Builder::new().name(chore.thread_name().into()).spawn(move || {
                while let Some(is_under_way) = roster.upgrade().map(|roster| roster.go_round(chore)) {
                    std::thread::sleep(chore.pause(is_under_way));
                }
            })?;
        }
        Ok(roster)
    }

    pub fn add(&self, library: Weak<dyn HasChores>) {
        let bytes = library.upgrade().map_or(0, |library| library.bytes());
        let mut libraries = self.libraries.lock();
        libraries.retain(|library| library.strong_count() > 0);
        libraries.push(library);
        self.memory.note_libraries(self.memory.libraries() + bytes);
    }

    fn count_memory(&self) {
        let libraries = self.libraries.lock().clone();
        self.memory.note_libraries(libraries.iter().filter_map(Weak::upgrade).map(|library| library.bytes()).sum());
    }

    fn go_round(&self, chore: Chore) -> bool {
        if chore == Chore::TidySearches {
            self.searches.expire();
            self.count_memory();
        }
        let libraries = self.libraries.lock().clone();
        let mut is_under_way = false;
        for library in libraries.iter().filter_map(Weak::upgrade) {
            // The panic is logged, and one library's must not end the others' chores.
            is_under_way |= catch_unwind(AssertUnwindSafe(|| library.step(chore))).unwrap_or(false);
        }
        is_under_way
    }
}
