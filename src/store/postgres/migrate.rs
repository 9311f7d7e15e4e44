//! Applies migrations/postgres, once, however many servers start together.

use super::pool::{Lock, Pool, UNHURRIED};
use crate::store::{FORMAT, Result, StoreError};

pub struct Migration(&'static str, &'static str);

macro_rules! migration {
    ($name:literal) => {
        Migration($name, include_str!(concat!("../../../migrations/postgres/", $name, ".sql")))
    };
}

pub const LIBRARY: &[Migration] = &[migration!("0001_library")];
pub const VECTORS: &[Migration] = &[migration!("0002_vectors")];

pub fn apply(pool: &Pool, migrations: &[Migration]) -> Result<()> {
    let mut transaction = pool.connection()?.begin()?.patience(UNHURRIED);
    transaction.script(&format!("SELECT pg_advisory_xact_lock({})", Lock::Migration))?;
    // Asking first lets a role without the right to create run a schema that exists.
    if transaction.row("SELECT to_regclass('lookalike.migrations') IS NULL", &[])?.get(0) {
        transaction.script(
            "CREATE SCHEMA IF NOT EXISTS lookalike;
             CREATE TABLE lookalike.migrations (name text PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())",
        )?;
    } else {
        let found = transaction.row("SELECT format FROM lookalike.library", &[])?.get::<_, i32>(0).cast_unsigned();
        if found > FORMAT {
            return Err(StoreError::NewerFormat { found });
        }
    }
    for Migration(name, sql) in migrations {
        let record = "INSERT INTO lookalike.migrations VALUES ($1) ON CONFLICT DO NOTHING RETURNING name";
        if !transaction.query(record, &[name])?.is_empty() {
            transaction.script(sql)?;
            tracing::info!("applied the migration {name}");
        }
    }
    transaction.commit()
}
