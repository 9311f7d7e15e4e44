//! What servers that share a database need of each other: their commits, their open searches, and a lock on originals.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio_postgres::Row;

use super::entries::limit;
use super::pool::{Connection, Lock, PATIENT, PROMPT, Pool, SERVICE};
use super::{Database, Index, LONG_TRANSACTION, SNAPSHOT, packing};
use crate::store::{Change, Cluster, KeyRange, Latest, Part, Result, StoreError};

/// For each lifetime, so that plain traffic cannot push out searches with judgements.
const SEARCH_BYTES_KEPT: i64 = 512 << 20;
/// A query waits no longer than this for a database that has just gone silent.
const SAVE_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub version: i64,
    pub nonce: String,
}

const LAST_COMMITS: &str =
    "SELECT version, nonce::text, collection FROM lookalike.library JOIN lookalike.commits USING (collection, version)";

impl Commit {
    fn of(row: &Row) -> Self {
        Self { version: row.get(0), nonce: row.get(1) }
    }

    pub fn last(connection: &mut Connection) -> Result<Self> {
        let rows = connection.query(&format!("{LAST_COMMITS} WHERE collection = $1"), &[&connection.collection()])?;
        rows.first().map(Self::of).ok_or(StoreError::Erased)
    }

    /// False also for one so old that it has been forgotten.
    fn is_known(&self, connection: &mut Connection) -> Result<bool> {
        let sql =
            "SELECT EXISTS (SELECT FROM lookalike.commits WHERE collection = $1 AND version = $2 AND nonce::text = $3)";
        Ok(connection.row(sql, &[&connection.collection(), &self.version, &self.nonce])?.get(0))
    }
}

/// What a server last heard from its database, for all collections.
#[derive(Default)]
pub struct Watch {
    is_away: AtomicBool,
    last_commits: Mutex<HashMap<i64, Commit>>,
}

impl Watch {
    fn note<T>(&self, answer: &Result<T>) {
        let failure = answer.as_ref().err().filter(|error| !matches!(error, StoreError::Erased));
        match (failure, self.is_away.swap(failure.is_some(), SeqCst)) {
            (Some(error), false) => tracing::warn!(%error, "writes are refused until the database is back"),
            (None, true) => tracing::info!("the database is back"),
            _ => {}
        }
    }

    fn poll(&self, pool: &Pool) {
        let rows = pool.connection().and_then(|connection| connection.patience(PROMPT).query(LAST_COMMITS, &[]));
        self.note(&rows);
        if let Ok(rows) = rows {
            *self.last_commits.lock() = rows.iter().map(|row| (row.get(2), Commit::of(row))).collect();
        }
    }
}

impl Database {
    fn read_latest(&self) -> Result<Latest> {
        let mut connection = self.pool.connection()?.patience(PROMPT);
        let seen = self.seen.lock().clone();
        if Commit::last(&mut connection)? == seen {
            return Ok(Latest::Changes(Vec::new()));
        }
        let mut snapshot = connection.between(SNAPSHOT, "ROLLBACK")?.patience(PATIENT);
        let last = Commit::last(&mut snapshot)?;
        let latest = match seen.is_known(&mut snapshot)? {
            true => Latest::Changes(self.changes_after(&mut snapshot, seen.version)?),
            false => Latest::Diverged,
        };
        *self.seen.lock() = last;
        Ok(latest)
    }

    fn changes_after(&self, connection: &mut Connection, version: i64) -> Result<Vec<Change>> {
        let sql = "SELECT key, value FROM lookalike.entries WHERE collection = $1 AND version > $2";
        let rows = match self.index {
            Index::Memory => connection.query(sql, &[&self.pool.collection, &version])?,
            // Without a table in memory, only the descriptors and their normalisers are held.
            Index::Postgres => {
                let held = KeyRange::of(Part::Descriptor).before(KeyRange::of(Part::Fit).end);
                let sql = format!("{sql} AND key >= $3 AND key < $4");
                connection.query(&sql, &[&self.pool.collection, &version, &held.start.bytes(), &held.end.bytes()])?
            }
        };
        let mut changes = Vec::with_capacity(rows.len());
        for row in &rows {
            for key in packing::keys_in(row.get(0)) {
                changes.push(Change { value: packing::value_in(row.get(1), &key)?.map(<[u8]>::to_vec), key });
            }
        }
        Ok(changes)
    }

