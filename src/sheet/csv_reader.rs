//! CSV to rows: find the header, learn the file's conventions in one pass, and type the cells in a second.

use serde_json::Map;

use super::header::{self, Heading};
use super::records::{CsvRecord, records};
use super::typing::Typing;
use super::{Result, Row, Sheet, SheetError, cell, error, labels};

/// In order of preference. The one that sets `id` apart is right, which makes a `sep=` line just another title.
const DELIMITERS: [u8; 4] = *b",;\t|";
const MAX_TITLE_ROWS: usize = 100;

pub fn read(text: &str) -> Result<Sheet> {
    let (delimiter, header) = find_header(text)?;
    header.check_quotes()?;
    let columns = header::read(header.line, header.cells.iter())?;
    // Files that were joined end to end repeat their header.
    let names: Vec<_> = header.filled().collect();
    let is_data = |record: &CsvRecord| record.line > header.line && !record.filled().eq(names.iter().copied());
    let body = || records(text, delimiter).filter(is_data);

    let mut typing = Typing::new(columns.len(), delimiter);
    for record in body() {
        record.check_quotes()?;
        for (at, cell) in record.filled() {
            if let Some(Heading::Key(_)) = columns.get(at) {
                typing.observe(at, cell);
            }
        }
    }
    let mut sheet = Sheet { has_labels: columns.contains(&Heading::Labels), ..Sheet::default() };
    for record in body() {
        sheet.rows.push((record.line, row(&record, &columns, &typing, &mut sheet.strays)?));
    }
    sheet.keys.extend(columns.into_iter().filter_map(|one| if let Heading::Key(key) = one { Some(key) } else { None }));
    Ok(sheet)
}

fn find_header(text: &str) -> Result<(u8, CsvRecord<'_>)> {
    let candidates = DELIMITERS.into_iter().filter_map(|delimiter| Some((delimiter, header_with(text, delimiter)?)));
    candidates.min_by_key(|(_, header)| header.line).ok_or_else(|| {
        let (line, found) = (1..).zip(text.lines()).find(|(_, line)| !line.trim().is_empty()).unwrap_or((1, ""));
        error::at(line, found, "has no column named `id`, nor has a line below; give that name to the pictures' paths")
    })
}

fn header_with(text: &str, delimiter: u8) -> Option<CsvRecord<'_>> {
    let mut width_above = 0;
    records(text, delimiter).take(MAX_TITLE_ROWS + 1).find(|record| {
        let width = record.filled().count();
        let is_wider = width > std::mem::replace(&mut width_above, width);
        // Further right in a row like the one above it, `ID` is data: Idaho, or Indonesia.
        let id_at = record.filled().position(|(_, name)| Heading::reserved(name) == Some(Heading::Id));
        id_at.is_some_and(|at| at == 0 || is_wider)
    })
}

fn row(record: &CsvRecord, columns: &[Heading], typing: &Typing, strays: &mut Vec<SheetError>) -> Result<Row> {
    let line = record.line;
    let mut row = Row::default();
    for (at, cell) in record.filled() {
        match columns.get(at).unwrap_or(&Heading::Unnamed) {
            Heading::Id => row.id = cell::read_text(cell),
            Heading::Labels => row.labels = labels::read(cell),
            Heading::Predicted => row.predicted = labels::read(cell),
            Heading::Metadata => {
                let wrong = |_| error::at(line, cell, "is not a JSON object; make it one, or rename its column");
                for (key, value) in serde_json::from_str::<Map<_, _>>(cell).map_err(wrong)? {
                    row.add(line, key, value)?;
                }
            }
            Heading::Key(key) => {
                let about =
                    |fault: &str| error::at(line, cell, format_args!("in column {} {fault}", error::shown(key)));
                row.add(line, key.clone(), typing.value(at, cell).map_err(|doubt| about(&doubt))?)?;
                strays.extend(typing.is_stray(at, cell).then(|| about("stays text, so no range matches it")));
            }
            Heading::Unnamed => {
                let advice = "name the column or, if one value was split, put that in double quotes";
                let fault = format!("is in column {}, which has no name; {advice}", at + 1);
                return Err(error::at(line, cell, fault));
            }
        }
    }
    Ok(row)
}
