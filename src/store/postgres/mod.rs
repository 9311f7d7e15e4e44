//! A library's records in PostgreSQL, shared by any number of servers.
//!
//! Each commit takes the next version under one lock and stamps it on the rows that it changes; a deleted image leaves
//! a stamped row too. "Everything after version N" is therefore complete, however long ago N was seen.

mod address;
mod facts;
mod indexing;
mod lookup;
mod migrate;
mod pool;
mod rows;
mod searches;
mod vectors;
mod write;

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

pub use indexing::{Embed, Indexing};
pub use lookup::Overview;
pub use vectors::{Scope, VectorState};

use self::pool::{Connection, Lock, PATIENT, PROMPT, Pool, SERVICE};
use self::write::Writing;
use super::archive::{self, Totals};
use super::{Blobs, Change, Image, Records, Result, Setting, SharedSearches, StoreError, Transaction, encode};
use crate::record::ContentHash;

const LONG_TRANSACTION: &str = "SET LOCAL idle_in_transaction_session_timeout = 0";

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
    /// The version up to which this server has made, or been told of, every change.
    seen: AtomicI64,
    is_away: AtomicBool,
}

impl Database {
    /// Connects, and brings the schema up to date.
    pub fn open(url: &str, index: Index) -> Result<Arc<Self>> {
        let pool = Pool::new(url)?;
        migrate::apply(&pool, migrate::LIBRARY)?;
        if index == Index::Postgres {
            migrate::apply(&pool, migrate::VECTORS)?;
        }
        let seen = version(&mut pool.connection()?)?.into();
        let database = Arc::new(Self { pool, index, seen, is_away: false.into() });
        let weak = Arc::downgrade(&database);
        std::thread::Builder::new().name("sweeper".into()).spawn(move || searches::sweep(&weak))?;
        Ok(database)
    }

    /// Fills an empty library from a backup, in one transaction.
    pub fn restore(&self, input: impl Read, blobs: &dyn Blobs) -> Result<Totals> {
        let mut writing = Box::new(Writing::begin(self)?);
        writing.connection.script(LONG_TRANSACTION)?;
        if writing.connection.row("SELECT EXISTS (SELECT FROM lookalike.images)", &[])?.get(0) {
            return Err(StoreError::NotEmpty { place: "the database".into() });
        }
        let totals = archive::unpack(input, blobs, &mut |changes| writing.stage(changes))?;
        // The archive's normalisers stay in force, wherever in it they stood.
        writing.connection.script(
            "UPDATE lookalike.library SET fitted_revision = revision WHERE EXISTS (SELECT FROM lookalike.settings)",
        )?;
        writing.commit(&[])?;
        Ok(totals)
    }

    /// Whether the database failed to answer when it was last asked for news.
    pub fn is_away(&self) -> bool {
        self.is_away.load(SeqCst)
    }

    fn read_news(&self) -> Result<Vec<Change>> {
        let mut connection = self.pool.connection()?.patience(PROMPT);
        let (seen, last, mut news) = (self.seen.load(SeqCst), version(&mut connection)?, Vec::new());
        // Without a table in memory there is nothing to bring up to date.
        if self.index == Index::Postgres || last == seen {
            return Ok(news);
        }
        if last < seen {
            // The table holds changes that the database has lost, and their versions will be used again.
            self.seen.store(i64::MAX, SeqCst);
            let cause = "it has gone back to an earlier state, so this server must be restarted".into();
            return Err(StoreError::Unavailable { service: SERVICE, cause });
        }
        rows::changes(&mut connection.patience(PATIENT), seen, last, &mut |change| {
            news.push(change);
            Ok(())
        })?;
        self.seen.store(last, SeqCst);
        Ok(news)
    }
}

fn version(connection: &mut Connection) -> Result<i64> {
    Ok(connection.row("SELECT version FROM lookalike.library", &[])?.get(0))
}

impl Records for Database {
    fn begin(&self) -> Result<Box<dyn Transaction + '_>> {
        Ok(Box::new(Writing::begin(self)?))
    }

    fn news(&self) -> Result<Vec<Change>> {
        let news = self.read_news();
        match (&news, self.is_away.swap(news.is_err(), SeqCst)) {
            (Err(error), false) => tracing::warn!(%error, "writes are refused until the database is back"),
            (Ok(_), true) => tracing::info!("the database is back"),
            _ => {}
        }
        news
    }

    fn images(&self, ids: &[&str]) -> Result<Vec<Option<Image>>> {
        rows::images(&mut self.pool.reader()?, ids)
    }

    fn deleted(&self, ids: &[&str]) -> Result<Vec<Option<ContentHash>>> {
        let sql = "SELECT id, hash FROM lookalike.images WHERE id = ANY($1) AND record IS NULL";
        rows::by_id(&mut self.pool.reader()?, sql, ids, rows::hash)
    }

    fn setting(&self, setting: Setting) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT value FROM lookalike.settings WHERE name = $1";
        Ok(self.pool.reader()?.query(sql, &[&encode(&setting)])?.pop().map(|row| row.get(0)))
    }

    fn page(&self, after: &str, limit: usize) -> Result<Vec<Image>> {
        let sql = "SELECT record, descriptors FROM lookalike.images
            WHERE id > $1 AND record IS NOT NULL ORDER BY id LIMIT $2";
        self.pool.reader()?.query(sql, &[&rows::text(after), &rows::limit(limit)])?.iter().map(rows::image).collect()
    }

    fn dump(&self, visit: &mut dyn FnMut(Change) -> Result<()>) -> Result<()> {
        let start = format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {LONG_TRANSACTION}");
        rows::changes(&mut self.pool.connection()?.between(&start, "ROLLBACK")?, 0, i64::MAX, visit)
    }

    fn keeping_originals(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let start = format!("BEGIN; {LONG_TRANSACTION}; SELECT pg_advisory_xact_lock_shared({})", Lock::Originals);
        let _lock = self.pool.connection()?.between(&start, "ROLLBACK")?;
        work()
    }

    fn shared_searches(&self) -> Option<&dyn SharedSearches> {
        Some(self)
    }
}
