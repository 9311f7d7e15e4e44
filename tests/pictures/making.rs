//! Making files, and comparing what is read from them.

use std::io::Cursor;

use image::{DynamicImage, ImageFormat, Rgb, RgbImage};
use jpeg_encoder::{ColorType, Encoder};
use lookalike::picture::{Decoded, Decoder, Format, Limits, PictureError};

/// The mean difference of samples that a good lossy codec stays within.
pub const LOSSY: f64 = 3.0;

/// A picture that no turn or mirror maps onto itself.
pub fn card(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| {
        let blue = if x < width / 3 && y < height / 2 { 200 } else { 60 };
        Rgb([(x * 255 / width) as u8, (y * 255 / height) as u8, blue])
    })
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/pictures/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub fn png(image: impl Into<DynamicImage>) -> Vec<u8> {
    encoded(image, ImageFormat::Png)
}

pub type JpegEncoder<'a> = Encoder<&'a mut Vec<u8>>;

pub fn jpeg_of(samples: &[u8], size: (u32, u32), colour: ColorType, set_up: impl FnOnce(&mut JpegEncoder)) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, 95);
    set_up(&mut encoder);
    encoder.encode(samples, size.0 as u16, size.1 as u16, colour).unwrap();
    bytes
}

pub fn jpeg_with(image: &RgbImage, set_up: impl FnOnce(&mut JpegEncoder)) -> Vec<u8> {
    jpeg_of(image, image.dimensions(), ColorType::Rgb, set_up)
}

pub fn jpeg(image: &RgbImage) -> Vec<u8> {
    jpeg_with(image, |_| {})
}

pub fn tiff<C: tiff::encoder::colortype::ColorType>(samples: &[C::Inner], (width, height): (u32, u32)) -> Vec<u8>
where
    [C::Inner]: tiff::encoder::TiffValue,
{
    let mut bytes = Cursor::new(Vec::new());
    tiff::encoder::TiffEncoder::new(&mut bytes).unwrap().write_image::<C>(width, height, samples).unwrap();
    bytes.into_inner()
}

/// The 96×64 card in every format.
pub fn one_of_each() -> Vec<(Format, Vec<u8>)> {
    let card = card(96, 64);
    vec![
        (Format::Jpeg, jpeg(&card)),
        (Format::Jpeg, jpeg_with(&card, |encoder| encoder.set_progressive(true))),
        (Format::Png, png(card.clone())),
        (Format::Webp, encoded(card.clone(), ImageFormat::WebP)),
        (Format::Webp, fixture("lossy.webp")),
        (Format::Gif, encoded(card.clone(), ImageFormat::Gif)),
        (Format::Tiff, tiff::<tiff::encoder::colortype::RGB8>(&card, card.dimensions())),
        (Format::Bmp, encoded(card.clone(), ImageFormat::Bmp)),
        (Format::Heic, fixture("turned-1.heic")),
        (Format::Avif, fixture("turned-1.avif")),
        (Format::Jxl, fixture("card.jxl")),
        (Format::Dicom, crate::dicom::in_colour(&card)),
    ]
}

pub fn decode(bytes: &[u8]) -> Result<Decoded, PictureError> {
    Decoder::new(Limits::default()).decode(bytes, None)
}

#[track_caller]
pub fn read(bytes: &[u8]) -> RgbImage {
    decode(bytes).unwrap().picture.rgb().clone()
}

pub fn difference(a: &RgbImage, b: &RgbImage) -> f64 {
    a.iter().zip(b.iter()).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / a.len() as f64
}

#[track_caller]
pub fn assert_close(found: &RgbImage, expected: &RgbImage, tolerance: f64, case: impl std::fmt::Debug) {
    assert_eq!(found.dimensions(), expected.dimensions(), "{case:?}");
    let difference = difference(found, expected);
    assert!(difference <= tolerance, "{case:?} differs by {difference}");
}
