//! CSV to rows: find the header, learn the file's conventions in one pass, and type the cells in a second.

use serde_json::Map;

use super::header::{self, Heading};
use super::records::{CsvRecord, records};
use super::typing::{Doubt, Typing};
use super::{Row, Sheet, SheetError, Stray, cell, labels};

/// In order of preference. The one that sets `id` apart is right, which makes a `sep=` line just another title.
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const MAX_TITLE_ROWS: usize = 100;

pub fn read(text: &str) -> Result<Sheet, SheetError> {
    let (delimiter, header) = find_header(text)?;
    header.check_quotes()?;
    let columns = header::read(header.line, header.cells.iter())?;
    // Files that were joined end to end repeat their header.
    let names: Vec<_> = header.filled().collect();
    let is_data = |record: &CsvRecord| record.line > header.line && !record.filled().eq(names.iter().copied());
    let body = || records(text, delimiter).filter(|record| record.as_ref().map_or(true, is_data));

    let mut typing = Typing::new(columns.len(), delimiter);
    for record in body() {
        let record = record?;
        record.check_quotes()?;
        for (at, cell) in record.filled() {
            if let Some(Heading::Key(_)) = columns.get(at) {
                typing.observe(at, cell);
            }
        }
    }
    let mut strays = Vec::new();
    let rows =
        body().map(|record| record.and_then(|record| Ok((record.line, row(&record, &columns, &typing, &mut strays)?))));
    let keys =
        columns.iter().filter_map(|column| if let Heading::Key(key) = column { Some(key.clone()) } else { None });
    Ok(Sheet {
        rows: rows.collect::<Result<_, _>>()?,
        has_labels: columns.contains(&Heading::Labels),
        keys: keys.collect(),
        strays,
    })
}

fn find_header(text: &str) -> Result<(u8, CsvRecord<'_>), SheetError> {
    let candidates = DELIMITERS.into_iter().filter_map(|delimiter| Some((delimiter, header_with(text, delimiter)?)));
    candidates.min_by_key(|(_, header)| header.line).ok_or_else(|| {
        let (line, found) = (1..).zip(text.lines()).find(|(_, line)| !line.trim().is_empty()).unwrap_or((1, ""));
        SheetError::NoIdColumn { line, found: found.to_owned() }
    })
}

fn header_with(text: &str, delimiter: u8) -> Option<CsvRecord<'_>> {
    let mut width_above = 0;
    records(text, delimiter).map_while(Result::ok).take(MAX_TITLE_ROWS + 1).find(|record| {
        let width = record.filled().count();
        let is_wider = width > std::mem::replace(&mut width_above, width);
        // Further right in a row like the one above it, `ID` is data: Idaho, or Indonesia.
        let id_at = record.filled().position(|(_, name)| Heading::reserved(name) == Some(Heading::Id));
        id_at.is_some_and(|at| at == 0 || is_wider)
    })
}

fn row(record: &CsvRecord, columns: &[Heading], typing: &Typing, strays: &mut Vec<Stray>) -> Result<Row, SheetError> {
    let line = record.line;
    let mut row = Row::default();
    for (at, cell) in record.filled() {
        match columns.get(at).unwrap_or(&Heading::Unnamed) {
            Heading::Id => row.id = cell::read_text(cell),
            Heading::Labels => row.labels = labels::read(cell),
            Heading::Metadata => {
                let entries: Map<_, _> = serde_json::from_str(cell).map_err(|_| SheetError::WrongType {
                    line,
                    field: "metadata",
                    found: cell.to_owned(),
                    expected: "a JSON object, or rename the column",
                })?;
                row.add_metadata(line, entries)?;
            }
            Heading::Key(key) => {
                let value = typing.value(at, cell).map_err(|doubt| {
                    let column = key.clone();
                    let found = cell.to_owned();
                    match doubt {
                        Doubt::Mark(mark) => SheetError::AmbiguousNumber { line, column, found, mark },
                        Doubt::Currency(first) => SheetError::MixedCurrencies { line, column, found, first },
                        Doubt::DateOrder => SheetError::AmbiguousDate { line, column, found },
                        Doubt::CutShort => SheetError::CutShort { line, column, found },
                    }
                })?;
                if typing.is_stray(at, cell) {
                    strays.push(Stray { line, column: key.clone(), found: cell.to_owned() });
                }
                row.add_metadata(line, [(key.clone(), value)])?;
            }
            Heading::Unnamed => return Err(SheetError::UnnamedColumn { line, column: at + 1, found: cell.to_owned() }),
        }
    }
    if row.id.is_empty() {
        return Err(SheetError::MissingId { line, found: record.source.to_owned() });
    }
    Ok(row)
}
