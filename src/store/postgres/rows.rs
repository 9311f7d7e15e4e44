//! Reads rows of `lookalike.images`.

use std::collections::HashMap;

use tokio_postgres::Row;

use super::pool::Connection;
use crate::record::ContentHash;
use crate::store::{Change, Image, Result, StoreError, decode};

/// Rows read at a time when there may be many.
pub const PAGE: i64 = 2048;

/// A place in the order in which rows were last changed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub version: i64,
    pub id: String,
}

impl Position {
    pub(super) fn of(row: &Row) -> Self {
        Self { version: row.get("version"), id: row.get("id") }
    }

    /// Before every row of a later version.
    pub(super) fn after(version: i64) -> Self {
        Self { version: version + 1, id: String::new() }
    }
}

pub fn image(row: &Row) -> Result<Image> {
    Ok(Image { record: decode(row.get("record"))?, vectors: decode(row.get("descriptors"))? })
}

pub fn hash(row: &Row) -> Result<ContentHash> {
    ContentHash::from_slice(row.get("hash")).map_err(StoreError::damaged)
}

pub fn change(row: &Row) -> Result<Change> {
    Ok(match row.get::<_, Option<&[u8]>>("record") {
        Some(_) => Change::Put(image(row)?),
        None => Change::Delete { id: row.get::<_, &str>("id").into(), hash: hash(row)? },
    })
}

/// The next page of rows changed after `position`, up to and including the version `last`.
pub fn changed(connection: &mut Connection, position: &Position, last: i64) -> Result<Vec<Row>> {
    connection.query(
        "SELECT id, version, hash, record, descriptors FROM lookalike.images
         WHERE (version, id) > ($1, $2) AND version <= $3 ORDER BY version, id LIMIT $4",
        &[&position.version, &position.id, &last, &PAGE],
    )
}

/// Visits the rows and settings that changed after the version `seen`, up to and including `last`.
pub fn changes(
    connection: &mut Connection,
    seen: i64,
    last: i64,
    visit: &mut dyn FnMut(Change) -> Result<()>,
) -> Result<()> {
    let mut position = Some(Position::after(seen));
    while let Some(after) = position {
        let rows = changed(connection, &after, last)?;
        rows.iter().try_for_each(|row| visit(change(row)?))?;
        position = rows.get(PAGE as usize - 1).map(Position::of);
    }
    let sql = "SELECT name, value FROM lookalike.settings WHERE version > $1 AND version <= $2";
    connection
        .query(sql, &[&seen, &last])?
        .iter()
        .try_for_each(|row| visit(Change::Set(decode(row.get(0))?, row.get(1))))
}

/// Answers each id with its row from `sql`, which takes the ids as `$1`.
pub fn by_id<T>(
    connection: &mut Connection,
    sql: &str,
    ids: &[&str],
    read: impl Fn(&Row) -> Result<T>,
) -> Result<Vec<Option<T>>> {
    let mut answers = Vec::with_capacity(ids.len());
    for ids in ids.chunks(PAGE as usize) {
        let rows = connection.query(sql, &[&ids.iter().map(|id| text(id)).collect::<Vec<_>>()])?;
        let rows: HashMap<&str, &Row> = rows.iter().map(|row| (row.get("id"), row)).collect();
        for id in ids {
            answers.push(rows.get(id).map(|row| read(row)).transpose()?);
        }
    }
    Ok(answers)
}

pub fn images(connection: &mut Connection, ids: &[&str]) -> Result<Vec<Option<Image>>> {
    let sql = "SELECT id, record, descriptors FROM lookalike.images WHERE id = ANY($1) AND record IS NOT NULL";
    by_id(connection, sql, ids, image)
}

/// A caller's id or cursor up to its first NUL, which PostgreSQL refuses. No id holds one, so the order is the same.
pub fn text(id: &str) -> &str {
    id.split('\0').next().unwrap_or_default()
}

pub fn limit(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
