//! Filters through each back end. The table's own are held to a naive version in its unit tests.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::pictures::png;
use crate::support::server::{Server, hit_ids, ids};

pub fn parameter(filter: &Value) -> String {
    format!("filter={}", utf8_percent_encode(&filter.to_string(), NON_ALPHANUMERIC))
}

fn shop() -> Server {
    let server = Server::start(&[]);
    let images = [
        ("a/1", json!(["shoe"]), json!({"sku": "AB-1", "price": 5})),
        ("a/2", json!(["shoe", "sale"]), json!({"sku": ["AC", "ab"], "price": 30})),
        ("a%", json!([]), json!({"sku": {"old": 1}, "price": "ask"})),
        ("b", json!(["bag"]), json!({"sku": [], "price": 12.5})),
        ("c", json!([]), json!({})),
    ];
    for (seed, (id, labels, metadata)) in (0..).zip(images) {
        server.put(id, &png(1, seed)).ok();
        server.patch(id, json!({"labels": labels, "metadata": metadata})).ok();
    }
    server.settle();
    server
}

#[test]
fn listings_and_searches_agree_on_every_kind_of_condition() {
    let server = shop();
    for (filter, expected) in [
        (json!({"id": {"prefix": "a/"}}), "a/1 a/2"),
        (json!({"id": {"prefix": "a%"}}), "a%"),
        (json!({"id": {"prefix": "a\0"}}), ""),
        (json!({"id": {"in": ["c", "b", "gone", "\0"]}}), "b c"),
        (json!({"id": {"contains": "A/"}}), "a/1 a/2"),
        (json!({"id": {"contains": "%", "prefix": "a"}}), "a%"),
        (json!({"id": {"contains": "\0"}}), ""),
        (json!({"labelled": false}), "a% c"),
        (json!({"labelled": true, "not": {"labels": ["shoe", "sale"]}}), "a/1 b"),
        (json!({"metadata": {"sku": {"exists": true}}}), "a% a/1 a/2 b"),
        (json!({"metadata": {"sku": {"exists": false}}}), "c"),
        (json!({"metadata": {"sku": {"prefix": "A"}}}), "a/1 a/2"),
        (json!({"metadata": {"sku": {"prefix": "AB"}}}), "a/1"),
        (json!({"not": {"metadata": {"price": {"lt": 20}}}}), "a% a/2 c"),
        (json!({"any": [{"labels": ["bag"]}, {"metadata": {"price": {"gte": 30}}}]}), "a/2 b"),
        (json!({"any": [{"not": {"any": [{"labelled": true}, {"id": {"in": ["c"]}}]}}]}), "a%"),
        (json!({"any": []}), ""),
        (json!({"not": {}}), ""),
    ] {
        let listing = server.get(&format!("/images?limit=1&{}", parameter(&filter))).ok();
        assert_eq!(listing["total"], expected.split_terminator(' ').count(), "{filter}");
        assert_eq!(ids(&server.joined(listing, "images")).join(" "), expected, "{filter}");
        let mut hits = hit_ids(&server.call("POST", &format!("/query?{}", parameter(&filter)), &[], &png(2, 2)).ok());
        hits.sort();
        assert_eq!(hits.join(" "), expected, "{filter}");
    }
}

#[test]
fn a_wrong_condition_is_named() {
    let server = Server::with_classes(1, 1);
    for (filter, words) in [
        (json!({"id": "a"}), "prefix"),
        (json!({"id": {}}), "`in`, `prefix` or `contains`"),
        (
            json!({"any": [{"metadata": {"a": {"exists": 1}}}]}),
            "filter.any[0].metadata.a: `exists` takes true or false",
        ),
        (json!({"not": {"label": ["a"]}}), "unknown field `label`"),
        (json!({"any": vec![json!({"labelled": true}); 5001]}), "5000"),
    ] {
        server.post("/query", json!({"id": "c0/0.png", "filter": filter})).refused(400, words);
    }
}

#[test]
fn a_listing_is_sorted_by_a_key_across_pages() {
    let server = shop();
    for (parameters, expected) in [
        ("sort=price".to_owned(), "a/1 b a/2 a% c"),
        ("sort=price&order=desc".into(), "a% a/2 b a/1 c"),
        ("sort=sku".into(), "a/1 a/2 a% b c"),
        ("sort=unknown&order=desc".into(), "c b a/2 a/1 a%"),
        ("order=desc".into(), "c b a/2 a/1 a%"),
        (format!("sort=price&order=desc&{}", parameter(&json!({"labelled": true}))), "a/2 b a/1"),
    ] {
        for limit in [1, 2, 16] {
            let listing = server.get(&format!("/images?limit={limit}&{parameters}")).ok();
            assert_eq!(ids(&server.joined(listing, "images")).join(" "), expected, "{parameters}");
        }
    }
    let first = server.get("/images?limit=2&sort=price").ok();
    server.delete("b").ok();
    assert_eq!(ids(&server.joined(first, "images")).join(" "), "a/1 b a/2 a% c");
}

#[test]
fn labels_export_and_deletion_take_a_filter() {
    let server = shop();
    let cheap = parameter(&json!({"metadata": {"price": {"lt": 20}}}));
    let labels = server.get(&format!("/labels?{cheap}")).ok();
    assert_eq!(labels["labels"], json!([{"label": "bag", "count": 1}, {"label": "shoe", "count": 1}]));
    assert_eq!(server.get(&format!("/export?{cheap}")).text().lines().count(), 2);
    assert_eq!(server.get(&format!("/export?format=csv&{cheap}")).text().lines().count(), 3);

    let delete = |parameters: &str| server.call("DELETE", &format!("/images?{parameters}"), &[], &[]);
    let left = || ids(&server.joined(server.get("/images").ok(), "images")).join(" ");
    delete("").refused(400, "filter");
    for empty in [json!({}), json!({"labels": []}), json!({"id": {"prefix": ""}}), json!({"any": [{}]})] {
        delete(&parameter(&empty)).refused(422, "every image");
    }
    let change = delete(&format!("{cheap}&trash=true")).change();
    assert_eq!(left(), "a% a/2 c");
    server.undo(&change).ok();
    assert_eq!(delete(&cheap).ok(), json!({"deleted": 2}));
    assert_eq!(delete(&cheap).ok(), json!({"deleted": 0}));
    assert_eq!(left(), "a% a/2 c");
    assert_eq!(server.get("/trash").ok()["images"], json!([]));
}

#[test]
fn names_are_ordered_and_found_as_people_read_them() {
    let server = Server::start(&[]);
    let names = ["02.jpg", "2.jpg", "10.jpg", "a/9", "A/10", "b", "ÉTÉ 1", "ÉTÉ 100000000000000000000000"];
    for (seed, name) in (0..).zip(names) {
        server.put(name, &png(1, seed)).ok();
    }
    let listed = |options: &str| ids(&server.joined(server.get(&format!("/images?limit=3&{options}")).ok(), "images"));
    assert_eq!(listed("natural=true"), names);
    assert_eq!(listed("natural=true&sort=absent&offset=2"), names[2..]);
    assert_eq!(listed("natural=true&order=desc&offset=6"), ["2.jpg", "02.jpg"]);
    assert_eq!(listed("offset=1")[..2], ["10.jpg", "2.jpg"]);
    assert!(listed("offset=8").is_empty() && listed("natural=true&offset=4294967295").is_empty());
    assert_eq!(listed(&parameter(&json!({"id": {"contains": "été 10"}}))), names[7..]);
}