    fn unless_away(&self, patience: Duration) -> Result<Connection> {
        if self.is_away() {
            let cause = "it did not answer when last asked".into();
            return Err(StoreError::Unavailable { service: SERVICE, cause });
        }
        Ok(self.pool.reader()?.patience(patience))
    }
}

impl Cluster for Database {
    fn latest(&self) -> Result<Latest> {
        let latest = self.read_latest();
        self.watch.note(&latest);
        latest
    }

    fn is_worth_asking(&self, is_ready: bool) -> bool {
        if self.is_default() {
            self.watch.poll(&self.pool);
        }
        let seen = self.seen.lock().clone();
        let has_news = self.watch.last_commits.lock().get(&self.pool.collection).is_some_and(|last| *last != seen);
        !self.is_away() && (has_news || !is_ready)
    }

    fn is_away(&self) -> bool {
        self.watch.is_away.load(SeqCst)
    }

    fn keeping_originals(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let start = format!(
            "BEGIN; {LONG_TRANSACTION}; SELECT pg_advisory_xact_lock_shared({})",
            Lock::Originals(self.pool.collection)
        );
        let _lock = self.pool.connection()?.between(&start, "ROLLBACK")?;
        work()
    }

    fn save_search(&self, id: u128, hits: Range<usize>, state: &[u8], keep_for: Duration) -> Result<()> {
        // A search is not worth waiting for the disk.
        let sql = "INSERT INTO lookalike.searches AS old
            SELECT $1, $2, $3, now(), $4, $5, $6 FROM set_config('synchronous_commit', 'off', true)
            ON CONFLICT (collection, id, first_hit) DO UPDATE SET used = now(), end_hit = greatest(old.end_hit, $3),
                state = CASE WHEN old.end_hit < $3 THEN excluded.state ELSE old.state END";
        let seconds = keep_for.as_secs().cast_signed();
        let mut connection = self.unless_away(SAVE_PATIENCE)?;
        connection
            .query(
                sql,
                &[
                    &&id.to_be_bytes()[..],
                    &limit(hits.start),
                    &limit(hits.end),
                    &seconds,
                    &state,
                    &self.pool.collection,
                ],
            )
            .map(drop)
    }

    fn load_search(&self, id: u128, end: usize) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT state FROM lookalike.searches WHERE collection = $3 AND id = $1 AND end_hit >= $2 ORDER BY first_hit";
        let rows =
            self.unless_away(PROMPT)?.query(sql, &[&&id.to_be_bytes()[..], &limit(end), &self.pool.collection])?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    fn list_searches(&self, after: Option<u128>, count: usize) -> Result<Vec<(u128, Vec<u8>)>> {
        let sql = "SELECT id, state FROM lookalike.searches
            WHERE collection = $3 AND id IN (
                SELECT DISTINCT id FROM lookalike.searches WHERE collection = $3 AND id > $1 ORDER BY id LIMIT $2)
            ORDER BY id";
        let after = after.map(|id| id.to_be_bytes().to_vec()).unwrap_or_default();
        let rows = self.pool.connection()?.query(sql, &[&after, &limit(count), &self.pool.collection])?;
        let id = |bytes: &[u8]| u128::from_be_bytes(bytes.try_into().unwrap_or_default());
        Ok(rows.iter().map(|row| (id(row.get(0)), row.get(1))).collect())
    }

    fn remove_searches(&self, ids: &[u128]) -> Result<()> {
        let ids: Vec<Vec<u8>> = ids.iter().map(|id| id.to_be_bytes().to_vec()).collect();
        let sql = "DELETE FROM lookalike.searches WHERE collection = $1 AND id = ANY($2)";
        self.pool.connection()?.query(sql, &[&self.pool.collection, &ids]).map(drop)
    }

    /// `default` does it for all.
    fn expire_searches(&self) -> Result<()> {
        if !self.is_default() {
            return Ok(());
        }
        let sql = "DELETE FROM lookalike.searches WHERE id IN (
            SELECT id FROM (
                SELECT id, max(used) + keep_seconds * interval '1 s' AS expiry,
                    sum(sum(pg_column_size(state))) OVER (PARTITION BY keep_seconds ORDER BY max(used) DESC) AS newer_bytes
                FROM lookalike.searches GROUP BY id, keep_seconds
            ) AS aged WHERE expiry < now() OR newer_bytes > $1)";
        self.pool.connection()?.query(sql, &[&SEARCH_BYTES_KEPT]).map(drop)
    }
}
