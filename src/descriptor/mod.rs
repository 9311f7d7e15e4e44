//! A picture as numbers: one raw vector for each [`Descriptor`], and a [`Fingerprint`] that proposes copies.
//!
//! The hand-made descriptors use only arithmetic that IEEE 754 defines exactly, summed in a fixed order, so a picture
//! gives the same vector on every CPU.

mod built_in;
mod callers;
pub mod classic;
mod colours;
mod definition;
mod fingerprint;
mod flicm;
mod gradient;
mod layout;
mod mth;
pub mod neural;
mod patterns;
pub(crate) mod plane;
mod regions;
mod resample;
mod weights;
mod working;

pub use self::built_in::{BUILT_IN, CLASSIC, COMBINED, LAYOUT, MTH, REGIONS};
pub use self::callers::{CallerMetric, MAX_DIMENSIONS, unit_length};
pub use self::definition::{Descriptor, NEURAL, Name, Producer, Scaling};
pub use self::fingerprint::Fingerprint;
pub use self::regions::segmentation;
use self::working::Working;
use crate::picture::Picture;

/// The reduced forms of one picture, shared by its descriptors.
pub struct Describer {
    working: Working,
    /// Width over height, which the working images do not keep.
    aspect: f32,
}

impl Describer {
    pub fn new(picture: &Picture) -> Self {
        let image = picture.rgb();
        Self { working: Working::new(image), aspect: image.width() as f32 / image.height() as f32 }
    }

    /// The raw vector of the built-in descriptor with this name, if there is one.
    pub fn vector(&self, name: &str) -> Option<Vec<f32>> {
        built_in::describe(name, &self.working)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::new(&self.working.coarse.rgb, self.aspect)
    }
}
