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
pub use error::SheetError;
pub use json_lines::JsonLine;

use self::error::Result;

const SAVE_AS_CSV: &str = "save the sheet as \"CSV UTF-8\"";
/// How .xlsx, .ods and .numbers (all ZIP) and .xls files begin.
const WORKBOOK_SIGNATURES: [&[u8]; 2] = [b"PK\x03\x04", b"\xD0\xCF\x11\xE0"];

#[derive(Debug, Default)]
pub struct Sheet {
    /// Each with the line on which it starts, counted from 1.
    pub rows: Vec<(usize, Row)>,
    /// Whether rows have a place for labels, and the keys that they have a place for: an empty one says "none".
    pub has_labels: bool,
    pub keys: Vec<String>,
    /// Cells that are read, but perhaps not as they were meant.
    pub strays: Vec<SheetError>,
}

/// What a file says about one image.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub id: String,
    pub labels: Vec<String>,
    /// Those of them that no person gave.
    pub predicted: Vec<String>,
    pub metadata: Map<String, Value>,
}

impl Row {
    fn add(&mut self, line: usize, key: String, value: Value) -> Result<()> {
        if self.metadata.contains_key(&key) {
            return Err(error::at(line, &key, "is given twice; remove one"));
        }
        self.metadata.insert(key, value);
        Ok(())
    }
}

/// Reads a CSV or JSON Lines file.
pub fn read(bytes: &[u8]) -> Result<Sheet> {
    let text = decode(bytes)?;
    let sheet = match text.trim_start().chars().next() {
        None => Sheet::default(),
        Some('{') => json_lines::read(&text)?,
        Some('[') if text.trim_start()[1..].trim_start().starts_with('{') => {
            let fault = "this is one JSON array; write an object on each line, as `jq -c '.[]'` does";
            return Err(SheetError(fault.into()));
        }
        Some(_) => csv_reader::read(&text)?,
    };
    check_ids(&sheet.rows)?;
    Ok(sheet)
}

/// The file's text, with every line, also the last, ending in `\n`.
fn decode(bytes: &[u8]) -> Result<String> {
    if WORKBOOK_SIGNATURES.iter().any(|signature| bytes.starts_with(signature)) {
        return Err(SheetError(format!("this is a workbook (.xlsx, .xls or .ods) or a ZIP archive; {SAVE_AS_CSV}")));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n") + "\n";
    let is_unreadable = |c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER);
    let Some((line, found)) = (1..).zip(text.lines()).find(|(_, line)| line.contains(is_unreadable)) else {
        return Ok(text);
    };
    let fault = if malformed { "is not UTF-8 text;" } else { "holds a NUL character; remove it, or" };
    Err(error::at(line, found, format_args!("{fault} {SAVE_AS_CSV}")))
}

fn check_ids(rows: &[(usize, Row)]) -> Result<()> {
    let mut lines = HashMap::with_capacity(rows.len());
    for (line, row) in rows {
        if row.id.is_empty() {
            return Err(SheetError(format!("line {line}: the row has no id; fill that in or remove the row")));
        }
        if let Some(first_line) = lines.insert(&row.id, *line) {
            let fault = format!("is also the id on line {first_line}; merge the two rows");
            return Err(error::at(*line, &row.id, fault));
        }
    }
    Ok(())
}
