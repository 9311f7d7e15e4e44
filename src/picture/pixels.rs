//! The decoded picture, and what can be made of it.

use fast_image_resize::pixels::U8x3;
use image::RgbImage;
use image::codecs::png::PngEncoder;
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

use super::resample::resample;

const JPEG_QUALITY: u8 = 85;
/// Browsers show no JPEG with a longer side.
const JPEG_LONGEST_SIDE: u32 = 65_500;

/// Upright, opaque, 8-bit sRGB pixels, with nothing else of the file that they came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture(RgbImage);

impl Picture {
    pub fn new(rgb: RgbImage) -> Self {
        Self(rgb)
    }

    pub fn rgb(&self) -> &RgbImage {
        &self.0
    }

    /// A preview without metadata.
    pub fn to_jpeg(&self) -> Vec<u8> {
        let (width, height) = self.0.dimensions();
        if width.max(height) > JPEG_LONGEST_SIDE {
            return self.resized(width.div_ceil(2), height.div_ceil(2)).to_jpeg();
        }
        let mut bytes = Vec::new();
        let mut encoder = Encoder::new(&mut bytes, JPEG_QUALITY);
        // Halved chroma smears coloured edges at the size of a thumbnail.
        encoder.set_sampling_factor(SamplingFactor::R_4_4_4);
        encoder.encode(&self.0, width as u16, height as u16, ColorType::Rgb).expect("a picture is not empty");
        bytes
    }

    /// The exact pixels, without metadata.
    pub fn to_png(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.0.write_with_encoder(PngEncoder::new(&mut bytes)).expect("a picture is not empty");
        bytes
    }

    /// Stretched to exactly this size, with an antialiasing bicubic filter.
    pub fn resized(&self, width: u32, height: u32) -> Self {
        let whole = [0, 0, self.0.width(), self.0.height()].map(f64::from);
        let samples = resample::<U8x3>(&self.0, self.0.dimensions(), whole, (width, height));
        Self(RgbImage::from_raw(width, height, samples).expect("resampled to this size"))
    }
}
