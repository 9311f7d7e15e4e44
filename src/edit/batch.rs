//! One request's changes, over the library as the requests before it in the same commit leave it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use hashbrown::{HashMap, HashSet};
use serde::de::DeserializeOwned;

use super::history;
use crate::catalog::{Catalog, Column, registry};
use crate::error::{Error, Result};
use crate::record::{ContentHash, Label, Marks, Metadata, Precondition, Record, Source, Time};
use crate::store::schema::history::{Action, ChangeId, Edit};
use crate::store::schema::{self, Counters, DescriptorId, Digest};
use crate::store::{self, Change, Key, KeyRange, Reader, Slot, Visitor, images};

/// What the history says of a request.
#[derive(Clone, Copy)]
pub struct Cause {
    pub action: Action,
    pub source: Source,
    /// Requests of the same run make one change.
    pub run: Option<Digest>,
    pub is_renaming: bool,
}

impl From<Action> for Cause {
    fn from(action: Action) -> Self {
        Self {
            action,
            source: Source::Person,
            run: None,
            is_renaming: matches!(action, Action::Rename | Action::Merge),
        }
    }
}

impl Cause {
    pub fn import(source: Source, run: Option<&str>) -> Self {
        Self { action: Action::Import, source, run: run.map(Digest::of), is_renaming: false }
    }
}

pub struct NewOriginal {
    pub hash: ContentHash,
    pub bytes: Bytes,
    /// The stored file is known to be damaged.
    pub overwrite: bool,
    /// It was stored ahead of the write, but may have been removed since.
    pub was_stored: bool,
}

/// What some requests have done, and is not committed yet.
#[derive(Default)]
pub struct Staged {
    entries: BTreeMap<Key, Option<Vec<u8>>>,
    /// What each id that they touched holds now.
    records: HashMap<Box<str>, Option<Record>>,
    spellings: HashSet<Label>,
    /// To store before the commit.
    pub originals: Vec<NewOriginal>,
}

impl Staged {
    pub fn absorb(&mut self, later: Self) {
        if self.entries.is_empty() && self.originals.is_empty() {
            return *self = later;
        }
        self.entries.extend(later.entries);
        self.records.extend(later.records);
        self.spellings.extend(later.spellings);
        self.originals.extend(later.originals);
    }

    pub fn into_changes(self) -> Vec<Change> {
        self.entries.into_iter().map(|(key, value)| Change { key, value }).collect()
    }
}

/// A request that fails simply drops its batch.
pub struct Batch<'a> {
    store: &'a dyn Reader,
    pub(super) catalog: &'a dyn Catalog,
    earlier: &'a Staged,
    own: Staged,
    prefetched: HashMap<Key, Option<Vec<u8>>>,
    registry: Option<Arc<[Column]>>,
    pub(super) edits: Vec<Edit>,
    pub(super) counters: Counters,
    stored_counters: Counters,
    pub(super) now: Time,
    /// `None` keeps the request out of the history.
    pub(super) cause: Option<Cause>,
}

impl<'a> Batch<'a> {
    pub fn new(store: &'a dyn Reader, catalog: &'a dyn Catalog, earlier: &'a Staged) -> Result<Self> {
        let mut batch = Self {
            store,
            catalog,
            earlier,
            own: Staged::default(),
            prefetched: HashMap::new(),
            registry: None,
            edits: Vec::new(),
            counters: Counters::default(),
            stored_counters: Counters::default(),
            now: Time::now(),
            cause: None,
        };
        batch.counters = Counters::read(&batch)?;
        batch.stored_counters = batch.counters.clone();
        Ok(batch)
    }

    /// Also returns the change that undoes it, if there is anything to undo.
    pub fn finish(mut self) -> Result<(Staged, Option<ChangeId>)> {
        let change = history::record(&mut self)?;
        if self.counters != self.stored_counters {
            self.push(schema::counters().set(&self.counters));
        }
        Ok((self.own, change))
    }

    pub(super) fn push(&mut self, change: Change) {
        self.own.entries.insert(change.key, change.value);
    }

    pub(super) fn get<T: DeserializeOwned>(&self, slot: Slot<T>) -> Result<Option<T>> {
        Ok(slot.read(self)?)
    }

    /// Reads entries in one go, which spares a database a round trip for each.
    pub(super) fn prefetch(&mut self, keys: Vec<Key>) -> Result<()> {
        let values = self.store.get_bytes(&Vec::from_iter(&keys))?;
        self.prefetched.extend(keys.into_iter().zip(values));
        Ok(())
    }

