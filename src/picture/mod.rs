//! Bytes to one upright, sRGB, small [`Picture`]: the only decode path, for uploads, queries and thumbnails.

mod budget;
mod crop;
mod decoder;
mod error;
mod format;
mod pixels;

pub use crop::Crop;
pub use decoder::{Decoded, Decoder, Limits};
pub use error::PictureError;
pub use format::{Format, SNIFF_BYTES};
pub use pixels::Picture;
