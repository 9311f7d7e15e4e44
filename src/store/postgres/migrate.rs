//! Applies migrations/postgres, once, however many servers start together. It is one transaction, so a database is
//! migrated whole or not at all.

use super::entries::{PAGE, limit};
use super::pool::{Connection, Lock, Pool, UNHURRIED};
use super::{Index, LONG_TRANSACTION, preconditions, write};
use crate::record::ContentHash;
use crate::store::format1::{self, Converter, Earlier};
use crate::store::{FORMAT, Result, StoreError, decode};

struct Migration {
    name: &'static str,
    sql: &'static str,
}

macro_rules! migration {
    ($name:literal) => {
        Migration { name: $name, sql: include_str!(concat!("../../../migrations/postgres/", $name, ".sql")) }
    };
}

const ENTRIES: Migration = migration!("0003_entries");
const VECTORS: Migration = migration!("0004_vectors");

pub fn run(pool: &Pool, index: Index) -> Result<()> {
    let mut transaction = pool.connection()?.begin()?.patience(UNHURRIED);
    transaction.script(&format!("{LONG_TRANSACTION}; SELECT pg_advisory_xact_lock({})", Lock::Migration))?;
    preconditions::check(&mut transaction, index)?;
    // Asking first lets a role without the right to create run a schema that exists.
    if exists(&mut transaction, "migrations")? {
        match transaction.row("SELECT max(format) FROM lookalike.library", &[])?.get::<_, i32>(0).cast_unsigned() {
            1 => upgrade_format_1(&mut transaction)?,
            found if found > FORMAT => return Err(StoreError::NewerFormat { found }),
            _ => {}
        }
    } else {
        if transaction.row("SELECT to_regnamespace('lookalike') IS NULL", &[])?.get(0) {
            transaction.script("CREATE SCHEMA lookalike")?;
        }
        transaction.script(
            "CREATE TABLE lookalike.migrations (name text PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())",
        )?;
    }
    apply(&mut transaction, &ENTRIES)?;
    if index == Index::Postgres && apply(&mut transaction, &VECTORS)? {
        transaction.script("CALL lookalike.partition_vectors(ARRAY[NULL, NULL])")?;
        derive_anew(&mut transaction)?;
    }
    transaction.commit()
}

/// From now on, every commit keeps all of the derived tables current.
fn derive_anew(transaction: &mut Connection) -> Result<()> {
    let sql = "UPDATE lookalike.library SET is_searched = true, images = 0 WHERE collection = 0 RETURNING version";
    let version = transaction.row(sql, &[])?.get(0);
    for table in ["images", "fingerprint_keys", "label_counts", "descriptor_counts"] {
        transaction.script(&format!("DELETE FROM lookalike.{table}"))?;
    }
    write::derive_all(transaction, version)
}

pub fn exists(connection: &mut Connection, table: &str) -> Result<bool> {
    Ok(connection.row("SELECT to_regclass('lookalike.' || $1) IS NOT NULL", &[&table])?.get(0))
}

/// Returns whether it was still to do.
fn apply(transaction: &mut Connection, Migration { name, sql }: &Migration) -> Result<bool> {
    let record = "INSERT INTO lookalike.migrations VALUES ($1) ON CONFLICT DO NOTHING RETURNING name";
    let is_due = !transaction.query(record, &[name])?.is_empty();
    if is_due {
        transaction.script(sql)?;
        tracing::info!("applying the migration {name}");
    }
    Ok(is_due)
}

fn upgrade_format_1(transaction: &mut Connection) -> Result<()> {
    tracing::info!(format = FORMAT, "migrating the library");
    // The lock waits for a write of an older server. Its next one finds no table that it knows.
    transaction.script(
        "LOCK TABLE lookalike.library;
         ALTER TABLE lookalike.images RENAME TO format_1_images;
         ALTER TABLE lookalike.settings RENAME TO format_1_settings;
         DROP TABLE lookalike.library, lookalike.labels, lookalike.descriptors, lookalike.searches",
    )?;
    apply(transaction, &ENTRIES)?;
    convert_rows(transaction)?;
    write::derive_all(transaction, 1)?;
    write::stamp(transaction, 1)?;
    transaction.script("DROP TABLE lookalike.format_1_images, lookalike.format_1_settings")?;
    if exists(transaction, "vector_state")? {
        renew_vector_table(transaction)?;
        transaction.script("UPDATE lookalike.library SET is_searched = true")?;
    }
    Ok(())
}

fn convert_rows(transaction: &mut Connection) -> Result<()> {
    let mut converter = Converter::default();
    let mut after = String::new();
    loop {
        let sql = "SELECT id, hash, record, descriptors FROM lookalike.format_1_images
            WHERE id > $1 ORDER BY id LIMIT $2";
        let rows = transaction.query(sql, &[&after, &limit(PAGE)])?;
        let Some(last) = rows.last() else { break };
        after = last.get("id");
        let mut entries = Vec::new();
        for row in &rows {
            let change = match row.get("record") {
                Some(record) => {
                    format1::Change::Put(format1::Image { record: decode(record)?, vectors: decode(row.get(3))? })
                }
                None => format1::Change::Delete {
                    id: row.get::<_, &str>("id").into(),
                    hash: ContentHash::from_slice(row.get("hash")).map_err(StoreError::damaged)?,
                },
            };
            entries.extend(converter.convert(change, Earlier::default())?);
        }
        write::entries(transaction, 1, &entries)?;
    }
    let mut entries = Vec::new();
    for row in transaction.query("SELECT name, value FROM lookalike.format_1_settings", &[])? {
        entries.extend(converter.convert(format1::Change::Set(decode(row.get(0))?, row.get(1)), Earlier::default())?);
    }
    entries.extend(converter.finish());
    write::entries(transaction, 1, &entries)
}

/// The table is derived, so it starts empty, on the same shards.
fn renew_vector_table(transaction: &mut Connection) -> Result<()> {
    let sql = "SELECT probes, ARRAY(
            SELECT srvname::text FROM unnest(partitions) WITH ORDINALITY AS partition (name, place)
                LEFT JOIN pg_foreign_table ON ftrelid = to_regclass('lookalike.' || name)
                LEFT JOIN pg_foreign_server ON pg_foreign_server.oid = ftserver
            ORDER BY place)
        FROM lookalike.vector_state";
    let layout = transaction.row(sql, &[])?;
    let probes: i32 = layout.get(0);
    let servers: Vec<Option<String>> = layout.get(1);
    transaction.script(
        "DROP TABLE lookalike.vectors, lookalike.vector_state;
         DROP PROCEDURE lookalike.partition_vectors, lookalike.run_on",
    )?;
    apply(transaction, &VECTORS)?;
    transaction.query("CALL lookalike.partition_vectors($1, $2)", &[&servers, &probes]).map(drop)
}
