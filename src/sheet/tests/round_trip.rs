use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{read, row, rows};
use crate::sheet::{CsvWriter, JsonLine, Row};

/// Fragments, between `~`, that mean something to CSV, to a spreadsheet or to the reader.
const PIECES: &str = "id~ID~labels~metadata~metadata.~sep=~a~Price~inStock~ß~İ~true~FALSE~FAUX~null~0~5~00123~234~\
    1234567890123456~04/03/2024~2024/3/4~８０~4.00638E+12~1.234~1,234~12,5~.~,~;~|~e+0~E~=~+~-~−~@~$~€~(~)~'~\"~\\~[~]~{~}~[]~ ~\t~\r~\n~\0~\u{a0}~\u{85}~\u{feff}~\u{fffd}";

fn text(rng: &mut Rng) -> String {
    let pieces: Vec<_> = PIECES.split('~').collect();
    (0..rng.choice([0, 1, 1, 1, 2, 2, 3, 5]).unwrap()).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

fn value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth < 2 { 10 } else { 8 }) {
        0 => rng.choice([json!(null), json!(true), json!(false), json!("00123"), json!(456), json!(-0.0)]).unwrap(),
        1 => (rng.i64(..) >> rng.u8(..64)).into(),
        2 => (rng.u64(..) >> rng.u8(..64)).into(),
        3 => f64::from_bits(rng.u64(..)).into(),
        4 => (f64::from(rng.i32(-2000..2000)) * rng.choice([1e-9, 0.001, 1.0, 1e20]).unwrap()).into(),
        5..=7 => text(rng).into(),
        8 => (0..rng.u8(..3)).map(|_| value(rng, depth + 1)).collect(),
        _ => (0..rng.u8(..3)).map(|_| (text(rng), value(rng, depth + 1))).collect(),
    }
}

fn library(rng: &mut Rng) -> Vec<Row> {
    let keys: Vec<_> = (0..4).map(|_| text(rng)).collect();
    let mut library: Vec<_> = (0..rng.u8(..10))
        .map(|_| Row {
            id: text(rng),
            labels: (0..rng.u8(..3)).map(|_| text(rng)).collect(),
            predicted: (0..rng.u8(..8) / 6).map(|_| text(rng)).collect(),
            metadata: (0..rng.u8(..6)).map(|_| (rng.choice(&keys).unwrap().clone(), value(rng, 0))).collect(),
        })
        .collect();
    let mut ids = HashSet::new();
    library.retain(|row| !row.id.is_empty() && ids.insert(row.id.clone()));
    library
}

fn to_csv(library: &[Row]) -> String {
    let keys = library.iter().flat_map(|row| row.metadata.keys().cloned()).collect();
    let mut writer = CsvWriter::new(&keys, library.iter().any(|row| !row.predicted.is_empty()), Vec::new()).unwrap();
    library.iter().for_each(|row| writer.write(row).unwrap());
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

#[test]
fn any_export_reads_back_unchanged_and_holds_no_formula() {
    for seed in 0..3000 {
        let library = library(&mut Rng::with_seed(seed));
        let mut json_lines = Vec::new();
        for Row { id, labels, predicted, metadata } in &library {
            let [labels, predicted] = [labels, predicted].map(|all| Vec::from_iter(all.iter().map(String::as_str)));
            let metadata = &serde_json::value::to_raw_value(metadata).unwrap();
            serde_json::to_writer(&mut json_lines, &JsonLine { id, labels, predicted, metadata }).unwrap();
            json_lines.push(b'\n');
        }
        assert_eq!(rows(json_lines), library, "seed {seed}");

        let file = to_csv(&library);
        assert_eq!(rows(&file), library, "seed {seed}\n{file}");
        for record in csv::ReaderBuilder::new().has_headers(false).from_reader(file.as_bytes()).records() {
            for cell in record.unwrap().iter().filter(|cell| cell.starts_with(['=', '+', '-', '@', '\t', '\r'])) {
                assert!(cell.starts_with('-') && cell.parse::<f64>().is_ok(), "seed {seed}: {cell}");
            }
        }
    }
}

#[test]
fn a_jumbled_file_gives_rows_or_a_one_line_message() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        let start = rng.choice(["", "id,labels,x\n", "id;x\na;", "{\"id\":"]).unwrap();
        let file = format!("{start}{}", String::from_iter((0..4).map(|_| text(&mut rng))));
        match read(file.as_bytes()) {
            Ok(found) => assert!(found.rows.iter().all(|(_, row)| !row.id.is_empty()), "{file:?}"),
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{file:?}"),
        }
    }
}

#[test]
fn ordinary_data_looks_ordinary() {
    let library = [
        row(
            "shoes/1.jpg",
            &["red", "sale"],
            json!({"inStock": true, "name": "Boot, tall", "price": 19.9, "sku": "00123"}),
        ),
        row("42", &[], json!({"EAN": "x", "name": "=A1", "price": -5})),
    ];
    let expected = "id,labels,metadata.EAN,inStock,name,price,sku\n\
        shoes/1.jpg,red|sale,,true,\"Boot, tall\",19.9,00123\n\
        42,,x,,'=A1,-5,\n";
    assert_eq!(to_csv(&library), expected);
}

#[test]
fn a_row_that_spells_the_header_survives() {
    let library = [row("id", &["labels"], json!({"x": "x"}))];
    assert_eq!(rows(to_csv(&library)), library);
}

#[test]
fn many_or_long_keys_share_one_column() {
    let with_key = |key: String| Row { metadata: Map::from_iter([(key.clone(), json!(1))]), id: key, ..Row::default() };
    let many: Vec<_> = (0..3000).map(|n| with_key(format!("key{n}"))).collect();
    for library in [many, vec![with_key("k".repeat(2000))]] {
        let file = to_csv(&library);
        assert!(file.starts_with("id,labels,metadata\n") && file.len() < 100_000);
        assert_eq!(rows(file), library);
    }
}

#[test]
fn a_key_without_a_column_is_refused() {
    let mut writer = CsvWriter::new(&BTreeSet::new(), false, Vec::new()).unwrap();
    assert!(writer.write(&row("a", &[], json!({"late": 1}))).unwrap_err().to_string().contains("late"));
    assert_eq!(writer.finish().unwrap(), b"id,labels\n");
}
