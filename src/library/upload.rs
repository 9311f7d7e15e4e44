//! Adding pictures: describe on all cores, then commit together.

use std::sync::Arc;

use bytes::Bytes;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::draft::Draft;
use super::{Error, Library, Result};
use crate::descriptor::neural::Urgency;
use crate::record::{self, ContentHash, Label, Metadata, Record};
use crate::store::{Change, Image};

const MAX_FILENAME_BYTES: usize = 1024;
/// Hex digits of the hash in an id that the service chooses.
const ID_DIGITS: usize = 32;

#[derive(Clone)]
pub struct Upload {
    /// `None` takes the id from the picture's hash.
    pub id: Option<String>,
    pub source: Source,
    pub filename: Option<String>,
    /// Added to the labels that the image has; `metadata` sets its keys and leaves the others.
    pub labels: Vec<Label>,
    pub metadata: Map<String, Value>,
    /// Whether another picture under this id gives way.
    pub replace: bool,
    /// Whether to undo what people did since an earlier import: bring back a deleted picture, add a rejected label.
    pub restore: bool,
}

#[derive(Clone)]
pub enum Source {
    Bytes(Bytes),
    /// Asks whether the bytes are needed.
    Hash(ContentHash),
    /// Only labels and metadata, for an image that exists.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Created,
    /// The same picture was there; labels and metadata were still applied.
    Unchanged,
    Replaced,
    /// It was deleted earlier, and stays so.
    Deleted,
    /// The picture's bytes must be sent.
    Needed,
    Failed,
}

impl Upload {
    pub fn new(id: Option<String>, source: Source) -> Self {
        Self { id, source, filename: None, labels: Vec::new(), metadata: Map::new(), replace: false, restore: true }
    }
}

/// An upload with the slow work done.
struct Prepared {
    upload: Upload,
    hash: Option<ContentHash>,
    /// `None` when the library seemed not to need the picture.
    image: Option<Image>,
    lacks_original: bool,
}

impl Library {
    /// Each upload's id and its own result. An error of the whole means that none was stored.
    pub fn upload(&self, uploads: Vec<Upload>) -> Result<Vec<(String, Result<Outcome>)>> {
        let prepared: Vec<_> =
            self.upload_pool.install(|| uploads.into_par_iter().map(|upload| self.prepare(upload)).collect());
        let applied = self.writer.write(move |draft| {
            draft.fetch(
                &prepared
                    .iter()
                    .filter(|(_, prepared)| prepared.is_ok())
                    .map(|(id, _)| id.as_str())
                    .collect::<Vec<_>>(),
            )?;
            let apply = |(id, prepared): (String, Result<Prepared>)| match prepared {
                Ok(Prepared { upload, hash, image, lacks_original }) => {
                    let outcome = draft.attempt(|draft| apply(draft, &id, &upload, hash, image, lacks_original));
                    let overtaken = matches!((&outcome, &upload.source), (Ok(Outcome::Needed), Source::Bytes(_)));
                    (id, outcome, overtaken.then_some(upload))
                }
                Err(error) => (id, Err(error), None),
            };
            Ok(prepared.into_iter().map(apply).collect::<Vec<_>>())
        })?;
        // Another write got in between, so a picture that seemed to be there is needed after all.
        let finish = |(id, outcome, overtaken): (String, Result<Outcome>, Option<Upload>)| match overtaken {
            Some(upload) => (id, self.upload_one(upload)),
            None => (id, outcome),
        };
        Ok(applied.into_iter().map(finish).collect())
    }

    pub fn upload_one(&self, upload: Upload) -> Result<Outcome> {
        self.upload(vec![upload])?.remove(0).1
    }

    /// Fits the normalisers to the library as it is now, in the background. Imports end with this.
    pub fn refit(&self) {
        self.writer.request_refit();
    }

