//! What a server without a table asks the database in its place.

use std::collections::HashMap;
use std::sync::Arc;

use tokio_postgres::Row;

use super::pool::{PROMPT, Parameters};
use super::{Database, facts, rows};
use crate::descriptor::Kind;
use crate::record::{ContentHash, Filter, Label, Record};
use crate::store::{Result, Setting, StoreError, decode, encode};

/// The library's counts at one version.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overview {
    pub version: i64,
    pub images: usize,
    /// How often a picture or its descriptors have changed: in all, and since the normalisers were stored.
    pub revision: i64,
    pub altered: usize,
    /// The version that stored them.
    pub fit_version: Option<i64>,
    /// The images that have each version of each descriptor.
    pub described: HashMap<(Kind, u32), usize>,
    /// Whether the vector table has changes to take in, or is being rebuilt.
    pub is_indexing: bool,
    /// The library's revision and size when the vector table was last rebuilt.
    pub indexed: (i64, usize),
}

impl Database {
    pub fn overview(&self) -> Result<Overview> {
        let sql = "SELECT library.*, state.revision AS indexed_revision, state.images AS indexed_images,
                (SELECT version FROM lookalike.settings WHERE name = $1) AS fit_version,
                state.fit IS NULL OR rewritten IS NOT NULL OR built IS NOT NULL OR coalesce((
                    SELECT (version, id) > (state.version, state.id) FROM lookalike.images
                    ORDER BY version DESC, id DESC LIMIT 1), false) AS is_indexing,
                kind, descriptors.version AS kind_version, descriptors.images AS described
            FROM lookalike.library CROSS JOIN lookalike.vector_state AS state LEFT JOIN lookalike.descriptors ON true";
        let rows = self.pool.connection()?.patience(PROMPT).query(sql, &[&encode(&Setting::Fit)])?;
        let count = |row: &Row, name: &str| row.get::<_, i64>(name) as usize;
        let described = rows.iter().filter_map(|row| {
            let kind = Kind::from_name(row.get::<_, Option<&str>>("kind")?)?;
            Some(((kind, count(row, "kind_version") as u32), count(row, "described")))
        });
        let row = rows.first().ok_or_else(|| StoreError::damaged("lookalike.vector_state is empty"))?;
        Ok(Overview {
            version: row.get("version"),
            images: count(row, "images"),
            revision: row.get("revision"),
            altered: count(row, "revision") - count(row, "fitted_revision"),
            fit_version: row.get("fit_version"),
            described: described.collect(),
            is_indexing: row.get("is_indexing"),
            indexed: (row.get("indexed_revision"), count(row, "indexed_images")),
        })
    }

    pub fn records(&self, ids: &[&str]) -> Result<Vec<Option<Arc<Record>>>> {
        let sql = "SELECT id, record FROM lookalike.images WHERE id = ANY($1) AND record IS NOT NULL";
        rows::by_id(&mut self.pool.reader()?, sql, ids, record)
    }

    pub fn holds_picture(&self, hash: &ContentHash) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM lookalike.images WHERE hash = $1 AND record IS NOT NULL)";
        Ok(self.pool.reader()?.row(sql, &[&&hash.as_bytes()[..]])?.get(0))
    }

    pub fn list(&self, filter: &Filter, after: &str, limit: usize) -> Result<Vec<Arc<Record>>> {
        let mut parameters = Parameters::default();
        let sql = format!(
            "SELECT record FROM lookalike.images WHERE record IS NOT NULL AND {} AND id > {} ORDER BY id LIMIT {}",
            facts::condition(filter, &mut parameters),
            parameters.add(rows::text(after).to_owned()),
            parameters.add(rows::limit(limit)),
        );
        self.pool.reader()?.query(&sql, &parameters.list())?.iter().map(record).collect()
    }

    pub fn count(&self, filter: &Filter) -> Result<usize> {
        let mut parameters = Parameters::default();
        let condition = facts::condition(filter, &mut parameters);
        let sql = format!("SELECT count(*) FROM lookalike.images WHERE record IS NOT NULL AND {condition}");
        Ok(self.pool.reader()?.row(&sql, &parameters.list())?.get::<_, i64>(0) as usize)
    }

    pub fn with_lowest_hashes(&self, count: usize) -> Result<Vec<Arc<Record>>> {
        let sql = "SELECT record FROM lookalike.images WHERE record IS NOT NULL ORDER BY hash LIMIT $1";
        self.pool.reader()?.query(sql, &[&rows::limit(count)])?.iter().map(record).collect()
    }

    /// Every label with its count, or only the one with this key.
    pub fn labels(&self, key: Option<&str>) -> Result<Vec<(Label, usize)>> {
        let sql = "SELECT label, images FROM lookalike.labels WHERE $1::text IS NULL OR key = $1 ORDER BY key";
        let label =
            |row: &Row| Ok((Label::new(row.get(0)).map_err(StoreError::damaged)?, row.get::<_, i64>(1) as usize));
        self.pool.reader()?.query(sql, &[&key])?.iter().map(label).collect()
    }
}

fn record(row: &Row) -> Result<Arc<Record>> {
    decode(row.get("record"))
}
