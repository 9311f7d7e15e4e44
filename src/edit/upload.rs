//! Adding a picture under an id, with labels and metadata.

use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::imported::ImportedImage;
use super::pictures::{self, NewPicture};
use super::vectors::{self, Checked, GivenVectors};
use super::{Batch, Cause, NewOriginal, Statement, findings, trash};
use crate::error::{Error, Result};
use crate::record::{ContentHash, Label, Marks, Metadata, Original, Precondition, Record, Source, WatchedFile};
use crate::store::schema::{self, Digest, Imported, Trashed};
use crate::store::{Reader, images};

#[derive(Clone)]
pub struct Upload {
    /// `None` takes the id from the picture's hash.
    pub id: Option<String>,
    /// An import takes another spelling of its id for the same, unless this is set.
    pub is_id_exact: bool,
    pub content: Content,
    pub filename: Option<String>,
    /// What the picture's sidecar says. `None` leaves that as it is.
    pub sidecar: Option<Metadata>,
    /// Present if the picture stays where it is, and is not copied.
    pub file: Option<Box<WatchedFile>>,
    /// Added to the labels that the image has; `metadata` sets its keys and leaves the others.
    pub labels: Arc<[Label]>,
    pub metadata: Arc<Map<String, Value>>,
    pub vectors: Arc<GivenVectors>,
    /// Present for an import, which applies only what has changed in its sources, the picture's file among them.
    pub statements: Option<Arc<[Statement]>>,
    /// Whether another picture under this id gives way, and whether that one is then kept in the trash.
    pub replace: bool,
    pub trash: bool,
    /// Whether to overrule what people did since an earlier import, such as deleting the picture or rejecting a label.
    pub restore: bool,
    pub precondition: Precondition,
}

#[derive(Clone)]
pub enum Content {
    Bytes(Bytes),
    /// Asks whether the bytes are needed.
    Hash(ContentHash),
    /// Only labels and metadata, for an image that exists.
    None,
}

impl Content {
    pub fn hash(&self) -> Option<ContentHash> {
        match self {
            Self::Bytes(bytes) => Some(blake3::hash(bytes)),
            Self::Hash(hash) => Some(*hash),
            Self::None => None,
        }
    }

    pub fn bytes(&self) -> Option<&Bytes> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Created,
    /// The picture stays as it was; labels and metadata were still applied.
    Unchanged,
    Replaced,
    /// It was deleted earlier, and stays so.
    Deleted,
    /// The picture's bytes must be sent.
    Needed,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Applied {
    pub outcome: Outcome,
    /// Whether the labels, metadata or vectors of an image that was there have changed.
    pub updated: bool,
}

impl From<Outcome> for Applied {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, updated: false }
    }
}

/// What becomes of an upload's picture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// The id holds it already, or the upload has none.
    Held,
    /// A person has put another in its place, which stays.
    Displaced,
    StaysDeleted,
    Taken,
}

impl Upload {
    pub fn new(id: Option<String>, content: Content) -> Self {
        Self {
            id,
            is_id_exact: false,
            content,
            filename: None,
            sidecar: None,
            file: None,
            labels: Arc::default(),
            metadata: Arc::default(),
            vectors: Arc::default(),
            statements: None,
            replace: false,
            trash: false,
            restore: true,
            precondition: Precondition::default(),
        }
    }

    pub fn statements(&self) -> &[Statement] {
        self.statements.as_deref().unwrap_or_default()
    }

    pub fn source(&self) -> Source {
        if self.statements.is_some() { Source::Import } else { Source::Person }
    }

    /// Whether an image with this id and picture comes back from the trash, with what people did to it.
    fn restores_from_trash(&self) -> bool {
        self.restore && self.statements.is_some()
    }

    /// Asked before the slow work, and again under the write lock.
    pub fn fate(
        &self,
        reader: &dyn Reader,
        id: &str,
        hash: Option<ContentHash>,
        held: Option<&Record>,
    ) -> Result<Fate> {
        Error::unless(&self.precondition, id, held)?;
        let Some(hash) = hash.filter(|&hash| held.is_none_or(|held| held.original.hash != hash)) else {
            return held.map(|_| Fate::Held).ok_or_else(|| Error::no_image(id));
        };
        let picture = Digest::of_picture(&hash);
        let Some(held) = held else {
            let deletions = if self.restore { None } else { schema::deleted(id).read(reader)? };
            let was_deleted = deletions.is_some_and(|all| all.contains(&Digest::of_deletion(id, picture)));
            return Ok(if was_deleted { Fate::StaysDeleted } else { Fate::Taken });
        };
        let imported = if self.statements.is_some() { schema::imported(held.number).read(reader)? } else { None };
        match imported.is_some_and(|imported| imported.displaced == Some(picture)) {
            true if !self.restore => Ok(Fate::Displaced),
            false if !self.replace => Err(Error::Conflict { id: id.to_owned() }),
            _ => Ok(Fate::Taken),
        }
    }
}

