//! Adding and removing collections and keys. Each batch must be committed alone, to the collection `default`.

use std::time::Duration;

use super::Batch;
use crate::error::{Error, Result};
use crate::record::check_length;
use crate::store::schema::directory::{self, ApiKey, CollectionId};
use crate::store::{Change, KeyRange, Part, Reader};

const MAX_COLLECTIONS: usize = 10_000;
const MAX_KEYS: usize = 30_000;
/// A request that was under way can still add a file after an erasure, so the store is erased again after this long.
const SECOND_ERASURE: Duration = Duration::from_hours(1);

pub fn collections(reader: &dyn Reader) -> Result<Vec<(CollectionId, String)>> {
    let entries = KeyRange::of(Part::Collection).read(usize::MAX, reader)?;
    Ok(entries.into_iter().map(|(key, name)| (CollectionId(key.number()), name)).collect())
}

pub fn keys(reader: &dyn Reader) -> Result<Vec<ApiKey>> {
    Ok(KeyRange::of(Part::ApiKey).read(usize::MAX, reader)?.into_iter().map(|(_, key)| key).collect())
}

pub fn restamped(changes: impl IntoIterator<Item = Change>) -> Vec<Change> {
    changes.into_iter().chain([directory::stamp().set(&fastrand::u64(..))]).collect()
}

fn push_all(batch: &mut Batch, changes: impl IntoIterator<Item = Change>) {
    restamped(changes).into_iter().for_each(|change| batch.push(change));
}

/// Returns false if the name is taken.
pub fn add_collection(batch: &mut Batch, id: CollectionId, name: String) -> Result<bool> {
    let all = collections(batch)?;
    if all.iter().any(|(_, taken)| *taken == name) {
        return Ok(false);
    }
    check_length("the server", all.len() + 1, MAX_COLLECTIONS, "collections")?;
    push_all(batch, [directory::collection(id).set(&name)]);
    Ok(true)
}

/// With its keys. Its store is left to erase.
pub fn remove_collection(batch: &mut Batch, name: &str) -> Result<CollectionId> {
    let found = collections(batch)?.into_iter().find(|(_, own)| own == name);
    let (id, _) = found.ok_or_else(|| Error::no_collection(name))?;
    let keys = keys(batch)?.into_iter().filter(|key| key.collection == id);
    let doomed = directory::doomed(id).set(&batch.now.plus(SECOND_ERASURE));
    push_all(
        batch,
        keys.map(|key| directory::api_key(key.id).remove()).chain([directory::collection(id).remove(), doomed]),
    );
    batch.note_erasure();
    Ok(id)
}

pub fn forget_doomed(batch: &mut Batch, id: CollectionId) {
    push_all(batch, [directory::doomed(id).remove()]);
}

pub fn add_key(batch: &mut Batch, key: &ApiKey, collection: &str) -> Result<()> {
    if key.collection != CollectionId::DEFAULT && batch.get(directory::collection(key.collection))?.is_none() {
        return Err(Error::no_collection(collection));
    }
    check_length("the server", keys(batch)?.len() + 1, MAX_KEYS, "keys")?;
    push_all(batch, [directory::api_key(key.id).set(key)]);
    Ok(())
}

pub fn remove_key(batch: &mut Batch, id: u64) -> Result<()> {
    batch.get(directory::api_key(id))?.ok_or(Error::NoKey)?;
    push_all(batch, [directory::api_key(id).remove()]);
    Ok(())
}
