//! Ids, labels and metadata as a file: CSV or JSON Lines, read as people save it and written so that it reads back
//! unchanged. `docs/metadata-files.md` describes both formats.

mod cell;
mod csv_reader;
mod csv_writer;
mod date;
mod error;
mod header;
mod json_lines;
mod labels;
mod number;
mod records;
#[cfg(test)]
mod tests;
mod typing;

use std::collections::HashMap;

use serde_json::{Map, Value};

pub use csv_writer::CsvWriter;
pub use error::{SheetError, Stray};
pub use json_lines::write_json_line;

/// How .xlsx, .ods and .numbers (all ZIP) and .xls files begin.
const WORKBOOK_SIGNATURES: [&[u8]; 2] = [b"PK\x03\x04", b"\xD0\xCF\x11\xE0"];

#[derive(Debug, Default)]
pub struct Sheet {
    /// Each with the line on which it starts, counted from 1.
    pub rows: Vec<(usize, Row)>,
    /// Whether rows have a place for labels, and the keys that they have a place for: an empty one says "none".
    pub has_labels: bool,
    pub keys: Vec<String>,
    pub strays: Vec<Stray>,
}

/// What a file says about one image.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub id: String,
    pub labels: Vec<String>,
    pub metadata: Map<String, Value>,
}

impl Row {
    fn add_metadata(
        &mut self,
        line: usize,
        entries: impl IntoIterator<Item = (String, Value)>,
    ) -> Result<(), SheetError> {
        for (key, value) in entries {
            if self.metadata.contains_key(&key) {
                return Err(SheetError::RepeatedKey { line, key });
            }
            self.metadata.insert(key, value);
        }
        Ok(())
    }
}

/// Reads a CSV or JSON Lines file.
pub fn read(bytes: &[u8]) -> Result<Sheet, SheetError> {
    let text = decode(bytes)?;
    let sheet = match text.trim_start().chars().next() {
        None => Sheet::default(),
        Some('{') => json_lines::read(&text)?,
        Some('[') if text.trim_start()[1..].trim_start().starts_with('{') => return Err(SheetError::JsonArray),
        Some(_) => csv_reader::read(&text)?,
    };
    refuse_repeated_ids(&sheet.rows)?;
    Ok(sheet)
}

/// The file's text, with every line, also the last, ending in `\n`.
fn decode(bytes: &[u8]) -> Result<String, SheetError> {
    if WORKBOOK_SIGNATURES.iter().any(|signature| bytes.starts_with(signature)) {
        return Err(SheetError::Workbook);
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n") + "\n";
    let is_unreadable = |c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER);
    match (1..).zip(text.lines()).find(|(_, line)| line.contains(is_unreadable)) {
        Some((line, found)) if !malformed => Err(SheetError::Nul { line, found: found.to_owned() }),
        Some((line, found)) => Err(SheetError::Encoding { line, found: found.to_owned() }),
        None => Ok(text),
    }
}

fn refuse_repeated_ids(rows: &[(usize, Row)]) -> Result<(), SheetError> {
    let mut lines = HashMap::with_capacity(rows.len());
    for (line, row) in rows {
        if let Some(first_line) = lines.insert(&row.id, *line) {
            return Err(SheetError::RepeatedId { line: *line, first_line, id: row.id.clone() });
        }
    }
    Ok(())
}
