//! Rows to CSV that looks ordinary, is safe to open in a spreadsheet and reads back unchanged.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

use serde_json::Value;

use super::number::{self, Numeral};
use super::{Row, cell, header, labels};

/// With more keys, a column for each would be mostly separators, and the file would grow as rows times keys.
const MAX_KEY_COLUMNS: usize = 250;

/// Writes `id`, `labels` and a column for each key; or, if the keys are too many, one `metadata` column of JSON.
pub struct CsvWriter<W: Write> {
    out: csv::Writer<W>,
    /// `None` when all metadata goes in one column.
    columns: Option<Vec<KeyColumn>>,
    has_predicted: bool,
}

impl<W: Write> CsvWriter<W> {
    /// Writes the header. `keys` holds every metadata key of the rows to come.
    pub fn new(keys: &BTreeSet<String>, has_predicted: bool, out: W) -> io::Result<Self> {
        let key_names = Vec::from_iter(keys.iter().map(|key| header::name_for_key(key)));
        let fits = keys.len() <= MAX_KEY_COLUMNS && key_names.iter().all(|name| name.len() <= header::MAX_NAME_BYTES);
        let mut names = vec!["id".to_owned(), "labels".to_owned()];
        names.extend(has_predicted.then(|| header::PREDICTED.to_owned()));
        names.extend(if fits { key_names } else { vec!["metadata".to_owned()] });
        let mut out = csv::Writer::from_writer(out);
        out.write_record(names)?;
        let columns =
            fits.then(|| keys.iter().map(|key| KeyColumn { key: key.clone(), has_bare_codes: None }).collect());
        Ok(Self { out, columns, has_predicted })
    }

    /// Fails with `InvalidInput`, and writes nothing, if the row has a key that the header has no place for.
    pub fn write(&mut self, row: &Row) -> io::Result<()> {
        // A row that spells out the header would be skipped as a repeat of it.
        let labels = if row.id == "id" { Value::from(&row.labels[..]).to_string() } else { labels::write(&row.labels) };
        let mut cells = vec![cell::write_name(&row.id), labels.into()];
        cells.extend(self.has_predicted.then(|| labels::write(&row.predicted).into()));
        match &mut self.columns {
            Some(columns) => {
                let has_column = |key: &String| columns.binary_search_by(|column| column.key.cmp(key)).is_ok();
                if let Some(key) = row.metadata.keys().find(|key| !has_column(key)) {
                    let message = format!("the metadata key {key:?} of {:?} has no column; export again", row.id);
                    return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
                }
                cells.extend(columns.iter_mut().map(|column| column.cell(row)));
            }
            None => cells.push(serde_json::to_string(&row.metadata)?.into()),
        }
        Ok(self.out.write_record(cells.iter().map(|cell| cell.as_bytes()))?)
    }

    /// Flushes what is buffered and returns the output.
    pub fn finish(self) -> io::Result<W> {
        self.out.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}

struct KeyColumn {
    key: String,
    /// A bare `00123` turns its column's bare `456` into text. So the kind that comes first stands bare, and the
    /// other is marked.
    has_bare_codes: Option<bool>,
}

impl KeyColumn {
    fn cell<'a>(&mut self, row: &'a Row) -> Cow<'a, str> {
        let cell = match row.metadata.get(&self.key) {
            None => return "".into(),
            Some(Value::String(text)) => cell::write_text(text),
            Some(Value::Number(value)) => number::write(value).into(),
            Some(other) => other.to_string().into(),
        };
        match number::parse(&cell) {
            Some(Numeral::Code) if !*self.has_bare_codes.get_or_insert(true) => cell::quote(&cell),
            Some(Numeral::Whole(_)) if *self.has_bare_codes.get_or_insert(false) => cell + number::WHOLE_SUFFIX,
            _ => cell,
        }
    }
}
