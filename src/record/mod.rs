//! What is known about an image, in its parts, and the rules that its id, labels and metadata keep.

mod condition;
mod exif;
mod filter;
pub mod id;
mod id_part;
mod label;
mod limits;
mod marks;
mod metadata;
mod precondition;
mod rule;
mod scalar;
mod sorting;
pub mod terms;
mod time;
mod watched;

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use filter::Filter;
pub use label::Label;
pub use limits::{Invalid, MAX_LABELS, check_collection_name, check_id, check_length};
pub use marks::{Mark, Marks, Verdict};
pub use metadata::Metadata;
pub use precondition::{Pictures, Precondition};
pub use rule::Rule;
pub use scalar::Scalar;
pub use sorting::{Position, Sorting};
pub use time::Time;
pub use watched::{Stamp, WatchedFile};

use crate::descriptor::Fingerprint;
use crate::picture::{Decoded, Format};

/// The BLAKE3 hash of a picture's bytes.
pub type ContentHash = blake3::Hash;

/// An image's identity. It outlasts a new id or picture, and is never given out twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ImageNumber(pub u64);

/// Where a change came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// A person, or a program that writes for one.
    Person,
    /// An import that follows a folder or a sheet.
    Import,
    Prediction,
}

/// An image without its labels, metadata and vectors, which are stored apart from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub number: ImageNumber,
    pub id: Box<str>,
    pub original: Original,
}

/// The facts of a picture's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Original {
    pub hash: ContentHash,
    pub source: Source,
    pub filename: Option<Box<str>>,
    pub format: Format,
    pub width: u32,
    pub height: u32,
    pub bytes: u64,
    pub fingerprint: Fingerprint,
    /// What the file says about the photo, and what a sidecar beside it says.
    pub embedded: Metadata,
    pub sidecar: Metadata,
    /// Present when the library has no copy of its own.
    pub file: Option<Box<WatchedFile>>,
}

impl Original {
    /// Date, camera and the like. The sidecar has the last word.
    pub fn exif(&self) -> Metadata {
        if self.sidecar.is_empty() {
            return self.embedded.clone();
        }
        let overrides = self.sidecar.to_map().into_iter().map(|(key, value)| (key, Some(value)));
        self.embedded.with(overrides).unwrap_or_default()
    }

    /// The name of the library's own copy of the file, if it keeps one.
    pub fn copy(&self) -> Option<ContentHash> {
        self.file.is_none().then_some(self.hash)
    }

    /// The memory beyond its own size.
    pub fn held_bytes(&self) -> usize {
        let of_file = self.file.as_ref().map_or(0, |file| size_of::<WatchedFile>() + file.path.len());
        self.embedded.bytes() + self.sidecar.bytes() + of_file
    }

    pub fn pixels(&self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    /// As a person's, and without a file name or facts.
    pub fn new(hash: ContentHash, bytes: &[u8], decoded: &Decoded, fingerprint: Fingerprint) -> Self {
        let Decoded { format, width, height, .. } = *decoded;
        Self {
            hash,
            source: Source::Person,
            filename: None,
            format,
            width,
            height,
            bytes: bytes.len() as u64,
            fingerprint,
            embedded: Metadata::default(),
            sidecar: Metadata::default(),
            file: None,
        }
    }
}

/// Which images count as having a picture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holding {
    Any,
    /// Those that rely on the library's own copy of the file.
    Copy,
}

impl Holding {
    pub fn counts(self, original: &Original) -> bool {
        self == Self::Any || original.file.is_none()
    }
}

/// An image as callers see it. Its parts are shared, so a clone is cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub image: Arc<Image>,
    pub marks: Marks,
    pub metadata: Metadata,
}

impl Record {
    pub fn bare(image: Image) -> Self {
        Self { image: Arc::new(image), marks: Marks::default(), metadata: Metadata::default() }
    }

    /// The memory that only this holds, as when it was read from a store and not from a table.
    pub fn unshared_bytes(&self) -> usize {
        let marks = self.marks.all().iter().map(|mark| size_of::<Mark>() + 2 * mark.label.as_str().len());
        let is_shared = Arc::strong_count(&self.image) > 1;
        if is_shared {
            0
        } else {
            size_of::<Image>()
                + self.id.len()
                + self.original.held_bytes()
                + self.metadata.bytes()
                + marks.sum::<usize>()
        }
    }
}

impl Deref for Record {
    type Target = Image;

    fn deref(&self) -> &Image {
        &self.image
    }
}
