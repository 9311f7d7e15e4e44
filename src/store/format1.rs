//! Format 1, which 0.1.0 wrote, and its conversion. Folders, backups and databases all hold the same changes.
//!
//! `Format`, `Fingerprint` and `Normalizer` have not changed since, and are borrowed.

use serde::Deserialize;

use super::schema::copies::{self, Stage};
use super::schema::{self, ColumnFit, Counters, DescriptorId, Digest, Imported, RememberedStatement};
use super::{Result, StoreError, decode, images};
use crate::descriptor::{BUILT_IN, Descriptor, Fingerprint, NEURAL};
use crate::index::Normalizer;
use crate::picture::Format;
use crate::record::{self, ContentHash, ImageNumber, Label, Mark, Marks, Metadata, Original, Source, Verdict};

#[derive(Deserialize)]
pub enum Change {
    Put(Image),
    Delete { id: Box<str>, hash: ContentHash },
    Set(Setting, Vec<u8>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
pub enum Setting {
    Fit,
    Model,
}

#[derive(Deserialize)]
pub struct Image {
    pub record: Box<Record>,
    pub vectors: Vec<Vector>,
}

#[derive(Deserialize)]
pub struct Record {
    id: Box<str>,
    hash: ContentHash,
    filename: Option<Box<str>>,
    format: Format,
    width: u32,
    height: u32,
    bytes: u64,
    fingerprint: Fingerprint,
    labels: Vec<String>,
    /// The labels' keys.
    rejected: Vec<String>,
    /// Empty for an empty object.
    metadata: String,
}

#[derive(Deserialize)]
pub struct Vector {
    kind: Kind,
    version: u32,
    #[serde(with = "serde_bytes")]
    halves: Vec<u8>,
}

#[derive(Clone, Copy, Deserialize)]
enum Kind {
    Classic,
    Regions,
    Mth,
    Layout,
    Neural,
}

#[derive(Deserialize)]
struct Fit {
    kind: Kind,
    version: u32,
    dimensions: usize,
    images: usize,
    normalizer: Normalizer,
    typical_distance: f32,
}

/// What a change is about; a later change to the same subject supersedes it.
#[derive(PartialEq, Eq, Hash)]
pub enum Subject {
    Id(Box<str>),
    Setting(Setting),
}

impl Change {
    pub fn subject(&self) -> Subject {
        match self {
            Self::Put(image) => Subject::Id(image.record.id.clone()),
            Self::Delete { id, .. } => Subject::Id(id.clone()),
            Self::Set(setting, _) => Subject::Setting(*setting),
        }
    }
}

/// All that an image is known to have held. Format 1 did not record who set what, so each may be what an import said,
/// and none counts as changed when an import says it again.
#[derive(Clone, Default)]
pub struct Earlier {
    first_picture: Option<Digest>,
    labels: Vec<Digest>,
    values: Vec<(Digest, Digest)>,
}

impl Earlier {
    pub fn note(&mut self, change: &Change) {
        let Change::Put(Image { record, .. }) = change else { return *self = Self::default() };
        self.first_picture.get_or_insert_with(|| Digest::of_picture(&record.hash));
        self.labels.extend(record.labels.iter().map(|label| Digest::of(Label::stored(label).key())));
        let metadata = Metadata::stored(&record.metadata);
        self.values.extend(metadata.fields().iter().map(|(key, json)| (Digest::of(&**key), Digest::of(json))));
        self.labels.sort_unstable();
        self.labels.dedup();
        self.values.sort_unstable();
        self.values.dedup();
    }

    fn into_imported(self, picture: Digest) -> Imported {
        let has_said = !self.labels.is_empty() || !self.values.is_empty();
        let said = RememberedStatement { source: Digest::of("format 1"), labels: self.labels, values: self.values };
        Imported {
            displaced: self.first_picture.filter(|first| *first != picture),
            sources: Vec::from_iter(has_said.then_some(said)),
        }
    }
}

/// Takes the last change of each subject, in any order, and gives entries.
#[derive(Default)]
pub struct Converter {
    images: u64,
    /// Each descriptor met so far, with the number of images that have it.
    descriptors: Vec<(Descriptor, usize)>,
    fits: Vec<Fit>,
}

impl Converter {
    pub fn convert(&mut self, change: Change, mut earlier: Earlier) -> Result<Vec<super::Change>> {
        earlier.note(&change);
        Ok(match change {
            Change::Put(image) => self.image(image, earlier)?,
            Change::Delete { id, hash } => vec![
                schema::deleted(&id).set(&vec![Digest::of_deletion(&id, Digest::of_picture(&hash))]),
                // A restart could make format 1 forget to remove the original.
                schema::unused(&hash).set(&hash),
            ],
            Change::Set(Setting::Model, name) => vec![schema::model().set(&String::from_utf8_lossy(&name).into())],
            Change::Set(Setting::Fit, bytes) => {
                self.fits = decode(&bytes)?;
                Vec::new()
            }
        })
    }

    /// The entries that depend on all of the changes.
    pub fn finish(mut self) -> Vec<super::Change> {
        let mut changes = Vec::new();
        for Fit { kind, version, dimensions, images, normalizer, typical_distance } in std::mem::take(&mut self.fits) {
            let index = self.register(kind, version, dimensions);
            // As far behind as format 1 took it to be at a start.
            let revision = self.images.saturating_sub(self.descriptors[index].1.abs_diff(images) as u64);
            let fit = ColumnFit { images, revision, normalizer, typical_distance };
            changes.push(schema::fit(DescriptorId(index as u64)).set(&fit));
        }
        for ((descriptor, _), id) in self.descriptors.iter().zip(0..) {
            changes.push(schema::descriptor(DescriptorId(id)).set(descriptor));
        }
        changes.push(schema::counters().set(&Counters {
            next_image: self.images,
            next_descriptor: self.descriptors.len() as u64,
            revision: self.images,
            ..Counters::default()
        }));
        changes
    }

    fn image(&mut self, Image { record, vectors }: Image, earlier: Earlier) -> Result<Vec<super::Change>> {
        let number = ImageNumber(self.images);
        self.images += 1;
        let Record { id, hash, filename, format, width, height, bytes, fingerprint, labels, rejected, metadata } =
            *record;
        let original = Original {
            hash,
            source: Source::Import,
            filename,
            format,
            width,
            height,
            bytes,
            fingerprint,
            embedded: Metadata::default(),
            sidecar: Metadata::default(),
            file: None,
        };
        let mark = |label: &String, verdict| Mark { label: Label::stored(label), verdict };
        let given = labels.iter().map(|label| mark(label, Verdict::Given(Source::Person)));
        let marks = given.chain(rejected.iter().map(|key| mark(key, Verdict::Rejected))).collect();
        let record = record::Record {
            marks: Marks::new(marks).map_err(StoreError::damaged)?,
            metadata: Metadata::stored(&metadata),
            ..record::Record::bare(record::Image { number, id, original })
        };

        let mut changes: Vec<super::Change> = images::insert(&record).collect();
        for Vector { kind, version, halves } in vectors {
            let index = self.register(kind, version, halves.len() / 2);
            self.descriptors[index].1 += 1;
            changes.push(schema::vector(DescriptorId(index as u64), number).set(&schema::Vector(halves)));
        }
        if format != Format::Bmp {
            changes.push(copies::revisit(Stage::Rereading, number).set(&0));
        }
        let imported = earlier.into_imported(Digest::of_picture(&hash));
        if imported != Imported::default() {
            changes.push(schema::imported(number).set(&imported));
        }
        Ok(changes)
    }

    fn register(&mut self, kind: Kind, version: u32, dimensions: usize) -> usize {
        let name = ["classic", "regions", "mth", "layout", NEURAL][kind as usize];
        let is_it = |(known, _): &(Descriptor, usize)| *known.name == *name && known.version == version;
        self.descriptors.iter().position(is_it).unwrap_or_else(|| {
            let descriptor = match BUILT_IN.iter().find(|built_in| *built_in.name == *name) {
                Some(built_in) => Descriptor { version, dimensions, ..built_in.clone() },
                None => Descriptor::neural(version, dimensions),
            };
            self.descriptors.push((descriptor, 0));
            self.descriptors.len() - 1
        })
    }
}
