//! A large PNG, a row at a time, which the `image` crate does not offer.

use std::io::Cursor;

use png::{Decoder, Limits, Transformations};

use crate::picture::PictureError;
use crate::picture::job::Job;
use crate::picture::raster::Raster;
use crate::picture::shrinker::{Layout, Shrinker};

/// `None` if it is to be read whole, as an interlaced one must be.
pub fn read(bytes: &[u8], layout: Layout, header_bytes: u64, job: &mut Job) -> Result<Option<Raster>, PictureError> {
    const INTERLACE_METHOD: usize = 28;
    if bytes.get(INTERLACE_METHOD) != Some(&0) {
        return Ok(None);
    }
    let Some(mut shrinker) = Shrinker::worthwhile(job, layout, 0)? else { return Ok(None) };
    let mut decoder = Decoder::new_with_limits(Cursor::new(bytes), Limits { bytes: header_bytes as usize });
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    let mut reader = decoder.read_info().map_err(PictureError::damaged)?;
    let mut samples = Vec::new();
    for _ in 0..layout.size.1 {
        let row = reader.next_row().map_err(PictureError::damaged)?.ok_or_else(PictureError::cut_off)?;
        samples.clear();
        if layout.is_wide {
            samples.extend(row.data().as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)));
        } else {
            samples.extend(row.data().iter().map(|&byte| u16::from(byte)));
        }
        shrinker.add_row(&samples)?;
    }
    Ok(Some(shrinker.finish()))
}
