//! Looking at what is there: listings, pictures, the trash and the history.

use std::collections::BTreeMap;

use bytes::Bytes;
use hashbrown::HashMap;

use super::Library;
use crate::descriptor;
use crate::edit::history;
use crate::edit::trash::{self, Cursor, TrashedName};
use crate::error::{Error, Result};
use crate::memory::Loan;
use crate::record::{ContentHash, Filter, Holding, Image, Label, Position, Record, Rule, Sorting};
use crate::store::StoreError;
use crate::store::schema::history::{ChangeId, ChangeSummary};
use crate::store::schema::{self, Counters};

/// The longer side of the thumbnail that is kept; other sizes are made for each request.
pub const THUMBNAIL_SIDE: u32 = 384;

pub struct Listing {
    pub records: Vec<Record>,
    /// Where it ends, if more follow.
    pub last: Option<Position>,
    pub total: usize,
}

pub struct History {
    pub changes: Vec<(ChangeId, ChangeSummary)>,
    pub has_more: bool,
    pub bytes: u64,
}

impl Library {
    pub fn list(&self, filter: &Filter, sorting: &Sorting, limit: usize) -> Result<Listing> {
        let catalog = self.catalog();
        let (mut records, mut positions): (Vec<Record>, Vec<Position>) = if sorting.is_plain() {
            (catalog.list(filter, sorting.after.as_ref().map_or("", |after| &after.id), limit + 1)?, Vec::new())
        } else {
            catalog.sorted(filter, sorting, limit + 1)?.into_iter().unzip()
        };
        let has_more = records.len() > limit;
        records.truncate(limit);
        positions.truncate(limit);
        let by_id = || records.last().map(|record| Position { term: None, id: record.id.clone() });
        let last = positions.pop().or_else(by_id).filter(|_| has_more);
        self.spell_rejections(&mut records)?;
        Ok(Listing { records, last, total: catalog.count(filter)? })
    }

    /// Each label with its number of matching images, in the order of their keys.
    pub fn labels(&self, filter: &Filter) -> Result<Vec<(Label, usize)>> {
        if filter.is_empty() {
            return Ok(self.catalog().labels()?);
        }
        let mut counts = BTreeMap::<Label, usize>::new();
        self.catalog().for_each::<Error>(&filter.clone().and(Rule::is_labelled()), |record| {
            record.marks.labels().for_each(|label| *counts.entry(label.clone()).or_default() += 1);
            Ok(())
        })?;
        Ok(counts.into_iter().collect())
    }

    /// A rejection keeps the spelling that it was made with, and is shown with the one that the library has now.
    pub fn spell_rejections(&self, records: &mut [Record]) -> Result<()> {
        let catalog = self.catalog();
        let mut spellings = HashMap::<Label, Label>::new();
        let mut spell = |label: &Label| -> Result<Label> {
            if !spellings.contains_key(label) {
                spellings.insert(label.clone(), catalog.spelling(label)?.unwrap_or_else(|| label.clone()));
            }
            Ok(spellings[label].clone())
        };
        for record in records.iter_mut().filter(|record| record.marks.rejected().next().is_some()) {
            record.marks = record.marks.respelt(&mut spell)?;
        }
        Ok(())
    }

    pub fn original(&self, image: &Image) -> Result<Bytes> {
        self.original_into(self.originals.room_for(&image.original)?, image)
    }

    pub fn original_into(&self, room: Loan, image: &Image) -> Result<Bytes> {
        match self.originals.read(&image.original)? {
            Some(bytes) => Ok(room.attach(bytes)),
            None if image.original.file.is_some() => Err(Error::FileGone { id: image.id.to_string() }),
            None if self.is_held(&image.original.hash)? => {
                Err(StoreError::damaged(format!("the original of {:?} is missing or changed", image.id)).into())
            }
            None => {
                self.originals.note_stored(&image.original.hash);
                Err(Error::no_image(&image.id))
            }
        }
    }

    /// A JPEG whose longer side is at most `side`.
    pub fn thumbnail(&self, image: &Image, side: u32) -> Result<Bytes> {
        if side != THUMBNAIL_SIDE {
            return self.draw_thumbnail(image, side);
        }
        self.storage.blobs.thumbnail(&image.original.hash)?.map_or_else(|| self.draw_kept_thumbnail(image), Ok)
    }

    fn draw_thumbnail(&self, image: &Image, side: u32) -> Result<Bytes> {
        self.preview(&self.original(image)?, side)
    }

    /// The same for a file that is not stored.
    pub fn preview(&self, file: &[u8], side: u32) -> Result<Bytes> {
        Ok(self.engine.extractor.decoder.preview(file, side)?.to_jpeg().into())
    }

    pub(super) fn draw_kept_thumbnail(&self, image: &Image) -> Result<Bytes> {
        let hash = image.original.hash;
        let jpeg = self.draw_thumbnail(image, THUMBNAIL_SIDE)?;
        if self.storage.blobs.put_thumbnail(&hash, jpeg.clone()).is_ok() && !self.is_held(&hash)? {
            // The image was erased meanwhile, and must leave no thumbnail behind.
            self.writer.write(move |batch| {
                trash::note_erasure(batch, &hash);
                Ok(())
            })?;
        }
        Ok(jpeg)
    }

    fn is_held(&self, hash: &ContentHash) -> Result<bool> {
        Ok(self.catalog().holds_picture(hash, Holding::Any)?
            || schema::trash_by_picture(hash).read(&*self.storage.entries)?.is_some())
    }

    /// The FLICM segmentation as a PNG.
    pub fn regions(&self, image: &Image) -> Result<Bytes> {
        let decoded = self.engine.extractor.decoder.decode(&self.original(image)?, None)?;
        Ok(descriptor::segmentation(&decoded.picture).to_png().into())
    }

    /// Up to `limit` images, the latest first.
    pub fn trash(&self, before: Option<Cursor>, limit: usize) -> Result<Vec<trash::Entry>> {
        trash::list(&*self.storage.entries, before, limit)
    }

    pub fn trashed(&self, name: &TrashedName) -> Result<Image> {
        Ok(name.find(&*self.storage.entries)?.image)
    }

    pub fn history(&self, before: Option<ChangeId>, limit: usize) -> Result<History> {
        let entries = &*self.storage.entries;
        let mut changes = history::list(entries, before, limit + 1)?;
        let has_more = changes.len() > limit;
        changes.truncate(limit);
        Ok(History { changes, has_more, bytes: Counters::read(entries)?.history_bytes })
    }
}
