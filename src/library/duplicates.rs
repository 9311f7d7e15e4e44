//! Groups of copies of one picture.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Library, Result};
use crate::descriptor::fingerprint;
use crate::record::Filter;

/// The ids of each group in order, and the groups in the order of their first ids.
pub type Groups = Arc<Vec<Vec<Box<str>>>>;

/// The last answer and its revision, so that paging through it computes it once.
#[derive(Default)]
pub struct Cache(Mutex<Option<(u64, Groups)>>);

impl Library {
    pub fn duplicates(&self) -> Result<Groups> {
        let mut cached = self.duplicates.0.lock();
        let catalog = self.catalog();
        let revision = catalog.summary()?.revision;
        if let Some((_, groups)) = cached.as_ref().filter(|(known, _)| *known == revision) {
            return Ok(groups.clone());
        }
        let records = catalog.list(&Filter::default(), "", usize::MAX)?;
        let mut groups = fingerprint::groups(&records.iter().map(|record| &record.fingerprint).collect::<Vec<_>>());
        groups.iter_mut().for_each(|group| group.sort_unstable());
        groups.sort_unstable();
        let ids = |group: Vec<usize>| group.into_iter().map(|index| records[index].id.clone()).collect();
        Ok(cached.insert((revision, Arc::new(groups.into_iter().map(ids).collect()))).1.clone())
    }
}
