//! The size of a JPEG XL file's colour profile, before the decoder unpacks it.
//!
//! A few bytes can announce 256 MB, which the decoder fills while it reads the header, and it has no limit to set.

use jxl_bitstream::{Bitstream, ContainerParser, ParseEvent};
use jxl_image::ImageHeader;
use jxl_oxide_common::Bundle;

use crate::picture::PictureError;

/// The limit of the standard's level 5.
const LARGEST_PROFILE: u64 = 4 << 20;
/// More than any header takes.
const START_BYTES: usize = 256 << 10;
const CONTEXTS: u32 = 41;

pub fn check_size(file: &[u8]) -> Result<(), PictureError> {
    let start = start_of_codestream(file)?;
    match announced_size(&mut Bitstream::new(&start)) {
        Ok(..=LARGEST_PROFILE) => Ok(()),
        Ok(_) => Err(PictureError::unsupported("a colour profile of more than 4 MB")),
        Err(error) if error.unexpected_eof() => Err(PictureError::cut_off()),
        Err(error) => Err(PictureError::damaged(error)),
    }
}

fn start_of_codestream(file: &[u8]) -> Result<Vec<u8>, PictureError> {
    let mut start = Vec::new();
    for event in ContainerParser::new().feed_bytes(file) {
        if let ParseEvent::Codestream(part) = event.map_err(PictureError::damaged)? {
            start.extend_from_slice(&part[..part.len().min(START_BYTES - start.len())]);
        }
        if start.len() == START_BYTES {
            break;
        }
    }
    Ok(start)
}

/// Packed or unpacked, whichever is more; 0 without a profile.
fn announced_size(bits: &mut Bitstream) -> Result<u64, jxl_coding::Error> {
    if !ImageHeader::parse(bits, ())?.metadata.colour_encoding.want_icc() {
        return Ok(0);
    }
    let packed = bits.read_u64()?;
    let mut symbols = jxl_coding::Decoder::parse(bits, CONTEXTS)?;
    symbols.begin(bits)?;
    // It comes first, seven bits to a symbol.
    let mut unpacked = 0;
    for shift in (0..63).step_by(7) {
        let symbol = symbols.read_varint(bits, 0)?;
        unpacked |= u64::from(symbol & 0x7F) << shift;
        if symbol < 0x80 {
            break;
        }
    }
    Ok(packed.max(unpacked))
}
