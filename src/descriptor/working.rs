//! The two small squares that the descriptors read, so that their cost does not depend on the picture's size.

use image::RgbImage;

use super::gradient::Gradient;
use super::plane::{Plane, Rgb, combine, opponent};
use super::resample;
use crate::simd::vectorized;

/// Textures lose precision below this, and gain next to nothing above it.
const FINE_SIDE: usize = 128;

pub(super) struct Working {
    /// For texture.
    pub fine: Square,
    /// Half the side, for colour and outlines.
    pub coarse: Square,
}

pub(super) struct Square {
    pub rgb: Rgb,
    pub luma: Plane,
    /// Of the luma.
    pub gradient: Gradient,
}

impl Working {
    pub fn new(image: &RgbImage) -> Self {
        let fine = square(resample::reduce(image, FINE_SIDE, FINE_SIDE));
        Self { coarse: square(halved(&fine.rgb)), fine }
    }
}

vectorized! { narrow:
    fn square(rgb: Rgb) -> Square {
        let luma = combine(rgb.each_ref(), |colour| opponent(colour)[0]);
        Square { gradient: Gradient::new(&luma), luma, rgb }
    }
}

vectorized! { narrow:
    pub(super) fn halved(rgb: &Rgb) -> Rgb {
        [rgb[0].halved(), rgb[1].halved(), rgb[2].halved()]
    }
}
