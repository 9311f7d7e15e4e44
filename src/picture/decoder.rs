//! The steps from bytes to a picture, within limits.

use std::panic::{AssertUnwindSafe, catch_unwind};

use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};

use super::colour::Converter;
use super::job::{Bounds, Ground, Job};
use super::raster::Alpha;
use super::{Crop, Format, Picture, PictureError, codec};
use crate::memory::Budget;

const FOR_DESCRIPTORS: Bounds = Bounds { shorter: 256, longer: 1024 };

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
    /// Whether the file has an opacity for each pixel.
    pub has_alpha: bool,
}

/// Decodes pictures on any number of threads, within one memory budget. A call blocks until there is room for it.
pub struct Decoder {
    limits: Limits,
    budget: Budget,
    converter: Converter,
}

impl Decoder {
    /// With as much memory as it likes.
    pub fn new(limits: Limits) -> Self {
        Self::within(limits, Budget::new(u64::MAX / 2))
    }

    pub fn within(limits: Limits, budget: Budget) -> Self {
        Self { limits, budget, converter: Converter::default() }
    }

    /// The picture, or its `crop`, reduced until the shorter side is at most 256 and the longer at most 1,024.
    pub fn decode(&self, bytes: &[u8], crop: Option<Crop>) -> Result<Decoded, PictureError> {
        self.decode_within(bytes, crop, FOR_DESCRIPTORS)
    }

    /// The picture, reduced until no side is longer than `longest_side`.
    pub fn preview(&self, bytes: &[u8], longest_side: u32) -> Result<Picture, PictureError> {
        Ok(self.decode_within(bytes, None, Bounds { shorter: longest_side, longer: longest_side })?.picture)
    }

    pub fn decode_within(&self, bytes: &[u8], crop: Option<Crop>, bounds: Bounds) -> Result<Decoded, PictureError> {
        self.decode_on(Ground::Light, bytes, crop, bounds)
    }

    pub fn decode_on(
        &self,
        ground: Ground,
        bytes: &[u8],
        crop: Option<Crop>,
        bounds: Bounds,
    ) -> Result<Decoded, PictureError> {
        if bytes.len() > self.limits.max_bytes {
            return Err(PictureError::TooManyBytes { found: bytes.len(), limit: self.limits.max_bytes });
        }
        let format = Format::of(bytes)?;
        let mut job = Job::new(crop.unwrap_or(Crop::WHOLE), bounds, self.limits.max_pixels, &self.budget);
        // The budget and the converter, which outlive a panic, are never locked while a codec runs.
        catch_unwind(AssertUnwindSafe(|| self.run(format, bytes, &mut job, ground)))
            .unwrap_or_else(|_| Err(PictureError::damaged(format_args!("the {} decoder failed on it", format.name()))))
    }

    fn run(&self, format: Format, bytes: &[u8], job: &mut Job, ground: Ground) -> Result<Decoded, PictureError> {
        let stored = codec::read(format, bytes, job)?;
        let (width, height) = upright_size(stored.true_size.unwrap_or(stored.size), stored.orientation);
        let plan = job.plan(stored.size, stored.orientation);
        let has_alpha = stored.alpha != Alpha::None;
        let small = stored.reduced(&plan, ground)?;
        let srgb = self.converter.to_srgb(small.samples, small.model, small.profile);
        let mut image = DynamicImage::from(RgbImage::from_raw(plan.size.0, plan.size.1, srgb).expect("as planned"));
        image.apply_orientation(small.orientation);
        Ok(Decoded { picture: Picture::new(image.into_rgb8()), format, width, height, has_alpha })
    }
}

fn upright_size((width, height): (u32, u32), orientation: Orientation) -> (u32, u32) {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    match orientation {
        Rotate90 | Rotate90FlipH | Rotate270 | Rotate270FlipH => (height, width),
        _ => (width, height),
    }
}
