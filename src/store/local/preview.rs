//! A small library as its journal has it, for reading until sled is open. Opening sled takes several times as long.

use std::collections::BTreeMap;

use super::folder::Folder;
use super::inspection::Inspection;
use super::journal::Position;
use super::table_file::TABLE_FILE;
use crate::store::{Key, KeyRange, Reader, Result, Visitor};

const LARGEST_JOURNAL: u64 = 2 << 20;

pub struct Preview(BTreeMap<Key, Vec<u8>>);

impl Preview {
    /// With the journal's end; `None` if that is long, or has anything to mend.
    pub fn of(folder: &Folder) -> Option<(Self, Position)> {
        if folder.journal().metadata().ok()?.len() > LARGEST_JOURNAL || folder.path().join(TABLE_FILE).exists() {
            return None;
        }
        let mut entries = Vec::new();
        let mut keep = |key: &[u8], value: &[u8]| entries.push((Key::from_bytes(key), value.to_vec()));
        let inspection = Inspection::showing(&folder.journal(), &mut keep).ok()?;
        let end = inspection.sound_end().ok().filter(|_| inspection.gaps.is_empty())?;
        Some((Self(entries.into_iter().collect()), end))
    }

    pub fn last_keys(&self, range: &KeyRange, limit: usize) -> Vec<Key> {
        let before_end = self.0.range(..&range.end).rev().map(|(key, _)| key);
        before_end.take_while(|key| range.contains(key)).take(limit).cloned().collect()
    }
}

impl Reader for Preview {
    fn get_bytes(&self, keys: &[&Key]) -> Result<Vec<Option<Vec<u8>>>> {
        Ok(keys.iter().map(|&key| self.0.get(key).cloned()).collect())
    }

    fn scan(&self, range: &KeyRange, limit: usize, visit: Visitor) -> Result<()> {
        let within = self.0.range(&range.start..).take_while(|(key, _)| range.contains(key));
        within.take(limit).try_for_each(|(key, value)| visit(key.bytes(), value))
    }
}
