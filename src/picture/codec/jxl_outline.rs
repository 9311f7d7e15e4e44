//! What a JPEG XL file's boxes and headers say, without the decoder.
//!
//! That has no limit on memory. It unpacks a colour profile of up to 256 MB while it reads the header, and decodes the
//! frames that others build on even when it is only asked to look.

use std::borrow::Cow;
use std::error::Error;
use std::io::Read;

use heifer::heifer_isobmff::BoxIter;
use jxl_bitstream::Bitstream;
use jxl_frame::FrameHeader;
use jxl_image::ImageHeader;
use jxl_oxide_common::Bundle;

use crate::picture::PictureError;

/// The limit of the standard's level 5.
pub const LARGEST_PROFILE: u64 = 4 << 20;
/// More than the headers and such a profile take.
const START_BYTES: usize = 5 << 20;
const LARGEST_BOX: u64 = 16 << 20;
const PROFILE_CONTEXTS: u32 = 41;

pub struct Outline {
    /// The most that the decoder takes for the colour profile.
    pub profile_bytes: u64,
    /// Whether the first picture may be made of several frames.
    pub is_layered: bool,
}

impl Outline {
    const UNKNOWN: Self = Self { profile_bytes: (256 + 16) << 20, is_layered: true };

    pub fn of(file: &[u8]) -> Result<Self, PictureError> {
        let Some(start) = start_of_codestream(file) else { return Ok(Self::UNKNOWN) };
        let outline = Self::parse(&mut Bitstream::new(&start));
        outline
            .map_err(|error| PictureError::damaged(format_args!("its header is cut off or corrupt ({error})")))?
            .ok_or_else(huge_profile)
    }

    /// `None` if the profile is too large.
    fn parse(bits: &mut Bitstream) -> Result<Option<Self>, Box<dyn Error>> {
        let header = ImageHeader::parse(bits, ())?;
        // This parser misreads the size of some previews, and so all that follows.
        if header.metadata.preview.is_some() {
            return Ok(Some(Self::UNKNOWN));
        }
        let mut profile_bytes = 0;
        if header.metadata.colour_encoding.want_icc() {
            profile_bytes = profile_size(&mut bits.clone())?;
            if profile_bytes > LARGEST_PROFILE {
                return Ok(None);
            }
            jxl_color::icc::read_icc(bits)?;
        }
        bits.zero_pad_to_byte()?;
        Ok(Some(Self { profile_bytes, is_layered: !FrameHeader::parse(bits, &header)?.is_keyframe() }))
    }
}

pub fn huge_profile() -> PictureError {
    PictureError::unsupported("a colour profile of more than 4 MB")
}

/// Packed or unpacked, whichever is more.
fn profile_size(bits: &mut Bitstream) -> Result<u64, jxl_coding::Error> {
    let packed = bits.read_u64()?;
    let mut symbols = jxl_coding::Decoder::parse(bits, PROFILE_CONTEXTS)?;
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

fn is_bare_codestream(file: &[u8]) -> bool {
    file.starts_with(b"\xFF\x0A")
}

/// The type and content of each whole box.
fn boxes(file: &[u8]) -> impl Iterator<Item = ([u8; 4], &[u8])> {
    let container = if is_bare_codestream(file) { &[] } else { file };
    BoxIter::new(container).map_while(Result::ok).map(|found| (found.header.box_type.0, found.content))
}

/// `None` if its parts are out of order.
fn start_of_codestream(file: &[u8]) -> Option<Cow<'_, [u8]>> {
    if is_bare_codestream(file) {
        return Some(file.into());
    }
    let mut start = Vec::new();
    for (place, (kind, content)) in (0..).zip(boxes(file).filter(|(kind, _)| kind == b"jxlc" || kind == b"jxlp")) {
        if kind == *b"jxlc" {
            return (place == 0).then_some(content.into());
        }
        let (number, part) = content.split_first_chunk()?;
        // The highest bit marks the last part.
        if u32::from_be_bytes(*number) & (u32::MAX >> 1) != place {
            return None;
        }
        start.extend_from_slice(&part[..part.len().min(START_BYTES - start.len())]);
    }
    Some(start.into())
}

pub fn exif_and_xmp(file: &[u8]) -> [Option<Vec<u8>>; 2] {
    let exif = content_of(file, b"Exif").and_then(|exif| {
        let (offset, rest) = exif.split_first_chunk()?;
        // Pillow's plugin leaves the offset out.
        if offset == b"MM\0*" || offset == b"II*\0" {
            return Some(exif);
        }
        rest.get(u32::from_be_bytes(*offset) as usize..).map(<[u8]>::to_vec)
    });
    [exif, content_of(file, b"xml ")]
}

/// Of the first box of this type, which may lie compressed in another.
fn content_of(file: &[u8], wanted: &[u8; 4]) -> Option<Vec<u8>> {
    let content = boxes(file).find_map(|(kind, content)| -> Option<Box<dyn Read>> {
        match &kind {
            b"brob" => Some(Box::new(brotli_decompressor::Decompressor::new(content.strip_prefix(wanted)?, 4096))),
            _ if kind == *wanted => Some(Box::new(content)),
            _ => None,
        }
    })?;
    let mut bytes = Vec::new();
    content.take(LARGEST_BOX).read_to_end(&mut bytes).ok().map(|_| bytes)
}
