//! A list of labels in one cell: `red|sale`, or a JSON array where a label holds a separator.

use serde_json::Value;

use super::cell;

const SEPARATORS: [char; 4] = ['|', ';', ',', '\n'];

pub fn read(text: &str) -> Vec<String> {
    let listed = cell::read_text(text);
    let labels = listed.split(SEPARATORS).map(cell::trim).filter(|label| !label.is_empty());
    serde_json::from_str(text).unwrap_or_else(|_| labels.map(From::from).collect())
}

pub fn write(labels: &[String]) -> String {
    if labels.is_empty() {
        return String::new();
    }
    let plain = cell::write_name(&labels.join("|")).into_owned();
    if read(&plain) == labels { plain } else { Value::from(labels).to_string() }
}
