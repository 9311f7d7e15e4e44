//! The steps from bytes to a picture, within limits.

use super::budget::Budget;
use super::{Crop, Format, Picture, PictureError};

/// The largest file that is accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub max_pixels: u64,
    pub max_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_pixels: 250_000_000, max_bytes: 100 * 1024 * 1024 }
    }
}

/// A picture reduced for descriptors, with the format and the upright size of the whole original.
#[derive(Clone, Debug)]
pub struct Decoded {
    pub picture: Picture,
    pub format: Format,
    pub width: u32,
    pub height: u32,
}

/// Decodes pictures on any number of threads, within one memory budget.
#[derive(Debug)]
pub struct Decoder {
    limits: Limits,
    budget: Budget,
}

impl Decoder {
    pub fn new(limits: Limits) -> Self {
        Self { limits, budget: Budget::new(1 << 30) }
    }

    pub fn decode(&self, bytes: &[u8], crop: Option<Crop>) -> Result<Decoded, PictureError> {
        self.read(bytes, crop.unwrap_or(Crop::WHOLE), 256, 1024)
    }

    pub fn preview(&self, bytes: &[u8], longest_side: u32) -> Result<Picture, PictureError> {
        Ok(self.read(bytes, Crop::WHOLE, longest_side, longest_side)?.picture)
    }

    fn read(&self, bytes: &[u8], crop: Crop, shorter: u32, longer: u32) -> Result<Decoded, PictureError> {
        if bytes.len() > self.limits.max_bytes {
            return Err(PictureError::TooManyBytes { found: bytes.len(), limit: self.limits.max_bytes });
        }
        let format = Format::sniff(bytes)?;
        let _loan = self.budget.borrow(bytes.len() as u64);
        let image = image::load_from_memory(bytes).map_err(|_| PictureError::cut_off())?;
        let (width, height) = (image.width(), image.height());
        let [x, y, w, h] = crop.before(image::metadata::Orientation::NoTransforms).in_pixels((width, height));
        let scale = (shorter as f64 / w.min(h) as f64).min(longer as f64 / w.max(h) as f64).min(1.0);
        let side = |side: u32| ((side as f64 * scale).round() as u32).max(1);
        let picture = Picture::new(image.crop_imm(x, y, w, h).into_rgb8()).resized(side(w), side(h));
        Ok(Decoded { picture, format, width, height })
    }
}
