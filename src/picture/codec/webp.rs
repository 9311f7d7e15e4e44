//! WebP.

use heifer_webp_dec::container::WebpFile;
use heifer_webp_dec::{Error, decode_rgb_with_threads, decode_with_threads};
use image::metadata::Orientation;

use super::exif;
use crate::picture::PictureError;
use crate::picture::colour::{Model, Profile};
use crate::picture::job::Job;
use crate::picture::raster::{Alpha, Raster};

/// The decoder's own planes, a frame and the canvas.
const BYTES_PER_PIXEL: u64 = 12;

pub fn read(bytes: &[u8], job: &mut Job) -> Result<Raster, PictureError> {
    let announced = bytes.get(4..).and_then(<[u8]>::first_chunk).map(|&length| u32::from_le_bytes(length));
    if announced.is_none_or(|length| length as usize > bytes.len()) {
        return Err(PictureError::cut_off());
    }
    let WebpFile { width, height, has_alpha, icc, exif, .. } = WebpFile::parse(bytes)?;
    job.admit((width, height), BYTES_PER_PIXEL)?;
    let pixels = u64::from(width) * u64::from(height);
    let (samples, alpha) = match has_alpha {
        true => (decode_with_threads(bytes, pixels, 1)?.rgba, Alpha::Straight),
        false => (decode_rgb_with_threads(bytes, pixels, 1)?.rgb, Alpha::None),
    };
    Ok(Raster {
        alpha,
        orientation: exif.and_then(exif::orientation).unwrap_or(Orientation::NoTransforms),
        profile: icc.map(|icc| Profile::Icc(icc.to_vec())),
        ..Raster::new(samples, (width, height), Model::Rgb)
    })
}

pub fn is_animated(bytes: &[u8]) -> Result<bool, PictureError> {
    Ok(WebpFile::parse(bytes)?.animation.is_some())
}

pub fn exif_and_xmp(bytes: &[u8]) -> Result<[Option<Vec<u8>>; 2], PictureError> {
    let WebpFile { exif, xmp, .. } = WebpFile::parse(bytes)?;
    Ok([exif, xmp].map(|block| block.map(<[u8]>::to_vec)))
}

impl From<Error> for PictureError {
    fn from(error: Error) -> Self {
        match error {
            Error::UnexpectedEof => Self::cut_off(),
            Error::Unsupported(feature) => Self::unsupported(format_args!("WebP with {feature}")),
            other => Self::damaged(other),
        }
    }
}
