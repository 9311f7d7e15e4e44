//! Backups of a whole server, and one collection out of a backup.

use std::collections::BTreeMap;
use std::io::{Read, Seek, Write};

use super::{Collections, DEFAULT};
use crate::edit::directory as edit;
use crate::error::{Error, Result};
use crate::record::check_collection_name;
use crate::store::archive::{self, Archive, Member};
use crate::store::schema::directory::{self, CollectionId};
use crate::store::{Entries, Part, Site, StoreError, unpack};

impl Collections {
    /// Each collection as it was at one moment, with all keys.
    pub fn backup(&self, out: impl Write) -> Result<()> {
        let mut archive = Archive::new(out)?;
        let listed = self.default.add_to(&mut archive, Some(CollectionId::DEFAULT))?;
        self.refresh()?;
        let all: BTreeMap<_, _> = self.all().into_iter().map(|collection| (collection.id, collection)).collect();
        for id in listed {
            let erased =
                || StoreError::Unavailable { service: "a collection", cause: "it was erased meanwhile".into() };
            self.library(all.get(&id).ok_or_else(erased)?)?.add_to(&mut archive, Some(id))?;
        }
        Ok(archive.finish()?)
    }
}

/// Adds a collection beside those that `default` names. It is the one with that name in the archive, or its only one.
/// Returns how many images it has.
pub fn restore_one(mut input: impl Read + Seek, name: &str, default: &dyn Entries, site: &dyn Site) -> Result<usize> {
    check_collection_name(name)?;
    let check_free = || {
        let is_taken = name == DEFAULT || edit::collections(default)?.iter().any(|(_, taken)| taken == name);
        if is_taken {
            Err(Error::from(StoreError::NotEmpty { place: format!("the collection {name:?}") }))
        } else {
            Ok(())
        }
    };
    check_free()?;
    let (source, images) = count_images(&mut input, name)?;
    input.rewind()?;
    let id = CollectionId::random();
    let restored = unpack::one(input, source, site, id).map_err(Error::from).and_then(|()| {
        let transaction = default.begin()?;
        check_free()?;
        Ok(transaction)
    });
    let transaction = restored.inspect_err(|_| drop(site.erase(id)))?;
    transaction.commit(&edit::restamped([directory::collection(id).set(&name.to_owned())]))?;
    Ok(images)
}

/// Checks the whole archive, and finds the collection in it.
fn count_images(input: impl Read, name: &str) -> Result<(CollectionId, usize)> {
    let mut named = BTreeMap::new();
    let mut images = BTreeMap::<CollectionId, usize>::new();
    archive::read(input, &mut |collection, member| {
        let Member::Entries(entries) = member else { return Ok(()) };
        *images.entry(collection).or_default() += entries.iter().filter(|entry| entry.key.is(Part::Image)).count();
        for entry in entries.iter().filter(|entry| entry.key.is(Part::Collection)) {
            named.insert(entry.decoded::<String>()?.unwrap_or_default(), CollectionId(entry.key.number()));
        }
        Ok(())
    })?;
    let source = if named.is_empty() { Some(CollectionId::DEFAULT) } else { named.get(name).copied() };
    let lacking =
        || Error::impossible("--collection", format!("is none of those in this backup of a whole server: {name:?}"));
    let source = source.ok_or_else(lacking)?;
    Ok((source, images.get(&source).copied().unwrap_or(0)))
}
