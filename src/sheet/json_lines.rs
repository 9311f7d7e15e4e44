//! JSON Lines: one object for each image, in both directions.

use std::collections::HashSet;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use serde_with::{As, Map, Same};

use super::header::Heading;
use super::{Result, Row, Sheet, cell, error, labels};

#[derive(Serialize)]
pub struct JsonLine<'a> {
    pub id: &'a str,
    pub labels: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub predicted: Vec<&'a str>,
    pub metadata: &'a RawValue,
}

/// A line names its own keys, so one that it leaves out is not blank. The labels are, if every line has that field.
pub fn read(text: &str) -> Result<Sheet> {
    let mut sheet = Sheet { has_labels: true, ..Sheet::default() };
    for (line, source) in (1..).zip(text.lines().map(cell::trim)).filter(|(_, source)| !source.is_empty()) {
        let (row, has_labels) = row(line, source)?;
        sheet.rows.push((line, row));
        sheet.has_labels &= has_labels;
    }
    Ok(sheet)
}

/// Also returns whether the line has a field for labels.
fn row(line: usize, source: &str) -> Result<(Row, bool)> {
    let invalid = |error: serde_json::Error| {
        // serde_json saw this line alone, so its own line number would mislead.
        let reason = error.to_string().replace("at line 1 column", "at column");
        error::at(line, source, format_args!("is not a JSON object ({reason}); write one whole object on each line"))
    };
    let mut parser = serde_json::Deserializer::from_str(source);
    // As a list, since a map would silently drop a repeated key.
    let fields: Vec<(String, &RawValue)> = As::<Map<Same, Same>>::deserialize(&mut parser).map_err(invalid)?;
    parser.end().map_err(invalid)?;

    let mut row = Row::default();
    let mut taken = HashSet::new();
    // In a line that is not an export's, `predicted` is a key like any other.
    let is_exported = fields.iter().map(|(key, _)| key).sorted().eq(["id", "labels", "metadata", "predicted"]);
    for (key, raw) in fields {
        let value: Value = serde_json::from_str(raw.get()).map_err(invalid)?;
        let names_labels = is_exported && key == "predicted" && value.is_array();
        let Some(column) = Heading::reserved(&key).or(names_labels.then_some(Heading::Predicted)) else {
            row.add(line, key, value)?;
            continue;
        };
        if !taken.insert(column.clone()) {
            return Err(error::at(line, &key, "is given twice; remove one"));
        }
        let wrong = |expected| error::at(line, raw.get(), format_args!("cannot be `{key}`; make it {expected}"));
        let strings = |list| serde_json::from_value(list).map_err(|_| wrong("an array of strings"));
        match (column, value) {
            (_, Value::Null) => {}
            (Heading::Id, Value::String(id)) => row.id = id,
            // As written, because parsing would round a long one.
            (Heading::Id, Value::Number(_)) => row.id = raw.get().to_owned(),
            (Heading::Id, _) => return Err(wrong("a string")),
            (Heading::Labels, Value::String(text)) => row.labels = labels::read(&text),
            (Heading::Labels, list) => row.labels = strings(list)?,
            (Heading::Predicted, list) => row.predicted = strings(list)?,
            (_, Value::Object(entries)) => {
                entries.into_iter().try_for_each(|(key, value)| row.add(line, key, value))?
            }
            _ => return Err(wrong("an object")),
        }
    }
    Ok((row, taken.contains(&Heading::Labels)))
}
