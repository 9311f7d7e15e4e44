mod fuzzing;
mod reading;
mod refusals;
mod round_trip;

use serde_json::Value;

use super::{Row, Sheet, read};

fn row(id: &str, labels: &[&str], metadata: Value) -> Row {
    let labels = labels.iter().map(|label| label.to_string()).collect();
    Row { id: id.to_owned(), labels, predicted: Vec::new(), metadata: serde_json::from_value(metadata).unwrap() }
}

fn rows(file: impl AsRef<[u8]>) -> Vec<Row> {
    let file = file.as_ref();
    let Sheet { rows, .. } = read(file).unwrap_or_else(|error| panic!("{error}\n{}", String::from_utf8_lossy(file)));
    rows.into_iter().map(|(_, row)| row).collect()
}
