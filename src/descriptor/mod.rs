//! A picture as numbers: one raw vector for each [`Kind`], and a [`Fingerprint`] that finds copies.
//!
//! The hand-made descriptors use only arithmetic that IEEE 754 defines exactly, summed in a fixed order, so a picture
//! gives the same vector on every CPU.

pub mod classic;
mod edges;
pub mod fingerprint;
mod flicm;
mod kind;
mod layout;
mod mth;
mod plane;
mod regions;
mod resample;

use std::sync::OnceLock;

use self::edges::Edges;
pub use self::fingerprint::Fingerprint;
pub use self::kind::{COMBINED, Kind, Scaling};
use self::plane::Rgb;
pub use self::regions::segmentation;
use crate::picture::Picture;

/// Every picture is squeezed into a square of this side, so cost does not depend on its size.
const WORKING_SIDE: usize = 64;

/// The reduced forms of one picture, shared by its descriptors.
pub struct Describer {
    rgb: Rgb,
    /// Width over height, before squeezing.
    aspect: f32,
    edges: OnceLock<Edges>,
}

impl Describer {
    pub fn new(picture: &Picture) -> Self {
        let image = picture.rgb();
        Self {
            rgb: resample::reduce(image, WORKING_SIDE, WORKING_SIDE),
            aspect: image.width() as f32 / image.height() as f32,
            edges: OnceLock::new(),
        }
    }

    /// The raw vector of a built-in descriptor; `None` for [`Kind::Neural`], which needs a model.
    pub fn vector(&self, kind: Kind) -> Option<Vec<f32>> {
        match kind {
            Kind::Classic => Some(classic::describe(&self.rgb, self.edges())),
            Kind::Regions => Some(regions::describe(&self.rgb, self.edges())),
            Kind::Mth => Some(mth::describe(&self.rgb)),
            Kind::Layout => Some(layout::describe(&self.rgb, self.edges())),
            Kind::Neural => None,
        }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::new(&self.rgb, self.aspect)
    }

    /// The picture's FLICM regions, each painted in its mean colour.
    pub fn segmentation(picture: &Picture) -> Picture {
        segmentation(picture)
    }

    fn edges(&self) -> &Edges {
        self.edges.get_or_init(|| Edges::new(plane::luma(&self.rgb)))
    }
}
