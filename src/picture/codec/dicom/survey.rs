//! A walk over the fields that allocates nothing for them. The parser believes every length, recurses into every
//! sequence and takes a short last fragment for a whole one, so it is only given files that pass here.

use std::io::Cursor;

use dicom_dictionary_std::tags;
use dicom_object::FileMetaTable;
use dicom_parser::dataset::LazyDataToken;
use dicom_parser::dataset::lazy_read::LazyDataSetReader;
use dicom_parser::stateful::decode::StatefulDecode;
use dicom_transfer_syntax_registry::entries::EXPLICIT_VR_LITTLE_ENDIAN;
use dicom_transfer_syntax_registry::{TransferSyntax, TransferSyntaxIndex, TransferSyntaxRegistry};

use super::{PREAMBLE, corrupt, rare_syntax};
use crate::picture::PictureError;

/// After the preamble and "DICM" comes a field of 12 bytes, which ends in the length of the other meta fields.
const META_FIELDS: usize = PREAMBLE + 4 + 12;
const DEEPEST_NESTING: usize = 64;
/// What the parser keeps for a field or an item, besides its value.
const BYTES_PER_TOKEN: u64 = 128;
/// Text may be a list of one-letter values, each of which becomes a string.
const MOST_BYTES_PER_TEXT_BYTE: u64 = 32;

#[derive(Default)]
pub struct Survey {
    pub width: u32,
    pub height: u32,
    pub channels: u32,
    /// What parsing the file will take.
    pub memory: u64,
}

impl Survey {
    pub fn of(bytes: &[u8]) -> Result<Self, PictureError> {
        let (head, rest) = bytes.split_at_checked(META_FIELDS).ok_or_else(PictureError::cut_off)?;
        let length = u32::from_le_bytes(*head.last_chunk().expect("longer than 4")) as usize;
        let (meta, fields) = rest.split_at_checked(length).ok_or_else(PictureError::cut_off)?;
        let mut survey = Self { channels: 1, ..Self::default() };
        survey.walk(meta, &EXPLICIT_VR_LITTLE_ENDIAN.erased())?;

        let meta = FileMetaTable::from_reader(&bytes[PREAMBLE..]).map_err(corrupt)?;
        let syntax = TransferSyntaxRegistry.get(meta.transfer_syntax()).filter(|syntax| syntax.can_decode_dataset());
        survey.walk(fields, syntax.ok_or_else(|| rare_syntax(meta.transfer_syntax()))?)?;
        Ok(survey)
    }

    fn walk(&mut self, fields: &[u8], syntax: &TransferSyntax) -> Result<(), PictureError> {
        let mut reader = LazyDataSetReader::new_with_ts(Cursor::new(fields), syntax).map_err(corrupt)?;
        let mut depth = 0_usize;
        while let Some(token) = reader.advance() {
            let token = token.map_err(corrupt)?;
            let (length, position, header) = match &token {
                LazyDataToken::LazyValue { header, decoder } => (header.len.0, decoder.position(), Some(*header)),
                LazyDataToken::LazyItemValue { len, decoder } => (*len, decoder.position(), None),
                _ => (0, 0, None),
            };
            match token {
                LazyDataToken::SequenceStart { .. } | LazyDataToken::PixelSequenceStart => depth += 1,
                LazyDataToken::SequenceEnd => depth = depth.saturating_sub(1),
                _ => {}
            }
            if position + u64::from(length) > fields.len() as u64 {
                return Err(PictureError::cut_off());
            } else if depth > DEEPEST_NESTING {
                return Err(PictureError::damaged("its DICOM fields are nested too deeply"));
            }
            let is_pixels = header.is_none_or(|header| header.tag == tags::PIXEL_DATA);
            self.memory += BYTES_PER_TOKEN + u64::from(length) * if is_pixels { 2 } else { MOST_BYTES_PER_TEXT_BYTE };
            let wanted = match header.filter(|_| depth == 0).map(|header| header.tag) {
                Some(tags::COLUMNS) => &mut self.width,
                Some(tags::ROWS) => &mut self.height,
                Some(tags::SAMPLES_PER_PIXEL) => &mut self.channels,
                _ => {
                    token.skip().map_err(corrupt)?;
                    continue;
                }
            };
            *wanted = token.into_value().map_err(corrupt)?.to_int::<u16>().map_err(corrupt)?.into();
        }
        if depth == 0 { Ok(()) } else { Err(PictureError::cut_off()) }
    }
}
