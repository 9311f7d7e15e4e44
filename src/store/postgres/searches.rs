//! Open searches, kept where any server can continue them.

use std::sync::Weak;
use std::time::Duration;

use super::pool::{Connection, PROMPT, SERVICE};
use super::{Database, rows};
use crate::store::{Result, SharedSearches, StoreError};

const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// For each lifetime, so that plain traffic cannot push out searches with judgements.
const BYTES_KEPT: i64 = 512 << 20;
/// A query waits no longer than this for a database that has just gone silent.
const SAVE_PATIENCE: Duration = Duration::from_secs(1);

impl Database {
    fn unless_away(&self, patience: Duration) -> Result<Connection<'_>> {
        if self.is_away() {
            return Err(StoreError::Unavailable {
                service: SERVICE,
                cause: "it did not answer when last asked".into(),
            });
        }
        Ok(self.pool.reader()?.patience(patience))
    }
}

impl SharedSearches for Database {
    fn save(&self, id: u128, progress: usize, state: &[u8], keep_for: Duration) -> Result<()> {
        // A search is not worth waiting for the disk.
        let sql = "INSERT INTO lookalike.searches AS old
            SELECT $1, $2, now(), $3, $4 FROM set_config('synchronous_commit', 'off', true)
            ON CONFLICT (id) DO UPDATE SET used = now(), progress = greatest(old.progress, $2),
                state = CASE WHEN old.progress < $2 THEN excluded.state ELSE old.state END";
        let (id, progress, seconds) = (id.to_be_bytes(), rows::limit(progress), keep_for.as_secs().cast_signed());
        self.unless_away(SAVE_PATIENCE)?.query(sql, &[&&id[..], &progress, &seconds, &state]).map(drop)
    }

    fn load(&self, id: u128) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT state FROM lookalike.searches WHERE id = $1";
        Ok(self.unless_away(PROMPT)?.query(sql, &[&&id.to_be_bytes()[..]])?.pop().map(|row| row.get(0)))
    }
}

/// Removes old searches until the database is dropped.
pub fn sweep(database: &Weak<Database>) {
    const SQL: &str = "DELETE FROM lookalike.searches WHERE id IN (
        SELECT id FROM (
            SELECT id, used + keep_seconds * interval '1 s' AS expiry,
                sum(pg_column_size(state)) OVER (PARTITION BY keep_seconds ORDER BY used DESC) AS newer_bytes
            FROM lookalike.searches
        ) AS aged WHERE expiry < now() OR newer_bytes > $1)";
    loop {
        std::thread::sleep(SWEEP_EVERY);
        let Some(database) = database.upgrade() else { return };
        if let Err(error) = database.pool.connection().and_then(|mut connection| connection.query(SQL, &[&BYTES_KEPT]))
        {
            tracing::debug!(%error, "old searches could not be removed");
        }
    }
}
