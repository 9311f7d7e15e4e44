//! A part of a picture, in fractions of its sides.

use image::metadata::Orientation;

use super::PictureError;

/// How far past an edge a crop may reach, so that fractions rounded to three places still fit.
const SLACK: f64 = 1.5e-3;

/// A rectangle inside the upright picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crop {
    left: f64,
    top: f64,
    width: f64,
    height: f64,
}

impl Crop {
    pub const WHOLE: Self = Self { left: 0.0, top: 0.0, width: 1.0, height: 1.0 };

    /// Checks `[left, top, width, height]`, each a fraction of the upright picture.
    pub fn new(crop: [f64; 4]) -> Result<Self, PictureError> {
        let [left, top, width, height] = crop;
        let fault = if !crop.iter().all(|value| (-SLACK..=1.0 + SLACK).contains(value)) {
            "has a value outside 0 to 1"
        } else if width <= 0.0 || height <= 0.0 {
            "is empty"
        } else if left.max(top) >= 1.0 || (left + width).max(top + height) > 1.0 + SLACK {
            "reaches outside the picture"
        } else {
            return Ok(Self { left, top, width, height });
        };
        Err(PictureError::BadCrop { crop, fault })
    }

    /// A point that is given in fractions of this part, in fractions of the whole.
    pub fn in_whole(self, [x, y]: [f32; 2]) -> [f32; 2] {
        [self.left + f64::from(x) * self.width, self.top + f64::from(y) * self.height]
            .map(|place| place.clamp(0.0, 1.0) as f32)
    }

    /// The same part of the picture, measured on pixels that have yet to be turned by `orientation`.
    pub(super) fn before(self, orientation: Orientation) -> Self {
        let mirrored = |crop: Self| Self { left: 1.0 - crop.left - crop.width, ..crop };
        let flipped = |crop: Self| Self { top: 1.0 - crop.top - crop.height, ..crop };
        let transposed = Self { left: self.top, top: self.left, width: self.height, height: self.width };
        match orientation {
            Orientation::NoTransforms => self,
            Orientation::FlipHorizontal => mirrored(self),
            Orientation::FlipVertical => flipped(self),
            Orientation::Rotate180 => mirrored(flipped(self)),
            Orientation::Rotate90FlipH => transposed,
            Orientation::Rotate90 => flipped(transposed),
            Orientation::Rotate270 => mirrored(transposed),
            Orientation::Rotate270FlipH => mirrored(flipped(transposed)),
        }
    }

    /// `[left, top, width, height]` in whole pixels of a picture of this size; never empty.
    pub(super) fn in_pixels(self, (width, height): (u32, u32)) -> [u32; 4] {
        let span = |start: f64, length: f64, side: u32| {
            let first = ((start * f64::from(side)).round() as u32).min(side - 1);
            let end = (((start + length) * f64::from(side)).round() as u32).clamp(first + 1, side);
            (first, end - first)
        };
        let (left, width) = span(self.left, self.width, width);
        let (top, height) = span(self.top, self.height, height);
        [left, top, width, height]
    }
}