    fn prepare(&self, upload: Upload) -> (String, Result<Prepared>) {
        let hash = match &upload.source {
            Source::Bytes(bytes) => Some(blake3::hash(bytes)),
            Source::Hash(hash) => Some(*hash),
            Source::None => None,
        };
        let id = upload.id.clone().or_else(|| Some(hash?.to_hex()[..ID_DIGITS].to_owned())).unwrap_or_default();
        let prepare = || {
            record::check_id(&id)?;
            record::check_length(
                "the file name",
                upload.filename.as_ref().map_or(0, String::len),
                MAX_FILENAME_BYTES,
                "bytes",
            )?;
            let mut prepared = Prepared { upload, hash, image: None, lacks_original: false };
            let Some(hash) = hash else { return Ok(prepared) };
            match (self.catalog().record(&id)?, &prepared.upload.source) {
                (Some(held), _) if held.hash == hash => {
                    prepared.lacks_original = !self.storage.blobs.has_original(&hash)?
                }
                (Some(_), _) if !prepared.upload.replace => return Err(Error::Conflict { id: id.clone() }),
                (_, Source::Bytes(bytes)) => {
                    prepared.image = Some(self.new_image(&id, hash, bytes, &prepared.upload)?)
                }
                _ => {}
            }
            Ok(prepared)
        };
        let prepared = prepare();
        (id, prepared)
    }

    fn new_image(&self, id: &str, hash: ContentHash, bytes: &[u8], upload: &Upload) -> Result<Image> {
        let decoded = self.analyst.decoder.decode(bytes, None)?;
        let description = self.analyst.describe(&decoded.picture, &self.analyst.lineup.kinds(), Urgency::Background);
        let record = Record {
            id: id.into(),
            hash,
            filename: upload.filename.as_deref().map(Into::into),
            format: decoded.format,
            width: decoded.width,
            height: decoded.height,
            bytes: bytes.len() as u64,
            fingerprint: description.fingerprint,
            labels: Vec::new(),
            rejected: Vec::new(),
            metadata: Metadata::default(),
        };
        Ok(Image { record: Arc::new(record), vectors: description.vectors })
    }
}

fn apply(
    draft: &mut Draft,
    id: &str,
    upload: &Upload,
    hash: Option<ContentHash>,
    new: Option<Image>,
    lacks_original: bool,
) -> Result<Outcome> {
    let labels = draft.spell(&upload.labels)?;
    let add_facts = |record: &mut Record| {
        for label in &labels {
            if upload.restore || !record.rejected.contains(&label.key()) {
                record.add_label(label)?;
            }
        }
        if !upload.metadata.is_empty() {
            record.metadata =
                Metadata::new(record.metadata.to_map().into_iter().chain(upload.metadata.clone()).collect())?;
        }
        Ok(())
    };
    let (held, hash) = match (draft.image(id)?, hash) {
        (None, None) => return Err(Error::no_image(id)),
        (Some(held), hash) if hash.is_none_or(|hash| hash == held.record.hash) => {
            match &upload.source {
                Source::Bytes(bytes) if lacks_original => draft.originals.push((held.record.hash, bytes.clone())),
                _ if lacks_original => return Ok(Outcome::Needed),
                _ => {}
            }
            return draft.edit(held, add_facts).map(|_| Outcome::Unchanged);
        }
        (None, Some(hash)) if !upload.restore && draft.was_deleted(id, &hash)? => return Ok(Outcome::Deleted),
        (held, Some(hash)) if held.is_none() || upload.replace => (held, hash),
        _ => return Err(Error::Conflict { id: id.to_owned() }),
    };
    let (Some(mut image), Source::Bytes(bytes)) = (new, &upload.source) else { return Ok(Outcome::Needed) };
    let record = Arc::make_mut(&mut image.record);
    if let Some(Image { record: old, .. }) = &held {
        (record.labels, record.rejected, record.metadata) =
            (old.labels.clone(), old.rejected.clone(), old.metadata.clone());
        draft.released.push(old.hash);
    }
    add_facts(record)?;
    draft.originals.push((hash, bytes.clone()));
    draft.push(Change::Put(image));
    Ok(if held.is_some() { Outcome::Replaced } else { Outcome::Created })
}
