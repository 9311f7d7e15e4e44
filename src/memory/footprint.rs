//! How much memory JSON takes once it is parsed, which can be a hundred times its text.

use serde_json::{Map, Value};

/// A value's place in a list that has just doubled.
const VALUE_BYTES: u64 = 64;
/// The first node of a `BTreeMap`, and the first places of a `Vec`.
const OBJECT_BYTES: u64 = 640;
const ARRAY_BYTES: u64 = 128;
const COPIES_OF_TEXT: u64 = 3;

/// Counts without parsing, so it also takes text that is no JSON.
pub fn of_json(mut text: &[u8]) -> u64 {
    let mut bytes = VALUE_BYTES;
    while !text.is_empty() {
        let (outside, rest) = text.split_at(memchr::memchr(b'"', text).unwrap_or(text.len()));
        let count = |wanted: u8| outside.iter().filter(|&&byte| byte == wanted).count() as u64;
        bytes += VALUE_BYTES * (count(b',') + count(b':'));
        bytes += (VALUE_BYTES + OBJECT_BYTES) * count(b'{') + (VALUE_BYTES + ARRAY_BYTES) * count(b'[');
        let length = quoted_length(rest);
        bytes += COPIES_OF_TEXT * length as u64;
        text = &rest[length..];
    }
    bytes
}

/// Of the string that the text begins with, its quotes included.
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(next) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += next + 1;
        if text[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    text.len()
}

pub fn of_object(object: &Map<String, Value>) -> u64 {
    OBJECT_BYTES + object.iter().map(|(key, value)| of_text(key) + of_value(value)).sum::<u64>()
}

pub fn of_text(text: &str) -> u64 {
    VALUE_BYTES + COPIES_OF_TEXT * text.len() as u64
}

fn of_value(value: &Value) -> u64 {
    match value {
        Value::String(text) => of_text(text),
        Value::Array(items) => VALUE_BYTES + ARRAY_BYTES + items.iter().map(of_value).sum::<u64>(),
        Value::Object(object) => VALUE_BYTES + of_object(object),
        _ => VALUE_BYTES,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_count_only_outside_strings() {
        assert_eq!(of_json(br#""{\"[,\\""#), VALUE_BYTES + 9 * COPIES_OF_TEXT);
        assert!(of_json(br#"["\\",{},{}]"#) > 2 * OBJECT_BYTES);
        assert!(of_json(br#"{"cut off \"#) > OBJECT_BYTES);
    }
}