    /// Every descriptor that the library has ever had.
    pub(super) fn descriptors(&self) -> impl Iterator<Item = DescriptorId> + use<> {
        (0..self.counters.next_descriptor).map(DescriptorId)
    }

    /// Read at most once.
    pub(super) fn registry(&mut self) -> Result<Arc<[Column]>> {
        let columns = self.registry.take().map_or_else(|| registry::all(self.store).map(Arc::from), Ok)?;
        Ok(self.registry.insert(columns).clone())
    }

    /// A compaction becomes due.
    pub(super) fn note_erasure(&mut self) {
        self.counters.erasures += 1;
        self.counters.erased_since.get_or_insert(self.now);
    }

    pub(super) fn add_original(&mut self, original: NewOriginal) {
        self.own.originals.push(original);
    }

    /// What each id holds now.
    pub(super) fn records(&self, ids: &[&str]) -> Result<Vec<Option<Record>>> {
        let committed = self.catalog.records(ids)?;
        let current = |(id, committed): (&&str, _)| self.staged_record(id).cloned().unwrap_or(committed);
        Ok(ids.iter().zip(committed).map(current).collect())
    }

    /// `Some` if a request of this commit has touched the id.
    pub(super) fn staged_record(&self, id: &str) -> Option<&Option<Record>> {
        self.own.records.get(id).or_else(|| self.earlier.records.get(id))
    }

    pub(super) fn record(&self, id: &str) -> Result<Option<Record>> {
        Ok(self.records(&[id])?.pop().flatten())
    }

    pub(super) fn existing(&self, id: &str) -> Result<Record> {
        self.record(id)?.ok_or_else(|| Error::no_image(id))
    }

    /// Fails if the image is not there, or not with the picture that the caller expects.
    pub fn expect(&self, id: &str, precondition: &Precondition) -> Result<()> {
        Error::unless(precondition, id, Some(&self.existing(id)?))
    }

    /// Notes what an id holds, for the rest of the commit.
    pub(super) fn bind(&mut self, id: &str, record: Option<Record>) {
        self.own.records.insert(id.into(), record);
    }

    /// Gives a live image these marks and this metadata, and logs what differs.
    pub(super) fn annotate(&mut self, record: &Record, marks: Marks, metadata: Metadata) -> Record {
        let annotated = Record { image: record.image.clone(), marks, metadata };
        let edits_before = self.edits.len();
        self.set_marks(record, &annotated.marks);
        if annotated.metadata != record.metadata {
            self.edits.extend(history::metadata_edits(record, &annotated.metadata));
            self.push(images::set_metadata(record.number, &annotated.metadata));
        }
        if self.edits.len() > edits_before {
            self.bind(&record.id, Some(annotated.clone()));
        }
        annotated
    }

    /// As [`Self::annotate`], for a request that is committed alone and does not read the image again.
    pub(super) fn set_marks(&mut self, record: &Record, marks: &Marks) {
        if *marks != record.marks {
            self.edits.extend(history::mark_edits(record, marks));
            self.push(images::set_marks(record.number, marks));
        }
    }

    /// A label as the library spells it; a new one sets its own spelling.
    pub(super) fn spell(&mut self, label: &Label) -> Result<Label> {
        if let Some(known) = self.own.spellings.get(label).or_else(|| self.earlier.spellings.get(label)) {
            return Ok(known.clone());
        }
        let spelling = self.catalog.spelling(label)?.unwrap_or_else(|| label.clone());
        self.own.spellings.insert(spelling.clone());
        Ok(spelling)
    }

    pub(super) fn spell_all(&mut self, labels: &[Label]) -> Result<Vec<Label>> {
        labels.iter().map(|label| self.spell(label)).collect()
    }
}

impl Reader for Batch<'_> {
    fn get_bytes(&self, keys: &[&Key]) -> store::Result<Vec<Option<Vec<u8>>>> {
        let known = |key: &Key| {
            let staged = self.own.entries.get(key).or_else(|| self.earlier.entries.get(key));
            staged.or_else(|| self.prefetched.get(key))
        };
        let unknown: Vec<&Key> = keys.iter().copied().filter(|key| known(key).is_none()).collect();
        let mut stored = self.store.get_bytes(&unknown)?.into_iter();
        Ok(keys.iter().map(|key| known(key).cloned().unwrap_or_else(|| stored.next().flatten())).collect())
    }

    /// Sees only what is committed, so a request that scans must be committed alone.
    fn scan(&self, range: &KeyRange, limit: usize, visit: Visitor) -> store::Result<()> {
        self.store.scan(range, limit, visit)
    }
}
