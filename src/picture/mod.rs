//! Bytes to one upright, sRGB, small [`Picture`]: the only decode path, for uploads, queries and thumbnails.
//!
//! A `codec` reads a header, asks its `job` for leave to allocate, and returns a `raster` as the file stores it. The
//! `decoder` crops and reduces that first, so that converting `colour` and turning it upright touch few pixels.

mod codec;
mod colour;
mod crop;
mod decoder;
mod error;
mod format;
mod job;
mod pixels;
mod raster;
mod resample;
mod shrinker;

pub use codec::{Embedded, holds_more_than_a_picture};
pub use crop::Crop;
pub use decoder::{Decoded, Decoder, Limits};
pub use error::PictureError;
pub use format::{Format, SNIFF_BYTES};
pub use job::{Bounds, Ground};
pub use pixels::Picture;
pub use resample::resized_grey;
