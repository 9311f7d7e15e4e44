//! Puts what a backup holds into stores.

use std::io::Read;

use bytes::Bytes;

use super::archive::{self, Member, Totals};
use super::schema::directory::{self, CollectionId};
use super::{Blobs, Change, Result, Site, Storage};
use crate::record::ContentHash;

const ORIGINALS_AT_ONCE: usize = 512;
const ORIGINAL_BYTES_AT_ONCE: usize = 64 << 20;

/// Gathers originals, so that they share the disk's syncs.
#[derive(Default)]
struct Originals {
    pending: Vec<(ContentHash, Bytes)>,
    bytes: usize,
}

impl Originals {
    fn add(&mut self, hash: ContentHash, original: Bytes, blobs: &dyn Blobs) -> Result<()> {
        self.bytes += original.len();
        self.pending.push((hash, original));
        let is_full = self.pending.len() == ORIGINALS_AT_ONCE || self.bytes > ORIGINAL_BYTES_AT_ONCE;
        if is_full { std::mem::take(self).store(blobs) } else { Ok(()) }
    }

    fn store(self, blobs: &dyn Blobs) -> Result<()> {
        blobs.put_originals(&self.pending)
    }
}

/// A new store that no name leads to yet, so that it may be filled in many commits.
struct Filling {
    storage: Storage,
    originals: Originals,
}

impl Filling {
    fn new(site: &dyn Site, collection: CollectionId) -> Result<Self> {
        // An earlier attempt may have been killed.
        site.erase(collection)?;
        site.create(collection)?;
        Ok(Self { storage: site.open(collection)?, originals: Originals::default() })
    }

    fn add(&mut self, member: Member) -> Result<()> {
        match member {
            Member::Entries(mut entries) => {
                entries.retain(|entry| !directory::holds(&entry.key));
                self.storage.entries.begin()?.commit(&entries)
            }
            Member::Original(hash, original) => self.originals.add(hash, original, &*self.storage.blobs),
        }
    }

    fn finish(self) -> Result<()> {
        self.originals.store(&*self.storage.blobs)
    }
}

/// A whole server. The entries of `default`, which name the other collections, go to `stage` and its files to `blobs`.
pub fn all(
    input: impl Read,
    site: &dyn Site,
    blobs: &dyn Blobs,
    stage: &mut dyn FnMut(&[Change]) -> Result<()>,
) -> Result<Totals> {
    let mut originals = Originals::default();
    let mut begun = Vec::new();
    let mut filling: Option<Filling> = None;
    let read = archive::read(input, &mut |collection, member| match member {
        Member::Entries(entries) if collection == CollectionId::DEFAULT => stage(&entries),
        Member::Original(hash, original) if collection == CollectionId::DEFAULT => originals.add(hash, original, blobs),
        member => {
            if begun.last() != Some(&collection) {
                filling.take().map_or(Ok(()), Filling::finish)?;
                begun.push(collection);
                filling = Some(Filling::new(site, collection)?);
            }
            filling.as_mut().map_or(Ok(()), |filling| filling.add(member))
        }
    });
    let finished = filling.map_or(Ok(()), Filling::finish).and_then(|()| originals.store(blobs));
    read.and_then(|totals| finished.map(|()| totals)).inspect_err(|_| {
        for &collection in &begun {
            // The first error is the one to report, and the next attempt erases it too.
            let _ = site.erase(collection);
        }
    })
}

/// One collection of the archive, as a new one.
pub fn one(input: impl Read, source: CollectionId, site: &dyn Site, target: CollectionId) -> Result<()> {
    let mut filling = Filling::new(site, target)?;
    archive::read(input, &mut |collection, member| if collection == source { filling.add(member) } else { Ok(()) })?;
    filling.finish()
}
