//! Every kind of entry: its key, and the type of its value in postcard's encoding.
//!
//! postcard does not describe itself, so a released type gains no field. Something new is a new [`Part`], or a new last
//! variant of an enum. Keys hold numbers and digests, never an id or a label, so a key that lingers names nobody.

pub mod copies;
pub mod directory;
pub mod history;
mod vector;
pub mod watched;

use serde::{Deserialize, Serialize};

pub use vector::{DescriptorId, Vector};

use self::history::{ChangeId, ChangeSummary, EditLog};
use super::{Part, Reader, Result, Slot};
use crate::descriptor::Descriptor;
use crate::index::Normalizer;
use crate::record::{ContentHash, Image, ImageNumber, Marks, Metadata, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub next_image: u64,
    pub next_descriptor: u64,
    pub next_edit_log: u64,
    /// How often a picture or its vectors have come, changed or gone.
    pub revision: u64,
    pub history_bytes: u64,
    /// How often something was found out about copies.
    pub findings: u64,
    /// How often something was erased, and when that first happened since the last compaction.
    pub erasures: u64,
    pub erased_since: Option<Time>,
}

impl Counters {
    pub fn read(reader: &dyn Reader) -> Result<Self> {
        Ok(counters().read(reader)?.unwrap_or_default())
    }

    /// Rises with every change that a person makes, and never falls.
    pub fn progress(&self) -> u64 {
        self.revision + self.next_edit_log + self.erasures
    }
}

/// What is learnt about one descriptor from the whole library. Stored, so that every server and restart ranks alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnFit {
    /// How many vectors it was learnt from, and the library's revision then.
    pub images: usize,
    pub revision: u64,
    pub normalizer: Normalizer,
    /// The mean distance between two images of the library.
    pub typical_distance: f32,
}

/// An image in the trash. Its marks, metadata and vectors stay where they were.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trashed {
    pub image: Image,
    pub time: Time,
    /// The image whose earlier picture this is.
    pub replaced_in: Option<ImageNumber>,
    /// Nobody deleted it, but its file has left the watched folder. It never expires.
    pub is_missing: bool,
}

/// Tells whether a value has been seen before, without holding it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest([u8; 12]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(blake3::hash(bytes.as_ref()).as_bytes().as_chunks().0[0])
    }

    pub fn of_picture(hash: &ContentHash) -> Self {
        Self::of(hash.as_bytes())
    }

    pub fn of_family(founder: ImageNumber, time: Time) -> Self {
        Self::of([founder.0.to_be_bytes(), time.0.to_be_bytes()].concat())
    }

    /// Without the id, this does not even tell which picture it was.
    pub fn of_deletion(id: &str, picture: Digest) -> Self {
        Self::of([&picture.0, id.as_bytes()].concat())
    }
}

/// What imports last said about an image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    /// The picture that an import brought, if someone has since put another in its place.
    pub displaced: Option<Digest>,
    /// The source that said something new most recently is last.
    pub sources: Vec<RememberedStatement>,
}

/// Both lists are in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RememberedStatement {
    pub source: Digest,
    /// Of the labels' keys.
    pub labels: Vec<Digest>,
    /// Of each metadata key, and of its value as JSON.
    pub values: Vec<(Digest, Digest)>,
}

pub fn counters() -> Slot<Counters> {
    Slot::new(Part::Counters, &[])
}

/// The name of the model that the library last ran with.
pub fn model() -> Slot<String> {
    Slot::new(Part::Model, &[])
}

pub fn descriptor(id: DescriptorId) -> Slot<Descriptor> {
    Slot::new(Part::Descriptor, &[&id.0.to_be_bytes()])
}

pub fn fit(id: DescriptorId) -> Slot<ColumnFit> {
    Slot::new(Part::Fit, &[&id.0.to_be_bytes()])
}

pub fn image(number: ImageNumber) -> Slot<Image> {
    of_image(Part::Image, number)
}

/// Absent when there are none.
pub fn marks(number: ImageNumber) -> Slot<Marks> {
    of_image(Part::Marks, number)
}

/// Absent when it is empty.
pub fn metadata(number: ImageNumber) -> Slot<Metadata> {
    of_image(Part::Metadata, number)
}

pub fn vector(descriptor: DescriptorId, number: ImageNumber) -> Slot<Vector> {
    Slot::new(Part::Vector, &[&descriptor.0.to_be_bytes(), &number.0.to_be_bytes()])
}

pub fn imported(number: ImageNumber) -> Slot<Imported> {
    of_image(Part::Imported, number)
}

/// Each [`Digest::of_deletion`] that an import must not bring back under this id.
pub fn deleted(id: &str) -> Slot<Vec<Digest>> {
    Slot::new(Part::Deleted, &[&Digest::of(id).0])
}

/// An erased image whose edits may still be in the history.
pub fn erased(number: ImageNumber) -> Slot<()> {
    of_image(Part::Erased, number)
}

/// An original to remove, unless an image has it again.
pub fn unused(hash: &ContentHash) -> Slot<ContentHash> {
    Slot::new(Part::Unused, &[&Digest::of_picture(hash).0])
}

pub fn trashed(number: ImageNumber) -> Slot<Trashed> {
    of_image(Part::Trashed, number)
}

/// Whether it is missing.
pub fn trash_by_time(time: Time, number: ImageNumber) -> Slot<bool> {
    Slot::new(Part::TrashByTime, &[&time.0.to_be_bytes(), &number.0.to_be_bytes()])
}

/// The trashed images with this id, the latest last.
pub fn trash_by_id(id: &str) -> Slot<Vec<ImageNumber>> {
    Slot::new(Part::TrashById, &[&Digest::of(id).0])
}

/// How many trashed images have this picture.
pub fn trash_by_picture(hash: &ContentHash) -> Slot<u64> {
    Slot::new(Part::TrashByPicture, &[&Digest::of_picture(hash).0])
}

/// The trashed images that hold this image's earlier pictures, whatever id it has now.
pub fn earlier_pictures(number: ImageNumber) -> Slot<Vec<ImageNumber>> {
    of_image(Part::EarlierPictures, number)
}

pub fn change_summary(id: ChangeId) -> Slot<ChangeSummary> {
    Slot::new(Part::History, &[&id.0.to_be_bytes()])
}

/// Logs are numbered in the order of their commits.
pub fn edit_log(number: u64) -> Slot<EditLog> {
    Slot::new(Part::Edits, &[&number.to_be_bytes()])
}

/// The change that all requests of one import belong to.
pub fn run(run: Digest) -> Slot<ChangeId> {
    Slot::new(Part::Run, &[&run.0])
}

fn of_image<T: Serialize>(part: Part, number: ImageNumber) -> Slot<T> {
    Slot::new(part, &[&number.0.to_be_bytes()])
}
