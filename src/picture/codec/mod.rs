//! An adapter for each codec library. Each reads the header, passes the gate of its [`Job`], and only then decodes.

mod animation;
mod av1;
mod dicom;
mod directory;
mod embedded;
mod exif;
mod further;
mod heif;
mod jpeg;
mod jpeg_outline;
mod jxl;
mod jxl_outline;
mod png_rows;
mod raw;
mod samples;
mod tiff;
mod tiff_patch;
mod web;
mod webp;

use image::ImageFormat;

pub use self::embedded::Embedded;
pub use self::further::holds_more_than_a_picture;
pub(super) use self::raw::kind_of_tiff;
pub(super) use self::samples::Depth;
use super::job::Job;
use super::raster::Raster;
use super::{Format, PictureError};

/// The first frame of a file.
pub(super) fn read(format: Format, bytes: &[u8], job: &mut Job) -> Result<Raster, PictureError> {
    match format {
        Format::Jpeg => jpeg::read(bytes, job),
        Format::Png => web::read(ImageFormat::Png, bytes, job),
        Format::Webp => webp::read(bytes, job),
        Format::Gif => web::read(ImageFormat::Gif, bytes, job),
        Format::Bmp => web::read(ImageFormat::Bmp, bytes, job),
        Format::Tiff => tiff::read(bytes, job),
        Format::Heic | Format::Avif => heif::read(bytes, job),
        Format::Jxl => jxl::read(bytes, job),
        Format::Dicom => dicom::read(bytes, job),
        Format::Dng
        | Format::Cr2
        | Format::Cr3
        | Format::Nef
        | Format::Arw
        | Format::Raf
        | Format::Orf
        | Format::Rw2 => raw::read(format, bytes, job),
    }
}
