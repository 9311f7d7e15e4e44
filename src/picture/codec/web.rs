//! PNG, GIF and BMP, through the `image` crate.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use super::animation::{gif_frames, png_exif, png_is_cut_off};
use super::samples::narrowed;
use super::{exif, png_rows};
use crate::picture::PictureError;
use crate::picture::colour::{Model, Profile};
use crate::picture::job::Job;
use crate::picture::raster::{Alpha, Raster};
use crate::picture::shrinker::Layout;

/// For row buffers and compressed metadata, which are allocated before the size is known.
const HEADER_MEMORY: u64 = 64 << 20;

pub fn read(format: ImageFormat, bytes: &[u8], job: &mut Job) -> Result<Raster, PictureError> {
    check_outline(format, bytes, job)?;
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(allowing(HEADER_MEMORY));
    let mut decoder = reader.into_decoder()?;
    let size = decoder.dimensions();
    let colour = decoder.color_type();
    job.check(size)?;

    // Broken metadata is no reason to refuse good pixels.
    let profile = decoder.icc_profile().ok().flatten().map(Profile::Icc);
    let exif = if format == ImageFormat::Png { png_exif(bytes) } else { None };
    let orientation = exif.and_then(exif::orientation).unwrap_or(Orientation::NoTransforms);
    let model = if colour.has_color() { Model::Rgb } else { Model::Grey };
    let alpha = if colour.has_alpha() { Alpha::Straight } else { Alpha::None };
    let layout = Layout { size, model, alpha, orientation, is_wide: colour.bytes_per_pixel() > colour.channel_count() };
    if format == ImageFormat::Png
        && let Some(raster) = png_rows::read(bytes, layout, HEADER_MEMORY, job)?
    {
        return Ok(Raster { profile, ..raster });
    }

    let working_memory = match format {
        ImageFormat::Gif => 5,
        _ => u64::from(colour.bytes_per_pixel() / 2),
    };
    job.admit(size, u64::from(colour.bytes_per_pixel()) + working_memory)?;
    decoder.set_limits(allowing(HEADER_MEMORY + decoder.total_bytes()))?;
    let narrow = |wide: &[u16]| narrowed(wide, colour.channel_count().into(), model);
    let samples = match DynamicImage::from_decoder(decoder)? {
        DynamicImage::ImageLuma16(wide) => narrow(&wide),
        DynamicImage::ImageLumaA16(wide) => narrow(&wide),
        DynamicImage::ImageRgb16(wide) => narrow(&wide),
        DynamicImage::ImageRgba16(wide) => narrow(&wide),
        image => image.into_bytes(),
    };
    Ok(Raster { alpha, orientation, profile, ..Raster::new(samples, size, model) })
}

/// Catches what the decoders would let pass, or refuse for the wrong reason.
fn check_outline(format: ImageFormat, bytes: &[u8], job: &Job) -> Result<(), PictureError> {
    let word = |at: usize| bytes.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or_else(PictureError::cut_off);
    match format {
        ImageFormat::Png if word(12)? == *b"IHDR" => {
            job.check((u32::from_be_bytes(word(16)?), u32::from_be_bytes(word(20)?)))?;
        }
        ImageFormat::Bmp if u32::from_le_bytes(word(14)?) >= 40 => {
            let side = |at| word(at).map(|side| i32::from_le_bytes(side).unsigned_abs());
            job.check((side(18)?, side(22)?))?;
        }
        _ => {}
    }
    let is_cut_off = match format {
        ImageFormat::Png => png_is_cut_off(bytes),
        ImageFormat::Gif => gif_frames(bytes).is_none(),
        _ => false,
    };
    if is_cut_off { Err(PictureError::cut_off()) } else { Ok(()) }
}

pub fn allowing(bytes: u64) -> Limits {
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(bytes);
    limits
}

impl From<ImageError> for PictureError {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Unsupported(variant) => Self::unsupported(variant),
            // The bytes are in memory, so reading fails only at their end.
            ImageError::IoError(_) => Self::cut_off(),
            other => Self::damaged(other),
        }
    }
}
