use super::read;

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, parts: &[&str]) {
    let message = read(file.as_ref()).unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn other_encodings_and_formats() {
    assert_refused(b"id\ngr\xF6sse\n", &["line 2", "gr\u{fffd}sse", "CSV UTF-8"]);
    assert_refused(b"i\0d\0\n\0", &["line 1", "NUL", "CSV UTF-8"]);
    assert_refused(b"PK\x03\x04\x14\0", &[".xlsx", "CSV UTF-8"]);
    assert_refused("[\n {\"id\": \"a\"}]", &["JSON array"]);
}

#[test]
fn faults_in_the_header() {
    assert_refused("file,country\na,ID\nb,FR\n", &["line 1", "`id`", "file,country"]);
    assert_refused("id,price,Price\n", &["line 1", "`price` and `Price`"]);
    assert_refused(format!("id,{}\n", "x".repeat(2000)), &["line 1", "x…", "1024 bytes"]);
}

#[test]
fn faults_in_rows() {
    assert_refused("id\na\nb\na\n", &["line 4", "`a`", "line 2"]);
    assert_refused("id,price\n,5\n", &["line 2", "no id"]);
    assert_refused("id,price\na,12,50\n", &["line 2", "`50`", "column 3"]);
    assert_refused("id,name\na,\"mug\nb,cup", &["line 2", "not closed"]);
    assert_refused("id,name\na,\"mug\nb,\"cup\"\n", &["line 2", "not closed"]);
    assert_refused("id, name\na, \"mug\"\n", &["line 2", "remove the space"]);
    assert_refused("id,price\na,$5\nb,5 €\n", &["line 3", "`5 €`", "amounts in $"]);
    assert_refused("id,metadata\na,5\n", &["line 2", "JSON object"]);
}

#[test]
fn ambiguous_numbers() {
    assert_refused("id;price\na;12,5\nb;1.234\n", &["line 3", "`1.234`", "`price`", "ambiguous"]);
    assert_refused("id;price\na;1.234\n", &["line 2", "`1.234`"]);
    assert_refused("id,price\na,\"1,234\"\nb,2.5\n", &["line 2", "`1,234`"]);
    assert_refused("id,price\na,\"1,234,567\"\n", &["line 2", "`1,234,567`"]);
    assert_refused("id;sizes\na;38,40,42\nb;38,40\n", &["line 3", "`38,40`"]);
}

#[test]
fn ambiguous_dates_and_numbers_that_have_lost_digits() {
    assert_refused("id,added\na,04/03/2024\nb,09/07/2022\n", &["line 2", "`04/03/2024`", "`added`", "2024-03-04"]);
    assert_refused("id,added\na,13/03/2024\nb,03/13/2024\n", &["line 2", "day or the month"]);
    assert_refused("id,barcode\na,4.00638E+12\n", &["line 2", "`4.00638E+12`", "digits are lost"]);
    assert_refused("id;barcode\na;4,00638E+12\n", &["line 2", "digits are lost"]);
}

#[test]
fn faults_in_json_lines() {
    assert_refused("{\"id\": \"a\"}\n{\"id\": ", &["line 2", "not a JSON object"]);
    assert_refused(r#"{"id": "a"} {"id": "b"}"#, &["line 1", "on each line"]);
    assert_refused(r#"{"id": "a", "id": "b"}"#, &["`id`", "twice"]);
    assert_refused(r#"{"id": "a", "x": 1, "metadata": {"x": 2}}"#, &["`x`", "twice"]);
    assert_refused(r#"{"id": "a", "labels": [1]}"#, &["`[1]`", "array of strings"]);
    assert_refused(r#"{"name": "a"}"#, &["line 1", "no id"]);
}
