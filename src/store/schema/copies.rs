//! What has been found out about copies, and how far that work has come.

use serde::{Deserialize, Serialize};

use super::{Digest, of_image};
use crate::copies::{Comparison, Sketch};
use crate::record::{ContentHash, ImageNumber};
use crate::store::{Key, KeyRange, Part, Slot};

/// What an image's present picture has in common with others. It goes when the picture does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Likeness {
    /// Pictures that were found to be duplicates share one of these, which outlasts the picture that joined them.
    pub families: Vec<Digest>,
    pub comparisons: Vec<Compared>,
    /// Its edited copies, each with the [`pair`] of pictures that they had then.
    pub edited: Vec<(ImageNumber, Digest)>,
    pub surviving_detail: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compared {
    pub with: ImageNumber,
    /// The [`pair`] of pictures that the two had then.
    pub pair: Digest,
    pub result: Comparison,
}

/// Images that share a dismissal are not duplicates of each other, for as long as they keep their pictures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dismissal {
    pub number: u64,
    pub picture: Digest,
}

/// A kind of work that each picture goes through once, in the background.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Duplicates,
    Keypoints,
    /// Only for the images that ask for a revisit, as all of format 1 do, which misread some files and kept no `exif`.
    Rereading,
    EditedCopies,
}

impl Stage {
    /// The most urgent first.
    pub const ALL: [Self; 4] = [Self::Duplicates, Self::Keypoints, Self::Rereading, Self::EditedCopies];
}

/// Images from this number on have yet to go through a stage. With another `version` of it, all do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub next: ImageNumber,
    pub version: u32,
}

/// Names two pictures, in either order, to whoever has both.
pub fn pair(one: &ContentHash, other: &ContentHash) -> Digest {
    let [one, other] = [one, other].map(|hash| *hash.as_bytes());
    Digest::of([one.min(other), one.max(other)].concat())
}

pub fn likeness(number: ImageNumber) -> Slot<Likeness> {
    of_image(Part::Likeness, number)
}

/// Only for a picture whose fingerprint is like another's, and with that picture's hash.
pub fn sketch(number: ImageNumber) -> Slot<(ContentHash, Sketch)> {
    of_image(Part::Sketch, number)
}

pub fn dismissals(number: ImageNumber) -> Slot<Vec<Dismissal>> {
    of_image(Part::Dismissals, number)
}

pub fn cursor(stage: Stage) -> Slot<Cursor> {
    Slot::new(Part::Cursor, &[&[stage as u8]])
}

/// An image that must go through a stage again, and the library's revision when that became so.
pub fn revisit(stage: Stage, number: ImageNumber) -> Slot<u64> {
    Slot::new(Part::Revisit, &[&[stage as u8], &number.0.to_be_bytes()])
}

pub fn revisits(stage: Stage) -> KeyRange {
    KeyRange { start: revisit(stage, ImageNumber(0)).key, end: Key::new(Part::Revisit, &[&[stage as u8 + 1]]) }
}