/// A file that went to the bucket before the write lock was taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoredAhead {
    /// No removal of it was due, and the library had seen this many erasures.
    At {
        erasures: u64,
    },
    DuringRemoval,
}

/// An upload with the slow work done.
pub struct Prepared {
    pub id: String,
    pub upload: Upload,
    pub hash: Option<ContentHash>,
    /// `None` when the library seemed not to need the picture.
    pub picture: Option<NewPicture>,
    /// The library should have this picture's file, but it is missing or damaged.
    pub mends_original: bool,
    pub stored_ahead: Option<StoredAhead>,
}

/// Each upload's own result. An error of the whole means that none is stored.
pub fn apply_all(batch: &mut Batch, uploads: Vec<Prepared>, cause: Cause) -> Result<Vec<Result<Applied>>> {
    batch.cause = Some(cause);
    let held = batch.records(&uploads.iter().map(|one| one.id.as_str()).collect_vec())?;
    let needed = uploads.iter().zip(&held).filter_map(|(one, held)| match held {
        Some(held) => one.upload.statements.is_some().then(|| schema::imported(held.number).key),
        None if one.upload.restores_from_trash() => Some(schema::trash_by_id(&one.id).key),
        None => (!one.upload.restore).then(|| schema::deleted(&one.id).key),
    });
    let mut needed = needed.collect_vec();
    needed.extend(uploads.iter().filter(|one| one.upload.file.is_some()).map(|one| schema::trash_by_id(&one.id).key));
    for (one, held) in uploads.iter().zip(&held).filter(|(one, _)| !one.upload.vectors.is_empty()) {
        needed.extend(
            held.as_ref()
                .map(|held| vectors::keys_of(batch, held.number, &one.upload.vectors))
                .transpose()?
                .into_iter()
                .flatten(),
        );
    }
    batch.prefetch(needed)?;
    let mut results = Vec::with_capacity(uploads.len());
    for (prepared, held) in uploads.into_iter().zip(held) {
        // An id can occur twice in one request.
        let held = batch.staged_record(&prepared.id).cloned().unwrap_or(held);
        match apply(batch, prepared, held) {
            Err(error @ Error::Store(_)) => return Err(error),
            result => results.push(result),
        }
    }
    Ok(results)
}

/// All that can refuse the upload comes before anything is added to the batch.
fn apply(batch: &mut Batch, prepared: Prepared, held: Option<Record>) -> Result<Applied> {
    let Prepared { id, upload, hash, picture, mends_original, stored_ahead } = prepared;
    let fate = upload.fate(batch, &id, hash, held.as_ref())?;
    if fate == Fate::StaysDeleted {
        return Ok(Outcome::Deleted.into());
    }
    let given = vectors::check(batch, &upload.vectors)?;
    let bytes = upload.content.bytes().cloned();
    let needs_bytes = fate == Fate::Taken || (fate == Fate::Held && mends_original);
    if (needs_bytes && bytes.is_none()) || (fate == Fate::Taken && picture.is_none()) {
        return Ok(Outcome::Needed.into());
    }
    let is_stored = stored_ahead == Some(StoredAhead::At { erasures: batch.counters.erasures });
    let mended = held.as_ref().filter(|_| fate == Fate::Held && mends_original).map(|held| held.number);
    let (record, mut applied) = match (held, picture.filter(|_| fate == Fate::Taken)) {
        (Some(held), picture) => update(batch, &upload, held, picture, given)?,
        (None, Some(picture)) => create(batch, &upload, &id, picture, given)?,
        (None, None) => return Err(Error::no_image(&id)),
    };
    if fate != Fate::Displaced {
        applied.updated |= restate(batch, &upload, &record, fate);
    }
    let is_to_store = needs_bytes && !is_stored && upload.file.is_none();
    if let Some((hash, bytes)) = hash.zip(bytes).filter(|_| is_to_store) {
        batch.add_original(NewOriginal { hash, bytes, overwrite: mends_original, was_stored: stored_ahead.is_some() });
    }
    if let Some(number) = mended {
        findings::revisit(batch, number);
    }
    Ok(applied)
}

