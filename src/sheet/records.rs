//! CSV text as records that know their line. The text's lines all end in `\n`.

use csv::{ReaderBuilder, StringRecord};

use super::{SheetError, cell};

pub struct CsvRecord<'a> {
    pub line: usize,
    pub cells: StringRecord,
    /// The record as it stands in the file.
    pub source: &'a str,
}

impl CsvRecord<'_> {
    /// The cells that hold something, trimmed, with their columns.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells.iter().map(cell::trim).enumerate().filter(|(_, cell)| !cell.is_empty())
    }

    /// Refuses what the `csv` crate silently misreads: it takes a quote after a space as text, and lets a stray quote
    /// swallow the following rows.
    pub fn check_quotes(&self) -> Result<(), SheetError> {
        // In a cell that was quoted properly the source has this quote doubled.
        let padded = self.cells.iter().find(|cell| cell.starts_with(' ') && cell.trim_start().starts_with('"'));
        if let Some(cell) = padded.filter(|cell| self.source.contains(cell)) {
            return Err(SheetError::SpaceBeforeQuote { line: self.line, found: cell.to_owned() });
        }
        let mut rest = self.source;
        for cell in self.cells.iter().filter(|cell| cell.contains('\n')) {
            let quoted = format!("\"{}\"", cell.replace('"', "\"\""));
            let unclosed = || SheetError::UnclosedQuote { line: self.line, found: cell.to_owned() };
            (_, rest) = rest.split_once(&quoted).ok_or_else(unclosed)?;
        }
        Ok(())
    }
}

/// The records that are not blank.
pub fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Result<CsvRecord<'_>, SheetError>> {
    let mut reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let mut cells = StringRecord::new();
    std::iter::from_fn(move || {
        loop {
            let start = reader.position().clone();
            let line = start.line() as usize;
            match reader.read_record(&mut cells) {
                Ok(true) if cells.iter().all(|cell| cell::trim(cell).is_empty()) => continue,
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => return Some(Err(SheetError::Csv { line, reason: error.to_string() })),
            }
            // The reader's position is before the empty lines that it skips.
            let consumed = &text[start.byte() as usize..reader.position().byte() as usize];
            let source = consumed.trim_start_matches('\n');
            let line = line + consumed.len() - source.len();
            return Some(Ok(CsvRecord { line, cells: cells.clone(), source: source.trim_end_matches('\n') }));
        }
    })
}
