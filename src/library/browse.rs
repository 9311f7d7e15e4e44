//! Looking at what is there: listings, pictures, the trash and the history, and all of it as a file.

use std::collections::BTreeSet;
use std::io::Write;

use bytes::Bytes;
use hashbrown::HashMap;
use itertools::Itertools;
use serde::Deserialize;

use super::{Library, housekeeping};
use crate::descriptor;
use crate::edit::history;
use crate::edit::trash::{self, Cursor, TrashedName};
use crate::error::{Error, Result};
use crate::memory::Loan;
use crate::record::{ContentHash, Filter, Image, Label, Record, Time};
use crate::sheet::{self, CsvWriter, Row};
use crate::store::schema::history::{ChangeId, ChangeSummary};
use crate::store::schema::{self, Counters};
use crate::store::{StoreError, archive};

/// The longer side of the thumbnail that is kept; other sizes are made for each request.
pub const THUMBNAIL_SIDE: u32 = 384;

pub struct Listing {
    pub records: Vec<Record>,
    pub has_more: bool,
    pub total: usize,
}

pub struct History {
    pub changes: Vec<(ChangeId, ChangeSummary)>,
    pub has_more: bool,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExportFormat {
    #[default]
    Jsonl,
    Csv,
}

impl Library {
    pub fn list(&self, filter: &Filter, after: &str, limit: usize) -> Result<Listing> {
        let catalog = self.catalog();
        let mut records = catalog.list(filter, after, limit + 1)?;
        let has_more = records.len() > limit;
        records.truncate(limit);
        self.spell_rejections(&mut records)?;
        Ok(Listing { records, has_more, total: catalog.count(filter)? })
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
        match self.originals.read(&image.original.hash)? {
            Some(bytes) => Ok(room.attach(bytes)),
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
        Ok(self.engine.extractor.decoder.preview(&self.original(image)?, side)?.to_jpeg().into())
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
        Ok(self.catalog().holds_picture(hash)?
            || schema::trash_by_picture(hash).read(&*self.storage.entries)?.is_some())
    }

    /// The FLICM segmentation as a PNG.
    pub fn regions(&self, image: &Image) -> Result<Bytes> {
        let decoded = self.engine.extractor.decoder.decode(&self.original(image)?, None)?;
        Ok(descriptor::segmentation(&decoded.picture).to_png().into())
    }

    /// Up to `limit` images with the times at which they were trashed, the latest first.
    pub fn trash(&self, before: Option<Cursor>, limit: usize) -> Result<Vec<(Record, Time)>> {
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

    pub fn export(&self, format: ExportFormat, mut out: impl Write) -> Result<()> {
        let catalog = self.catalog();
        let all = Filter::default();
        if format == ExportFormat::Jsonl {
            catalog.for_each::<Error>(&all, |record| {
                let labels = record.marks.labels().map(Label::as_str).collect_vec();
                Ok(sheet::write_json_line(&record.id, &labels, record.metadata.as_str(), &mut out)?)
            })?;
            return Ok(out.flush()?);
        }
        let mut keys = BTreeSet::new();
        catalog.for_each::<Error>(&all, |record| {
            keys.extend(record.metadata.fields().into_keys().map(String::from));
            Ok(())
        })?;
        let mut csv = CsvWriter::new(&keys, out)?;
        catalog.for_each::<Error>(&all, |record| Ok(csv.write(&row(&record))?))?;
        Ok(csv.finish()?.flush()?)
    }

    pub fn backup(&self, mut out: impl Write) -> Result<()> {
        // A full disk must not stand in the way of a backup.
        match housekeeping::scrub_history(self) {
            Err(Error::Store(StoreError::DiskFull)) => tracing::warn!("the backup's history may name erased images"),
            other => other?,
        }
        let _kept = self.writer.keep_originals();
        let mut write = || archive::write(&self.storage, &mut out).map(drop);
        Ok(match self.storage.entries.cluster() {
            Some(cluster) => cluster.keeping_originals(&mut write),
            None => write(),
        }?)
    }
}

fn row(record: &Record) -> Row {
    let labels = record.marks.labels().map(|label| label.as_str().to_owned()).collect();
    Row { id: record.id.to_string(), labels, metadata: record.metadata.to_map() }
}