/// Takes up what an upload says about a picture that was there already. Returns whether its `exif` has changed.
fn restate(batch: &mut Batch, upload: &Upload, record: &Record, fate: Fate) -> bool {
    let held = &record.original;
    // An import's copy gives way to the same file in the watched folder.
    let is_adopted = held.file.is_none() && held.source == Source::Import;
    let original = Original {
        sidecar: upload.sidecar.as_ref().unwrap_or(&held.sidecar).clone(),
        file: if fate == Fate::Taken || is_adopted { &upload.file } else { &held.file }.clone(),
        ..held.clone()
    };
    let is_updated = fate == Fate::Held && original.exif() != held.exif();
    pictures::restate(batch, record, original);
    is_updated
}

fn create(
    batch: &mut Batch,
    upload: &Upload,
    id: &str,
    picture: NewPicture,
    given: Checked,
) -> Result<(Record, Applied)> {
    let record = if let Some(trashed) = returning(batch, upload, id, &picture.original)? {
        // Only to hear a refusal while the image is still in the trash.
        let known = images::records(batch, vec![trashed.image.clone()])?.remove(0);
        annotations(batch, upload, Some(&known))?;
        let record = trash::bring_back(batch, &trashed, id)?;
        let other_picture = Some(picture).filter(|picture| picture.original.hash != record.original.hash);
        update(batch, upload, record, other_picture, given)?.0
    } else {
        let Annotations { marks, metadata, imported } = annotations(batch, upload, None)?;
        let record = pictures::create(batch, id, picture, marks, metadata)?;
        vectors::add_to_new_picture(batch, record.number, given);
        remember(batch, &record, imported);
        record
    };
    Ok((record, Outcome::Created.into()))
}

/// The trashed image that this upload brings back: one with its picture, or one whose file left and returns retouched.
fn returning(batch: &Batch, upload: &Upload, id: &str, new: &Original) -> Result<Option<Trashed>> {
    if !upload.restores_from_trash() && upload.file.is_none() {
        return Ok(None);
    }
    trash::find_last(batch, id, |Trashed { image, is_missing, .. }| match upload.file.is_some() && *is_missing {
        true => image.original.fingerprint.may_be_copy_of(&new.fingerprint),
        false => upload.restores_from_trash() && image.original.hash == new.hash,
    })
}

fn update(
    batch: &mut Batch,
    upload: &Upload,
    held: Record,
    picture: Option<NewPicture>,
    given: Checked,
) -> Result<(Record, Applied)> {
    let Annotations { marks, metadata, imported } = annotations(batch, upload, Some(&held))?;
    remember(batch, &held, imported);
    let mut updated = !marks.labels().eq(held.marks.labels()) || metadata != held.metadata;
    let (record, outcome) = match picture {
        Some(picture) => {
            // When a watched file is edited, its earlier bytes are gone.
            let keeps_old = upload.trash && (upload.file.is_none() || held.original.file.is_none());
            let record = pictures::replace(batch, &held, picture, keeps_old)?;
            vectors::add_to_new_picture(batch, record.number, given);
            (record, Outcome::Replaced)
        }
        None => {
            updated |= vectors::set(batch, &held, given)?;
            (held, Outcome::Unchanged)
        }
    };
    Ok((batch.annotate(&record, marks, metadata), Applied { outcome, updated }))
}

fn remember(batch: &mut Batch, record: &Record, imported: Option<Imported>) {
    if let Some(imported) = imported {
        batch.push(schema::imported(record.number).set(&imported));
    }
}

/// What an image is to have.
struct Annotations {
    marks: Marks,
    metadata: Metadata,
    /// Present if an import has said something new.
    imported: Option<Imported>,
}

fn annotations(batch: &mut Batch, upload: &Upload, held: Option<&Record>) -> Result<Annotations> {
    let marks: Marks = held.map(|held| held.marks.clone()).unwrap_or_default();
    let metadata: Metadata = held.map(|held| held.metadata.clone()).unwrap_or_default();
    let remembered = match held {
        Some(held) if upload.statements.is_some() => batch.get(schema::imported(held.number))?.unwrap_or_default(),
        _ => Imported::default(),
    };
    let mut image = ImportedImage { marks, metadata, imported: remembered.clone() };
    for statement in upload.statements() {
        let labels = statement.labels.as_deref().map(|labels| batch.spell_all(labels)).transpose()?;
        image.apply(&Statement { labels, ..statement.clone() }, upload.restore)?;
    }
    let mut labels = batch.spell_all(&upload.labels)?;
    labels.retain(|label| upload.restore || !image.marks.rejects(label));
    let values = upload.metadata.iter().map(|(key, value)| (key.clone(), Some(value.clone())));
    Ok(Annotations {
        marks: image.marks.giving(&labels, Source::Person)?,
        metadata: image.metadata.with(values)?,
        imported: Some(image.imported).filter(|imported| *imported != remembered),
    })
}
