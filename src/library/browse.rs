//! Looking at what is there: listings and pictures.

use std::sync::Arc;

use bytes::Bytes;

use super::{Error, Library, Result};
use crate::catalog::Catalog;
use crate::descriptor;
use crate::record::{Filter, Record};
use crate::store::StoreError;

/// The longer side of the thumbnail that is kept; other sizes are made for each request.
pub const THUMBNAIL_SIDE: u32 = 384;

pub struct Listing {
    pub records: Vec<Arc<Record>>,
    pub has_more: bool,
    pub total: usize,
}

impl Library {
    pub fn list(&self, filter: &Filter, after: &str, limit: usize) -> Result<Listing> {
        let catalog = self.catalog();
        let filter = respelt(&*catalog, filter)?;
        let mut records = catalog.list(&filter, after, limit + 1)?;
        let has_more = records.len() > limit;
        records.truncate(limit);
        Ok(Listing { records, has_more, total: catalog.count(&filter)? })
    }

    pub fn original(&self, record: &Record) -> Result<Bytes> {
        match self.storage.blobs.original(&record.hash)? {
            Some(bytes) if blake3::hash(&bytes) == record.hash => Ok(bytes),
            _ if !self.catalog().holds_picture(&record.hash)? => Err(Error::no_image(&record.id)),
            _ => Err(StoreError::damaged(format!("the original of {:?} is missing or changed", record.id)).into()),
        }
    }

    /// A JPEG whose longer side is at most `side`.
    pub fn thumbnail(&self, record: &Record, side: u32) -> Result<Bytes> {
        let (blobs, is_kept) = (&self.storage.blobs, side == THUMBNAIL_SIDE);
        if is_kept && let Some(jpeg) = blobs.thumbnail(&record.hash)? {
            return Ok(jpeg);
        }
        let jpeg = Bytes::from(self.analyst.decoder.preview(&self.original(record)?, side)?.to_jpeg());
        if is_kept
            && blobs.put_thumbnail(&record.hash, jpeg.clone()).is_ok()
            && !self.catalog().holds_picture(&record.hash)?
        {
            // The image was deleted meanwhile, and must leave no thumbnail behind.
            let hash = record.hash;
            self.writer.write(move |draft| {
                draft.released.push(hash);
                Ok(())
            })?;
        }
        Ok(jpeg)
    }

    /// The FLICM segmentation as a PNG.
    pub fn regions(&self, record: &Record) -> Result<Bytes> {
        let decoded = self.analyst.decoder.decode(&self.original(record)?, None)?;
        Ok(descriptor::segmentation(&decoded.picture).to_png().into())
    }
}

/// The filter with its labels as the library spells them.
pub(super) fn respelt(catalog: &dyn Catalog, filter: &Filter) -> Result<Filter> {
    let mut filter = filter.clone();
    for label in filter.labels.iter_mut().chain(&mut filter.not_labels) {
        if let Some(spelling) = catalog.spelling(label)? {
            *label = spelling;
        }
    }
    Ok(filter)
}
