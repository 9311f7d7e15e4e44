use serde_json::{Value, json};

use super::{read, row, rows};

const CLEAN: &str = "id,labels,price,sku,inStock\ngröße 1.png,red|sale,1219.5,00123,true\n007,,-3,456,\n";

/// The values that a column of these cells gives.
fn column(cells: &[&str]) -> Value {
    let lines = cells.iter().enumerate().map(|(id, cell)| format!("{id},\"{}\"\n", cell.replace('"', "\"\"")));
    rows(format!("id,x\n{}", String::from_iter(lines))).iter().map(|row| row.metadata["x"].clone()).collect()
}

#[test]
fn every_way_of_saving_gives_the_same_rows() {
    let expected = [
        row("größe 1.png", &["red", "sale"], json!({"price": 1219.5, "sku": "00123", "inStock": true})),
        row("007", &[], json!({"price": -3, "sku": "456"})),
    ];
    let semicolons = CLEAN.replace(',', ";");
    let json_lines = r#"{"id": "größe 1.png", "labels": ["red", "sale"], "price": 1219.5, "sku": "00123", "inStock": true}

        {"ID": "007", "labels": null, "metadata": {"price": -3}, "sku": "456"}"#;
    for file in [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{CLEAN}"),
        format!("\u{feff}\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', ",,\n,,,\n\n"),
        CLEAN.replace("true", "TRUE"),
        CLEAN.replace("456,", "456"),
        CLEAN.replace("id,labels,price,sku", "ID, Labels,Price ,SKU"),
        CLEAN.replace("red|sale", "\"red, sale\"").replace("1219.5", "\"1,219.50\""),
        CLEAN.replace("007", "id,labels,price,sku,inStock\n007"),
        format!("Spring catalogue, final;;\n\n{semicolons}"),
        format!("sep=;\n{}", semicolons.replace("1219.5", "1219,5")),
        semicolons.replace("1219.5", "1.219,50").replace("true", "WAHR"),
        json_lines.to_owned(),
    ] {
        assert_eq!(rows(&file), expected, "{file}");
        let utf16: Vec<u8> = format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(rows(utf16), expected, "{file}");
    }
}

#[test]
fn lines_count_titles_empty_rows_and_breaks_in_cells() {
    let found = read(b"Title\r\n\r\nid,note\r\na,\"one\r\ntwo\"\r\n\r\n,\r\n\r\nb,x").unwrap();
    assert_eq!(found.rows, [(4, row("a", &[], json!({"note": "one\ntwo"}))), (9, row("b", &[], json!({"note": "x"})))]);
}

#[test]
fn cells_have_the_type_that_they_spell() {
    let cells = ["5", "-0.5", ".5", "1.234", "1E+20", "False", "null", "[1,\"a\"]", "{}", "\"5\"", "\"\"", "'=A1"];
    assert_eq!(column(&cells), json!([5, -0.5, 0.5, 1.234, 1e20, false, null, [1, "a"], {}, "5", "", "=A1"]));
}

#[test]
fn text_that_resembles_another_type_stays_text() {
    let codes = ["00123", "1234567890123456", "12E3", "+4930123", "123 456", "1.2.3", "191.615.301", "38,40,42"];
    let words = [
        "NaN",
        "1e+999",
        "2027-01-02",
        "02.01.2027",
        "[new]",
        "'90s",
        "\"Hello\"",
        "FAUX",
        "$$",
        "(2024)",
        "12%",
        "-",
        ".",
    ];
    for cells in [&codes[..], &words] {
        assert_eq!(column(cells), json!(cells));
    }
}

#[test]
fn amounts_are_numbers() {
    assert_eq!(
        column(&["$5", "$1,249.50", "-$3", "$ (5.25)", "($2)", "5.25-"]),
        json!([5, 1249.5, -3, -5.25, -2, -5.25])
    );
    assert_eq!(column(&["19,99\u{a0}€", "-1.249,50 €"]), json!([19.99, -1249.5]));
}

#[test]
fn neighbours_settle_what_a_cell_alone_cannot() {
    assert_eq!(column(&["456", "00123", "1.5"]), json!(["456", "00123", 1.5]));
    assert_eq!(column(&["1,234", "0,5", "1\u{a0}234"]), json!([1.234, 0.5, 1234]));
    assert_eq!(column(&["FAUX", "VRAI"]), json!([false, true]));
}

#[test]
fn a_json_id_keeps_its_digits_and_keys_their_case() {
    let found = rows(r#"{"id": 123456789012345678901234567890, "Price": "5"}"#);
    assert_eq!(found, [row("123456789012345678901234567890", &[], json!({"Price": "5"}))]);
}

#[test]
fn dates_are_stored_so_that_they_compare_as_dates() {
    let column = |cells: &str| {
        let lines = cells.split('|').enumerate().map(|(id, cell)| format!("{id},{cell}\n"));
        let rows = rows(format!("id,day\n{}", lines.collect::<String>()));
        rows.iter().map(|row| row.metadata["day"].as_str().unwrap().to_owned()).collect::<Vec<_>>().join("|")
    };
    assert_eq!(column("04/03/2024|25/12/2022"), "2024-03-04|2022-12-25");
    assert_eq!(column("4/3/2024 1:05 PM|12/25/2022"), "2024-04-03T13:05:00|2022-12-25");
    assert_eq!(column("04.03.2024|2024/3/4|2024-03-04 10:00"), "2024-03-04|2024-03-04|2024-03-04 10:00");
    assert_eq!(column("alpha|beta|1.2.2024"), "alpha|beta|1.2.2024");
}

#[test]
fn wide_digits_are_numbers_and_text_among_numbers_is_named() {
    let file = "id,price,name,day\na,８０．５０,x,04/03/24\nb,#DIV/0!,5,\nc,45.99,#REF!,\nd,n/a,y,\n";
    let sheet = super::read(file.as_bytes()).unwrap();
    assert_eq!(sheet.rows[0].1.metadata["price"], 80.5);
    let strays: Vec<_> = sheet.strays.iter().filter_map(|stray| Some(stray.0.split_once(" in column")?.0)).collect();
    assert_eq!(strays, ["line 2: `04/03/24`", "line 3: `#DIV/0!`", "line 4: `#REF!`", "line 5: `n/a`"]);
}

#[test]
fn an_exported_prediction_stays_one_when_the_fields_are_sorted() {
    let sorted = rows(r#"{"id": "a", "labels": ["cat"], "metadata": {}, "predicted": ["cat"]}"#);
    assert_eq!((&sorted[0].predicted[..], sorted[0].metadata.len()), (&["cat".to_owned()][..], 0));
    assert!(rows(r#"{"id": "a", "predicted": ["cat"]}"#)[0].metadata.contains_key("predicted"));
}
