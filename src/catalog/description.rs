//! What was computed from a picture or from words, in a form that belongs to no one library.

use serde::{Deserialize, Serialize};

use crate::copies::{KEYPOINTS, Keypoints};
use crate::descriptor::{Descriptor, Fingerprint, Name};
use crate::picture::Picture;
use crate::store::schema::Vector;

#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    pub vectors: Vec<Extracted>,
    pub fingerprint: Fingerprint,
}

/// A raw vector, and the descriptor that it is a value of.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extracted {
    name: Name,
    version: u32,
    pub vector: Vector,
}

impl Extracted {
    pub fn new(descriptor: &Descriptor, values: &[f32]) -> Self {
        Self { name: descriptor.name.clone(), version: descriptor.version, vector: Vector::new(values) }
    }

    pub fn keypoints(picture: &Picture) -> Self {
        Self {
            name: KEYPOINTS.name.clone(),
            version: KEYPOINTS.version,
            vector: Vector(Keypoints::of(picture).to_bytes()),
        }
    }

    pub fn find<'a>(all: &'a [Self], descriptor: &Descriptor) -> Option<&'a Vector> {
        let found = all.iter().find(|one| one.name == descriptor.name && one.version == descriptor.version);
        found.map(|one| &one.vector)
    }
}
