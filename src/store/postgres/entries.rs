//! Reads `lookalike.entries`.

use std::cell::RefCell;
use std::collections::HashMap;

use super::pool::Connection;
use super::write::Writing;
use super::{Database, LONG_TRANSACTION, SNAPSHOT, packing};
use crate::store::{Cluster, Entries, Key, KeyRange, Reader, Result, Transaction, Visitor};

/// Rows read at a time when there may be many.
pub const PAGE: usize = 2048;

/// Reads through one connection, and so within its transaction.
pub struct Through<'a>(RefCell<&'a mut Connection>);

impl<'a> Through<'a> {
    pub fn new(connection: &'a mut Connection) -> Self {
        Self(RefCell::new(connection))
    }
}

impl Through<'_> {
    /// As they lie, packed or not.
    pub fn rows(&self, keys: &[&Key]) -> Result<Vec<Option<Vec<u8>>>> {
        let collection = self.0.borrow().collection();
        let mut values = Vec::with_capacity(keys.len());
        for keys in keys.chunks(PAGE) {
            let keys: Vec<&[u8]> = keys.iter().map(|key| key.bytes()).collect();
            let sql = "SELECT key, value FROM lookalike.entries WHERE collection = $2 AND key = ANY($1) AND value IS NOT NULL";
            let rows = self.0.borrow_mut().query(sql, &[&keys, &collection])?;
            let found: HashMap<&[u8], &[u8]> = rows.iter().map(|row| (row.get(0), row.get(1))).collect();
            values.extend(keys.iter().map(|key| found.get(key).map(|value| value.to_vec())));
        }
        Ok(values)
    }
}

impl Reader for Through<'_> {
    fn get_bytes(&self, keys: &[&Key]) -> Result<Vec<Option<Vec<u8>>>> {
        let holders = Vec::from_iter(keys.iter().map(|key| packing::holder(key)));
        let mut values = self.rows(&Vec::from_iter(&holders))?;
        for (value, key) in values.iter_mut().zip(keys).filter(|(_, key)| packing::is_packed(key)) {
            *value = packing::value_in(value.as_deref(), key)?.map(<[u8]>::to_vec);
        }
        Ok(values)
    }

    fn scan(&self, range: &KeyRange, mut left: usize, visit: Visitor) -> Result<()> {
        let sql = "SELECT key, value FROM lookalike.entries
            WHERE collection = $4 AND key >= $1 AND key < $2 AND value IS NOT NULL ORDER BY key LIMIT $3";
        let collection = self.0.borrow().collection();
        let mut rest = KeyRange { start: packing::holder(&range.start), end: range.end.clone() };
        while left > 0 {
            let count = left.min(PAGE);
            let rows = self
                .0
                .borrow_mut()
                .query(sql, &[&rest.start.bytes(), &rest.end.bytes(), &limit(count), &collection])?;
            for row in &rows {
                for key in packing::keys_in(row.get(0)).filter(|key| range.contains(key)) {
                    if let Some(value) = packing::value_in(row.get(1), &key)?.filter(|_| left > 0) {
                        left -= 1;
                        visit(key.bytes(), value)?;
                    }
                }
            }
            let Some(last) = rows.get(count - 1) else { break };
            rest = rest.after(&Key::from_bytes(last.get(0)));
        }
        Ok(())
    }
}

impl Reader for Database {
    fn get_bytes(&self, keys: &[&Key]) -> Result<Vec<Option<Vec<u8>>>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        Through::new(&mut self.pool.reader()?).get_bytes(keys)
    }

    fn scan(&self, range: &KeyRange, limit: usize, visit: Visitor) -> Result<()> {
        Through::new(&mut self.pool.reader()?).scan(range, limit, visit)
    }
}

impl Entries for Database {
    fn last_keys(&self, range: &KeyRange, count: usize) -> Result<Vec<Key>> {
        let sql = "SELECT key FROM lookalike.entries
            WHERE collection = $4 AND key >= $1 AND key < $2 AND value IS NOT NULL ORDER BY key DESC LIMIT $3";
        let rows = self
            .pool
            .reader()?
            .query(sql, &[&range.start.bytes(), &range.end.bytes(), &limit(count), &self.pool.collection])?;
        Ok(rows.iter().map(|row| Key::from_bytes(row.get(0))).collect())
    }

    fn begin(&self) -> Result<Box<dyn Transaction + '_>> {
        Ok(Box::new(Writing::begin(self)?))
    }

    fn dump(&self, visit: Visitor) -> Result<()> {
        let mut snapshot = self.pool.connection()?.between(&format!("{SNAPSHOT}; {LONG_TRANSACTION}"), "ROLLBACK")?;
        Through::new(&mut snapshot).scan(&KeyRange::everything(), usize::MAX, visit)
    }

    /// The rows are gone already. PostgreSQL's own files are its operator's to rewrite.
    fn compact(&self, _: bool) -> Result<()> {
        if self.is_default() { self.remove_departed_vectors() } else { Ok(()) }
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        Some(self)
    }
}

pub fn limit(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
