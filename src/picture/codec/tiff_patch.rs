//! Rewrites two ordinary kinds of TIFF that the `tiff` crate does not read as kinds that it does.

use std::borrow::Cow;
use std::io::Cursor;

use tiff::decoder::Decoder;
use tiff::tags::{PhotometricInterpretation, Tag};

use crate::picture::PictureError;

pub struct Patched<'a> {
    pub file: Cow<'a, [u8]>,
    /// If present, the first page now claims to be grey, and its samples are places in this map.
    pub colour_map: Option<Vec<u16>>,
}

pub fn patched(bytes: &[u8]) -> Result<Patched<'_>, PictureError> {
    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    let mut file = Cow::Borrowed(bytes);
    let mut colour_map = None;
    let photometric = decoder.find_tag_unsigned(Tag::PhotometricInterpretation)?;
    match photometric.and_then(PhotometricInterpretation::from_u16) {
        Some(PhotometricInterpretation::RGBPalette) => {
            colour_map = Some(decoder.get_tag_u16_vec(Tag::ColorMap)?);
            let directory = decoder.ifd_pointer().map_or(0, |pointer| pointer.0 as usize);
            declare_grey(file.to_mut(), directory).ok_or_else(PictureError::cut_off)?;
        }
        Some(PhotometricInterpretation::CIELab | PhotometricInterpretation::IccLab) => {
            return Err(PictureError::unsupported("TIFF in Lab colour"));
        }
        _ => {}
    }
    // Fax software fills each byte from its lowest bit.
    if decoder.find_tag_unsigned(Tag::FillOrder)? == Some(2_u16) {
        let starts = decoder.get_tag_u32_vec(Tag::StripOffsets)?;
        let mut reversed = 0;
        for (start, length) in starts.into_iter().zip(decoder.get_tag_u32_vec(Tag::StripByteCounts)?) {
            let strip = start as usize..start as usize + length as usize;
            reversed += strip.len();
            let strip = file.to_mut().get_mut(strip).filter(|_| reversed <= bytes.len());
            strip.ok_or_else(PictureError::cut_off)?.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
    }
    Ok(Patched { file, colour_map })
}

fn declare_grey(file: &mut [u8], directory: usize) -> Option<()> {
    let in_file_order = if file[0] == b'I' { u16::to_le_bytes } else { u16::to_be_bytes };
    let is_big_tiff = file[2..4] == in_file_order(43);
    let (count_length, entry_length, value_at) = if is_big_tiff { (8, 20, 12) } else { (2, 12, 8) };
    let mut entries = file.get_mut(directory + count_length..)?.chunks_exact_mut(entry_length);
    let entry = entries.find(|entry| entry[..2] == in_file_order(Tag::PhotometricInterpretation.to_u16()))?;
    entry[value_at..][..2].copy_from_slice(&in_file_order(PhotometricInterpretation::BlackIsZero.to_u16()));
    Some(())
}
