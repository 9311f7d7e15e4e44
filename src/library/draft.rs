//! The changes of one group commit, over the library as it stood before.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;

use super::{Error, Result};
use crate::catalog::Catalog;
use crate::record::{ContentHash, Filter, Label, Record};
use crate::store::{Change, Image, Records};

pub struct Draft<'a> {
    records: &'a dyn Records,
    catalog: &'a dyn Catalog,
    pub changes: Vec<Change>,
    /// Pictures to store first, and pictures that may have lost their last id.
    pub originals: Vec<(ContentHash, Bytes)>,
    pub released: Vec<ContentHash>,
    /// The latest change to each id.
    drafted: HashMap<Box<str>, usize>,
    fetched: HashMap<Box<str>, Option<Image>>,
    spellings: HashMap<String, Label>,
}

impl<'a> Draft<'a> {
    pub fn new(records: &'a dyn Records, catalog: &'a dyn Catalog) -> Self {
        let (drafted, fetched, spellings) = Default::default();
        Self {
            records,
            catalog,
            changes: Vec::new(),
            originals: Vec::new(),
            released: Vec::new(),
            drafted,
            fetched,
            spellings,
        }
    }

    /// Runs one request's work, which leaves nothing behind if it fails.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (changes, originals, spellings) = (self.changes.len(), self.originals.len(), self.spellings.clone());
        work(self).inspect_err(|_| {
            self.originals.truncate(originals);
            self.spellings = spellings;
            if self.changes.len() > changes {
                self.drafted.clear();
                std::mem::take(&mut self.changes).into_iter().take(changes).for_each(|change| self.push(change));
            }
        })
    }

    /// Reads images in one go, which spares a database a round trip for each.
    pub fn fetch(&mut self, ids: &[&str]) -> Result<()> {
        self.fetched.extend(ids.iter().map(|&id| id.into()).zip(self.records.images(ids)?));
        Ok(())
    }

    pub fn image(&mut self, id: &str) -> Result<Option<Image>> {
        if let Some(&index) = self.drafted.get(id) {
            return Ok(if let Change::Put(image) = &self.changes[index] { Some(image.clone()) } else { None });
        }
        if !self.fetched.contains_key(id) {
            self.fetch(&[id])?;
        }
        Ok(self.fetched[id].clone())
    }

    pub fn existing(&mut self, id: &str) -> Result<Image> {
        self.image(id)?.ok_or_else(|| Error::no_image(id))
    }

    /// Whether this id last held this picture, and was then deleted.
    pub fn was_deleted(&self, id: &str, hash: &ContentHash) -> Result<bool> {
        Ok(match self.drafted.get(id).map(|&index| &self.changes[index]) {
            Some(change) => matches!(change, Change::Delete { hash: deleted, .. } if deleted == hash),
            None => self.records.deleted(&[id])? == [Some(*hash)],
        })
    }

    /// Stores the record as `edit` leaves it, if that differs. Also returns whether it did.
    pub fn edit(
        &mut self,
        mut image: Image,
        edit: impl FnOnce(&mut Record) -> Result<()>,
    ) -> Result<(Arc<Record>, bool)> {
        let before = image.record.clone();
        edit(Arc::make_mut(&mut image.record))?;
        let (record, changed) = (image.record.clone(), image.record != before);
        if changed {
            self.push(Change::Put(image));
        }
        Ok((record, changed))
    }

    pub fn push(&mut self, change: Change) {
        match &change {
            Change::Put(image) => self.drafted.insert(image.record.id.clone(), self.changes.len()),
            Change::Delete { id, .. } => self.drafted.insert(id.clone(), self.changes.len()),
            Change::Set(..) => None,
        };
        self.changes.push(change);
    }

    /// Labels as the library spells them; a new one sets its own spelling.
    pub fn spell(&mut self, labels: &[Label]) -> Result<Vec<Label>> {
        let mut spell = |label: &Label| {
            let key = label.key();
            if !self.spellings.contains_key(&key) {
                self.spellings.insert(key.clone(), self.catalog.spelling(label)?.unwrap_or_else(|| label.clone()));
            }
            Ok(self.spellings[&key].clone())
        };
        labels.iter().map(&mut spell).collect()
    }

    pub fn respell(&mut self, label: &Label) {
        self.spellings.insert(label.key(), label.clone());
    }

    /// The ids of all images that hold or have rejected this label, and perhaps a few more.
    pub fn concerned_with(&self, label: &Label) -> Result<Vec<Box<str>>> {
        let mut ids: Vec<Box<str>> = self.drafted.keys().cloned().collect();
        let holding = Filter {
            labels: Vec::from_iter(self.catalog.spelling(label)?.or(Some(label.clone()))),
            ..Filter::default()
        };
        for filter in [holding, Filter { rejected: Some(label.clone()), ..Filter::default() }] {
            ids.extend(self.catalog.list(&filter, "", usize::MAX)?.iter().map(|record| record.id.clone()));
        }
        Ok(ids)
    }
}
