//! Which of two copies of one size has suffered less. A file's size does not tell: a PNG of a poor JPEG is large.

use super::PictureFile;
use super::grey::luma;
use super::spectrum::CosineTransform;
use crate::picture::{Bounds, Crop, Decoder, PictureError};

/// JPEG's block, and the side of the part that is looked at.
const BLOCK: usize = 8;
const SIDE: u32 = 2048;
/// What rounding and a further, gentle compression add stays below this.
const SIGNIFICANT: f32 = 5.0;
const UNCLIPPED: std::ops::Range<f32> = 8.0..247.0;

/// How many frequencies of its blocks are left. Compression sets them to zero, and no later format brings them back.
///
/// It is 0 if much of the picture is black or white, since the ripples that are cut off there make new ones.
pub fn surviving_detail(decoder: &Decoder, file: PictureFile) -> Result<u32, PictureError> {
    let middle = |side: u32| {
        let start = side.saturating_sub(SIDE) / 2 / BLOCK as u32 * BLOCK as u32;
        [start, side.min(SIDE)].map(|pixels| f64::from(pixels) / f64::from(side))
    };
    let [left, width] = middle(file.size.0);
    let [top, height] = middle(file.size.1);
    let part = Crop::new([left, top, width, height])?;
    let grey = luma(&decoder.decode_within(file.bytes, Some(part), Bounds::NONE)?.picture);
    let clipped = grey.values.iter().filter(|level| !UNCLIPPED.contains(level)).count();
    if clipped > grey.values.len() / 10 {
        return Ok(0);
    }
    let transform = CosineTransform::<BLOCK>::new();
    let mut count = 0;
    for band in grey.values.chunks_exact(BLOCK * grey.width) {
        for column in 0..grey.width / BLOCK {
            let spectrum = transform.of(band.chunks_exact(grey.width).map(|row| &row.as_chunks().0[column]));
            count += spectrum.as_flattened().iter().filter(|size| size.abs() > SIGNIFICANT).count() as u32;
        }
    }
    Ok(count)
}
