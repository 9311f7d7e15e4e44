//! The decoded picture, and what can be made of it.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;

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
        let mut bytes = Vec::new();
        self.0.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, 85)).expect("a preview fits a JPEG");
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
        let mut resized = RgbImage::new(width, height);
        let source = TypedImageRef::<U8x3>::from_buffer(self.0.width(), self.0.height(), &self.0).expect("RGB");
        let mut target = TypedImage::<U8x3>::from_buffer(width, height, &mut resized).expect("RGB");
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
        Resizer::new().resize_typed(&source, &mut target, &options).expect("RGB");
        Self(resized)
    }
}
