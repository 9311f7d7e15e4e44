//! The orientation in an Exif block.

use image::metadata::Orientation;

use super::directory::Directory;

pub const PREFIX: &[u8] = b"Exif\0\0";
const ORIENTATION: u16 = 0x112;

/// Some cameras write it as a long number, which `image` passes over.
pub fn orientation(block: &[u8]) -> Option<Orientation> {
    let directory = Directory::first(block.strip_prefix(PREFIX).unwrap_or(block))?;
    Orientation::from_exif(directory.number(ORIENTATION)?.try_into().ok()?)
}
