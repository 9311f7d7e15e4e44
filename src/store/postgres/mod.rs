//! A library's entries in PostgreSQL, shared by any number of servers.
//!
//! Each commit takes the next version under one lock and stamps it on the rows that it changes; a removed entry leaves
//! a stamped row too. "Everything after version N" is therefore complete, however long ago N was seen.

mod address;
mod cluster;
mod entries;
mod filters;
mod hosts;
mod indexing;
mod lookup;
mod migrate;
mod pool;
mod preconditions;
mod tls;
mod vectors;
mod write;

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;

pub use indexing::{Indexing, VectorColumn};
pub use lookup::Overview;
pub use vectors::{CandidateRequest, Eligible, VectorState};

use self::cluster::Commit;
use self::pool::Pool;
use self::write::Writing;
use super::archive::{self, Totals};
use super::{Blobs, Result, StoreError, Transaction};

const LONG_TRANSACTION: &str = "SET LOCAL idle_in_transaction_session_timeout = 0";
const SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

/// Where a server looks for the nearest images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Index {
    /// A table in this server's memory: exact, and the fastest
    Memory,
    /// pgvector: approximate, for a library larger than memory
    Postgres,
}

pub struct Database {
    pool: Pool,
    index: Index,
    /// The commit up to which this server has made, or been told of, every change.
    seen: Mutex<Commit>,
    is_away: AtomicBool,
}

impl Database {
    /// Connects, and brings the schema up to date.
    pub fn open(url: &str, index: Index) -> Result<Arc<Self>> {
        let pool = Pool::new(url)?;
        migrate::run(&pool, index)?;
        let seen = Commit::last(&mut pool.connection()?)?;
        Ok(Arc::new(Self { pool, index, seen: Mutex::new(seen), is_away: false.into() }))
    }

    /// Fills an empty library from a backup, in one transaction.
    pub fn restore(&self, input: impl Read, blobs: &dyn Blobs) -> Result<Totals> {
        let mut writing = Box::new(Writing::begin(self)?);
        writing.connection.script(LONG_TRANSACTION)?;
        if writing.connection.row("SELECT EXISTS (SELECT FROM lookalike.images)", &[])?.get(0) {
            return Err(StoreError::NotEmpty { place: "the database".into() });
        }
        // A server that was started on it has registered its descriptors, perhaps under other numbers. Without the
        // commits that it saw, it loads the library again.
        writing.connection.script("DELETE FROM lookalike.entries; DELETE FROM lookalike.commits")?;
        let version = writing.version();
        let connection = &mut writing.connection;
        let totals = archive::unpack(input, blobs, &mut |changes| write::entries(connection, version, changes))?;
        write::derive_all(connection, version)?;
        writing.commit(&[])?;
        Ok(totals)
    }

    /// Whether the database failed to answer when it was last asked for changes.
    pub fn is_away(&self) -> bool {
        self.is_away.load(SeqCst)
    }
}
