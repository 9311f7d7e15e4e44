//! A collection's entries in PostgreSQL, shared by any number of servers.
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
mod packing;
mod pool;
mod preconditions;
mod site;
mod tls;
mod vectors;
mod write;

use std::io::Read;
use std::sync::Arc;

use parking_lot::Mutex;

pub use indexing::{Indexing, VectorColumn};
pub use lookup::Overview;
pub use site::DatabaseSite;
pub use vectors::{CandidateRequest, Eligible, VectorState};

use self::cluster::{Commit, Watch};
use self::pool::Pool;
use self::write::Writing;
use super::archive::Totals;
use super::{Blobs, KeyRange, Part, Result, StoreError, Transaction, unpack};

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
    watch: Arc<Watch>,
}

impl Database {
    /// Connects, and brings the schema up to date.
    pub fn open(url: &str, index: Index) -> Result<Arc<Self>> {
        let pool = Pool::new(url)?;
        migrate::run(&pool, index)?;
        Self::on(pool, index, Arc::default())
    }

    fn on(pool: Pool, index: Index, watch: Arc<Watch>) -> Result<Arc<Self>> {
        let seen = Commit::last(&mut pool.connection()?)?;
        Ok(Arc::new(Self { pool, index, seen: Mutex::new(seen), watch }))
    }

    /// Only that collection has the tables from which a server can answer without one in memory.
    fn is_default(&self) -> bool {
        self.pool.collection == 0
    }

    /// Fills an empty database from a backup. All of it shows at once, with one commit to `default`.
    pub fn restore(self: &Arc<Self>, input: impl Read, blobs: &Arc<dyn Blobs>) -> Result<Totals> {
        let mut writing = Box::new(Writing::begin(self)?);
        writing.connection.script(LONG_TRANSACTION)?;
        let has_collections = !KeyRange::of(Part::Collection).read::<String>(1, &**self)?.is_empty();
        if has_collections || writing.connection.row("SELECT EXISTS (SELECT FROM lookalike.images)", &[])?.get(0) {
            return Err(StoreError::NotEmpty { place: "the database".into() });
        }
        // A server that was started on it has registered its descriptors, perhaps under other numbers. Without the
        // commits that it saw, it loads the library again.
        for table in ["entries", "commits"] {
            writing.connection.script(&format!("DELETE FROM lookalike.{table} WHERE collection = 0"))?;
        }
        let site = DatabaseSite { database: self.clone(), blobs: blobs.clone() };
        let version = writing.version();
        let connection = &mut writing.connection;
        let totals = unpack::all(input, &site, &**blobs, &mut |changes| write::entries(connection, version, changes))?;
        write::derive_all(connection, version)?;
        writing.commit(&[])?;
        Ok(totals)
    }
}
