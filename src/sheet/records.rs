//! CSV text as records that know their line. The text's lines all end in `\n`.

use csv::{ReaderBuilder, StringRecord};

use super::{Result, cell, error};

pub struct CsvRecord<'a> {
    pub line: usize,
    pub cells: StringRecord,
    /// The record as it stands in the file.
    source: &'a str,
}

impl CsvRecord<'_> {
    /// The cells that hold something, trimmed, with their columns.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells.iter().map(cell::trim).enumerate().filter(|(_, cell)| !cell.is_empty())
    }

    /// Refuses what the `csv` crate silently misreads: it takes a quote after a space as text, and lets a stray quote
    /// swallow the following rows.
    pub fn check_quotes(&self) -> Result<()> {
        // In a cell that was quoted properly the source has this quote doubled.
        let padded = self.cells.iter().find(|cell| cell.starts_with(' ') && cell.trim_start().starts_with('"'));
        if let Some(cell) = padded.filter(|cell| self.source.contains(cell)) {
            return Err(error::at(self.line, cell, "has a space before its opening quote; remove the space"));
        }
        let mut rest = self.source;
        for cell in self.cells.iter().filter(|cell| cell.contains('\n')) {
            let quoted = format!("\"{}\"", cell.replace('"', "\"\""));
            let unclosed =
                || error::at(self.line, cell, "follows a quote that is not closed; write a quote in a cell twice");
            (_, rest) = rest.split_once(&quoted).ok_or_else(unclosed)?;
        }
        Ok(())
    }
}

/// The records that are not blank. Text in memory, with rows of any length, gives the reader no cause to fail.
pub fn records(text: &str, delimiter: u8) -> impl Iterator<Item = CsvRecord<'_>> {
    let mut reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let all = std::iter::from_fn(move || {
        let start = reader.position().clone();
        let cells = reader.records().next()?.expect("the text is UTF-8");
        // The reader's position is before the empty lines that it skips.
        let consumed = &text[start.byte() as usize..reader.position().byte() as usize];
        let source = consumed.trim_start_matches('\n');
        let line = start.line() as usize + consumed.len() - source.len();
        Some(CsvRecord { line, cells, source: source.trim_end_matches('\n') })
    });
    all.filter(|record| record.filled().next().is_some())
}
