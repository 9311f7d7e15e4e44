//! One CSV cell: what it spells, and the two escapes that keep text from being taken for something else.
//!
//! Text that would start a formula gets a leading `'`. Any other text that would be misread is written as a JSON
//! string. Reading undoes an escape only where it was needed, so `'90s` and `"Hello"` keep their marks.

use std::borrow::Cow;

use serde_json::Value;

use super::date::{self, Readings};
use super::number::{self, Numeral};

const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];
/// TRUE and FALSE as spreadsheets save them in German, French, Spanish, Portuguese, Italian and Dutch.
const LOCAL_TRUE: [&str; 6] = ["WAHR", "VRAI", "VERDADERO", "VERDADEIRO", "VERO", "WAAR"];
const LOCAL_FALSE: [&str; 4] = ["FALSCH", "FAUX", "FALSO", "ONWAAR"];

/// What a cell spells, before its neighbours are considered.
pub enum Spelling {
    Text,
    Numeral(Numeral),
    Date(Readings),
    /// A boolean, unless it stands among other words, as `FAUX` does beside `LEATHER`.
    LocalBoolean(bool),
    /// A boolean, null, array or object.
    Json(Value),
}

pub fn spelling(cell: &str) -> Spelling {
    match cell {
        "null" => Spelling::Json(Value::Null),
        _ if cell.eq_ignore_ascii_case("true") => Spelling::Json(true.into()),
        _ if cell.eq_ignore_ascii_case("false") => Spelling::Json(false.into()),
        _ if LOCAL_TRUE.contains(&cell) => Spelling::LocalBoolean(true),
        _ if LOCAL_FALSE.contains(&cell) => Spelling::LocalBoolean(false),
        _ if cell.starts_with(['[', '{']) => serde_json::from_str(cell).map_or(Spelling::Text, Spelling::Json),
        _ => number::parse(cell)
            .map(Spelling::Numeral)
            .or_else(|| date::parse(cell).map(Spelling::Date))
            .unwrap_or(Spelling::Text),
    }
}

/// Removes surrounding spaces, and the invisible marks that come with pasted text or joined files.
pub fn trim(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'))
}

/// The text that a trimmed cell stands for.
pub fn read_text(cell: &str) -> String {
    let unquoted = || serde_json::from_str::<String>(cell).ok().filter(|text| is_fragile(text) || looks_typed(text));
    match guarded_formula(cell) {
        Some(formula) => formula.to_owned(),
        None => cell.starts_with('"').then(unquoted).flatten().unwrap_or_else(|| cell.to_owned()),
    }
}

/// Text for a place where only text can stand: an id, a list of labels or a column name.
pub fn write_name(text: &str) -> Cow<'_, str> {
    if is_fragile(text) {
        quote(text)
    } else if text.starts_with(FORMULA_STARTS) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Text for a place where any type can stand.
pub fn write_text(text: &str) -> Cow<'_, str> {
    let is_code = number::parse(text) == Some(Numeral::Code);
    if looks_typed(text) && !is_code { quote(text) } else { write_name(text) }
}

pub fn quote(text: &str) -> Cow<'static, str> {
    Value::from(text).to_string().into()
}

fn guarded_formula(cell: &str) -> Option<&str> {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS))
}

/// Whether reading would drop, trim or unescape some of this text if it stood bare.
fn is_fragile(text: &str) -> bool {
    text.is_empty()
        || trim(text) != text
        || text.contains(|c: char| c.is_control() && c != '\n')
        || guarded_formula(text).is_some()
        || (text.starts_with('"') && text.ends_with('"'))
}

fn looks_typed(text: &str) -> bool {
    !matches!(spelling(text), Spelling::Text)
}
