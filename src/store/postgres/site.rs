//! The collections of one database. They share its tables, in which every row names its collection.

use std::sync::Arc;

use super::pool::UNHURRIED;
use super::{Database, Index, LONG_TRANSACTION};
use crate::store::schema::directory::CollectionId;
use crate::store::{Blobs, Result, Site, Storage};

/// The row that is its write lock comes first, so that no write is under way when the others go.
const TABLES: [&str; 4] = ["library", "commits", "entries", "searches"];

pub struct DatabaseSite {
    pub database: Arc<Database>,
    pub blobs: Arc<dyn Blobs>,
}

impl Site for DatabaseSite {
    fn create(&self, collection: CollectionId) -> Result<()> {
        let sql = "WITH first AS (INSERT INTO lookalike.commits (collection, version) VALUES ($1, 0))
            INSERT INTO lookalike.library (collection, format) SELECT $1, max(format) FROM lookalike.library";
        self.database.pool.connection()?.query(sql, &[&collection.0.cast_signed()]).map(drop)
    }

    fn open(&self, collection: CollectionId) -> Result<Storage> {
        let pool = self.database.pool.of_collection(collection);
        let entries = Database::on(pool, Index::Memory, self.database.watch.clone())?;
        Ok(Storage { entries, blobs: self.blobs.of_collection(collection)? })
    }

    fn erase(&self, collection: CollectionId) -> Result<()> {
        let mut transaction = self.database.pool.connection()?.begin()?.patience(UNHURRIED);
        transaction.script(LONG_TRANSACTION)?;
        for table in TABLES {
            let sql = format!("DELETE FROM lookalike.{table} WHERE collection = $1");
            transaction.query(&sql, &[&collection.0.cast_signed()])?;
        }
        transaction.commit()?;
        self.blobs.erase_collection(collection)
    }
}
