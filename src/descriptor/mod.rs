//! A picture as numbers: one raw vector for each [`Kind`], and a [`Fingerprint`] that finds copies.
//!
//! The hand-made descriptors use only arithmetic that IEEE 754 defines exactly, summed in a fixed order, so a picture
//! gives the same vector on every CPU.

pub mod classic;
mod colours;
pub mod fingerprint;
mod flicm;
mod gradient;
mod kind;
mod layout;
mod mth;
pub mod neural;
mod patterns;
mod plane;
mod regions;
mod resample;
mod weights;
mod working;

pub use self::fingerprint::Fingerprint;
pub use self::kind::{COMBINED, Kind, Scaling};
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

    /// The raw vector of a built-in descriptor; `None` for [`Kind::Neural`], which needs a model.
    pub fn vector(&self, kind: Kind) -> Option<Vec<f32>> {
        match kind {
            Kind::Classic => Some(classic::describe(&self.working)),
            Kind::Regions => Some(regions::describe(&self.working)),
            Kind::Mth => Some(mth::describe(&self.working.fine.rgb)),
            Kind::Layout => Some(layout::describe(&self.working)),
            Kind::Neural => None,
        }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::new(&self.working.coarse.rgb, self.aspect)
    }
}
