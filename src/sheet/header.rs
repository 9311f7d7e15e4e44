//! Column names: what each one means, and the name under which a metadata key is exported.

use std::collections::HashMap;

use super::{Result, cell, error};

/// Every row repeats its columns' names in memory, so a long name multiplies the size of the file.
pub const MAX_NAME_BYTES: usize = 1024;
/// What follows this prefix is a metadata key, exactly as spelt.
const KEY_PREFIX: &str = "metadata.";
/// People's own sheets often have a column `predicted`.
pub const PREDICTED: &str = "labels.predicted";

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Heading {
    Unnamed,
    Id,
    Labels,
    Predicted,
    /// A JSON object of metadata keys.
    Metadata,
    Key(String),
}

impl Heading {
    /// The names with a meaning of their own, in any letter case.
    pub fn reserved(name: &str) -> Option<Self> {
        [("id", Self::Id), ("labels", Self::Labels), (PREDICTED, Self::Predicted), ("metadata", Self::Metadata)]
            .into_iter()
            .find_map(|(reserved, column)| cell::trim(name).eq_ignore_ascii_case(reserved).then_some(column))
    }

    fn named(name: &str) -> Self {
        let name = cell::trim(name);
        match name.split_at_checked(KEY_PREFIX.len()) {
            Some((prefix, key)) if prefix.eq_ignore_ascii_case(KEY_PREFIX) => Self::Key(cell::read_text(key)),
            _ if name.is_empty() => Self::Unnamed,
            _ => Self::reserved(name).unwrap_or_else(|| Self::Key(fold_case(name))),
        }
    }
}

/// A leading capital is a heading's style (`Price`, `PRICE`); later ones alone are part of the key (`inStock`).
fn fold_case(name: &str) -> String {
    let first_letter = name.chars().find(|c| c.is_alphabetic());
    if first_letter.is_some_and(char::is_uppercase) { name.to_lowercase() } else { name.to_owned() }
}

pub fn read<'a>(line: usize, names: impl Iterator<Item = &'a str>) -> Result<Vec<Heading>> {
    let mut taken = HashMap::new();
    let mut columns = Vec::new();
    for name in names {
        if name.len() > MAX_NAME_BYTES {
            let fault = format!("is a column name of over {MAX_NAME_BYTES} bytes; shorten it");
            return Err(error::at(line, name, fault));
        }
        let column = Heading::named(name);
        if let Some(first) = taken.insert(column.clone(), name).filter(|_| column != Heading::Unnamed) {
            return Err(error::at(line, first, format_args!("and {} name one column; rename one", error::shown(name))));
        }
        columns.push(column);
    }
    Ok(columns)
}

pub fn name_for_key(key: &str) -> String {
    let escaped = cell::write_name(key);
    let stands_bare = escaped == key && Heading::named(key) == Heading::Key(key.to_owned());
    if stands_bare { key.to_owned() } else { format!("{KEY_PREFIX}{escaped}") }
}
