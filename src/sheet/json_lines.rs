//! JSON Lines: one object for each image, in both directions.

use std::collections::HashSet;
use std::fmt;
use std::io::{self, Write};

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::header::Heading;
use super::{Row, Sheet, SheetError, cell, labels};

/// Writes `{"id":…,"labels":[…],"metadata":{…}}` and a newline, in many small writes: give it a buffer.
pub fn write_json_line(id: &str, labels: &[&str], metadata_json: &str, out: &mut impl Write) -> io::Result<()> {
    out.write_all(br#"{"id":"#)?;
    serde_json::to_writer(&mut *out, id)?;
    out.write_all(br#","labels":"#)?;
    serde_json::to_writer(&mut *out, labels)?;
    out.write_all(br#","metadata":"#)?;
    out.write_all(metadata_json.as_bytes())?;
    out.write_all(b"}\n")
}

/// A line names its own keys, so one that it leaves out is not blank. The labels are, if every line has that field.
pub fn read(text: &str) -> Result<Sheet, SheetError> {
    let mut sheet = Sheet { has_labels: true, ..Sheet::default() };
    for (line, source) in (1..).zip(text.lines().map(cell::trim)).filter(|(_, source)| !source.is_empty()) {
        let (row, has_labels) = row(line, source)?;
        sheet.rows.push((line, row));
        sheet.has_labels &= has_labels;
    }
    Ok(sheet)
}

/// Also returns whether the line has a field for labels.
fn row(line: usize, source: &str) -> Result<(Row, bool), SheetError> {
    let invalid = |error: serde_json::Error| {
        // serde_json saw this line alone, so its own line number would mislead.
        let reason = error.to_string().replace("at line 1 column", "at column");
        SheetError::Json { line, found: source.to_owned(), reason }
    };
    let mut parser = serde_json::Deserializer::from_str(source);
    let fields = parser.deserialize_map(Fields).map_err(invalid)?;
    parser.end().map_err(invalid)?;

    let mut row = Row::default();
    let mut taken = HashSet::new();
    for (key, raw) in fields {
        let value = serde_json::from_str(raw.get()).map_err(invalid)?;
        let Some(column) = Heading::reserved(&key) else {
            row.add_metadata(line, [(key, value)])?;
            continue;
        };
        if !taken.insert(column.clone()) {
            return Err(SheetError::RepeatedKey { line, key });
        }
        let wrong = |field, expected| SheetError::WrongType { line, field, found: raw.get().to_owned(), expected };
        match (column, value) {
            (_, Value::Null) => {}
            (Heading::Id, Value::String(id)) => row.id = id,
            // As written, because parsing would round a long one.
            (Heading::Id, Value::Number(_)) => row.id = raw.get().to_owned(),
            (Heading::Id, _) => return Err(wrong("id", "a string")),
            (Heading::Labels, Value::String(text)) => row.labels = labels::read(&text),
            (Heading::Labels, list) => {
                row.labels = serde_json::from_value(list).map_err(|_| wrong("labels", "an array of strings"))?;
            }
            (_, Value::Object(entries)) => row.add_metadata(line, entries)?,
            _ => return Err(wrong("metadata", "an object")),
        }
    }
    if row.id.is_empty() {
        return Err(SheetError::MissingId { line, found: source.to_owned() });
    }
    Ok((row, taken.contains(&Heading::Labels)))
}

/// Collects an object's fields with their repeats, which a map would silently drop.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
