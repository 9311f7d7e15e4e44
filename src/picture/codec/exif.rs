//! The orientation in an Exif block.

use image::metadata::Orientation;

pub const PREFIX: &[u8] = b"Exif\0\0";
const ORIENTATION: u32 = 0x112;
const SHORT: u32 = 3;
const LONG: u32 = 4;

/// Some cameras write it as a long number, which `image` passes over. The `tiff` crate wants a picture in the block.
pub fn orientation(block: &[u8]) -> Option<Orientation> {
    let block = block.strip_prefix(PREFIX).unwrap_or(block);
    let number = |at: usize, length: usize| {
        let bytes = block.get(at..at + length)?.iter();
        let add = |number: u32, byte: &u8| number << 8 | u32::from(*byte);
        Some(if block.starts_with(b"II") { bytes.rfold(0, add) } else { bytes.fold(0, add) })
    };
    let directory = number(4, 4).filter(|_| number(2, 2) == Some(42))? as usize;
    let mut entries = (0..number(directory, 2)? as usize).map(|entry| directory + 2 + 12 * entry);
    let entry = entries.find(|&entry| number(entry, 2) == Some(ORIENTATION))?;
    let value = match number(entry + 2, 2)? {
        SHORT => number(entry + 8, 2)?,
        LONG => number(entry + 8, 4)?,
        _ => return None,
    };
    Orientation::from_exif(value.try_into().ok()?)
}
