//! One figure for the process's memory, and every budget that follows from it.
//!
//! What the libraries and the caches leave is shared among three budgets. A request borrows from them in the order in
//! which [`Memory`] lists them, so no two requests can each hold what the other waits for.

mod allocator;
mod budget;
pub mod footprint;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use allocator::tune_allocator;
pub use budget::{Budget, Loan, Shortage};
use rustix::process::{Resource, getrlimit};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

pub const LEAST: u64 = 256 << 20;
/// For sled's cache and the threads' stacks.
const FIXED: u64 = 64 << 20;
/// More would only keep searches that nobody comes back to.
const LARGEST_CACHE: u64 = 128 << 20;
/// Four shares for searches, one for comparisons, one for predictions, and four for the earlier tables that searches hold.
const CACHE_SHARES: u64 = 10;
const CONNECTION_BYTES: u64 = 128 << 10;
const MOST_CONNECTIONS: u64 = 4096;

pub struct Memory {
    pub total: u64,
    /// What the process had before any library, which is mostly a model.
    fixed: u64,
    libraries: AtomicU64,
    /// Bodies, answers and originals on their way.
    pub transit: Budget,
    /// What the text of requests is parsed into.
    pub requests: Budget,
    /// Decoding, and large writes.
    pub work: Budget,
}

impl Memory {
    pub fn new(total: u64) -> Self {
        let memory = Self {
            total,
            fixed: FIXED + resident_bytes().unwrap_or(0),
            libraries: AtomicU64::new(0),
            transit: Budget::new(0),
            requests: Budget::new(0),
            work: Budget::new(0),
        };
        memory.note_libraries(0);
        memory
    }

    /// Shares out what the libraries leave.
    pub fn note_libraries(&self, bytes: u64) {
        self.libraries.store(bytes, Relaxed);
        // The allocator hands freed memory back late, and connections have buffers.
        let slack = self.total / 8;
        let taken = self.fixed + bytes + CACHE_SHARES * self.cache_bytes() + slack;
        let spare = self.total.saturating_sub(taken).max(self.total / 4);
        self.transit.set_capacity(spare / 100 * 28);
        self.requests.set_capacity(spare / 100 * 22);
        self.work.set_capacity(spare / 100 * 50);
    }

    pub fn libraries(&self) -> u64 {
        self.libraries.load(Relaxed)
    }

    /// Fails once the libraries may not grow.
    pub fn check_room(&self) -> Result<(), Shortage> {
        self.check_room_for(0)
    }

    pub fn check_room_for(&self, bytes: u64) -> Result<(), Shortage> {
        let is_full = self.fixed + self.libraries.load(Relaxed) + bytes > self.total;
        if is_full { Err(Shortage::Full { total: self.total }) } else { Ok(()) }
    }

    /// For each cache.
    pub fn cache_bytes(&self) -> u64 {
        (self.total / 64).min(LARGEST_CACHE)
    }

    /// For the replaced parts of a table that open searches keep alive, beyond one whole table.
    pub fn retired_bytes(&self) -> u64 {
        4 * self.cache_bytes()
    }

    pub fn connections(&self) -> usize {
        (self.total / 8 / CONNECTION_BYTES).min(MOST_CONNECTIONS) as usize
    }
}

/// The least of the machine's memory, the container's limit and the process's own.
pub fn available() -> u64 {
    let of_machine = this_process().map(|(system, id)| {
        let of_container = system.process(id).and_then(sysinfo::Process::cgroup_limits);
        of_container.map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory())
    });
    let of_process = [Resource::Data, Resource::As].map(|resource| getrlimit(resource).current);
    of_process.into_iter().chain([of_machine]).flatten().min().unwrap_or(0).max(LEAST)
}

fn resident_bytes() -> Option<u64> {
    let (system, id) = this_process()?;
    Some(system.process(id)?.memory())
}

fn this_process() -> Option<(System, sysinfo::Pid)> {
    let id = sysinfo::get_current_pid().ok()?;
    let mut system = System::new().ok()?;
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[id]),
        true,
        ProcessRefreshKind::nothing().with_memory(),
    );
    Some((system, id))
}
