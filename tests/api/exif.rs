//! What files say about their photos, in records, filters and sort orders.

use std::fs;

use serde_json::{Value, json};

use crate::filters::parameter;
use crate::support::pictures::{drawn, png};
use crate::support::server::{Server, hit_ids, ids};
use crate::support::tagged::{Block, jpeg_with_blocks, shot, subjects, xmp};

fn photo(seed: u64, taken: &'static str, stars: u8) -> Vec<u8> {
    let packet = xmp(&format!(r#"xmp:Rating="{stars}""#), &subjects(&["sea", &format!("no {seed}")]));
    jpeg_with_blocks(drawn(0, seed).rgb(), vec![Block::Exif(shot(taken)), Block::Xmp(&packet)])
}

fn album(server: &Server) {
    server.put("a", &photo(0, "2024:01:01 00:00:00", 5)).ok();
    server.put("b", &photo(1, "2023:12:31 23:59:59", 3)).ok();
    server.put("c", &photo(2, "2023:01:01 00:00:00", 2)).ok();
    server.put("plain", &png(0, 3)).ok();
}

fn listed(server: &Server, parameters: &str) -> Vec<String> {
    ids(&server.joined(server.get(&format!("/images?limit=1&{parameters}")).ok(), "images"))
}

#[test]
fn facts_filter_sort_and_narrow_a_search_and_stay_apart_from_metadata() {
    let mut server = Server::start(&[]);
    album(&server);
    server.patch("b", json!({"metadata": {"rating": 1, "taken": "1990"}})).ok();
    for _before_and_after_a_restart in 0..2 {
        let record = server.record("b");
        let exif = json!({"taken": "2023-12-31T23:59:59", "camera": "NIKON D750", "lens": "50.0 mm f/1.8", "rating": 3,
            "keywords": ["sea", "no 1"]});
        assert_eq!((&record["exif"], &record["metadata"]), (&exif, &json!({"rating": 1, "taken": "1990"})));
        assert!(!record.to_string().contains("secret"));
        for (condition, expected) in [
            (json!({"taken": {"gte": "2024"}}), &["a"][..]),
            (json!({"taken": {"gte": "2023", "lte": "2023-12-31"}}), &["b", "c"]),
            (json!({"taken": {"gt": "2023"}}), &["a"]),
            (json!({"taken": {"prefix": "2023"}, "rating": {"gte": 3}}), &["b"]),
            (json!({"keywords": "no 2"}), &["c"]),
            (json!({"camera": {"exists": false}}), &["plain"]),
        ] {
            let filter = json!({"exif": condition});
            assert_eq!(listed(&server, &parameter(&filter)), expected, "{filter}");
            let mut hits = hit_ids(&server.post("/query", json!({"id": "c", "filter": filter})).ok());
            hits.sort();
            assert_eq!(hits, Vec::from_iter(expected.iter().filter(|&&id| id != "c").copied()), "{filter}");
        }
        assert_eq!(listed(&server, "sort=exif.taken"), ["c", "b", "a", "plain"]);
        assert_eq!(listed(&server, "sort=exif.rating&order=desc"), ["a", "b", "c", "plain"]);
        server.run(&[]);
    }
    server.put("a", &png(0, 0)).ok();
    assert_eq!(listed(&server, "sort=exif.taken&order=desc"), ["b", "c", "plain", "a"]);
    for (condition, words) in [(json!({"date": "2023"}), "only taken"), (json!({"taken": {"gte": 2023}}), "as text")] {
        server.post("/query", json!({"id": "a", "filter": {"exif": condition}})).refused(400, words);
    }
}

#[test]
fn a_read_key_learns_nothing_of_them() {
    let mut server = Server::start(&["--api-key", "owner"]);
    server.key = Some("owner".into());
    album(&server);
    let [reader, writer] =
        ["read", "write"].map(|access| server.add_key("default", access)["key"].as_str().map(Into::into));
    server.key = writer;
    assert_eq!(server.record("a")["exif"]["rating"], 5);
    server.key = reader;
    assert_eq!(server.record("a").get("exif"), None);
    assert!(!server.get("/images").text().contains("NIKON"));
    server.get("/images?sort=exif.taken").refused(403, "exif");
    let filter = json!({"not": {"any": [{"labels": ["x"]}, {"exif": {"rating": 5}}]}});
    for path in ["/images", "/labels", "/duplicates", "/images/a/similar", "/labels/x/suggestions"] {
        server.get(&format!("{path}?{}", parameter(&filter))).refused(403, "exif");
    }
    let query = json!({"id": "a", "filter": filter});
    for path in ["/query", "/feedback", "/match"] {
        server.post(path, query.clone()).refused(403, "exif");
    }
    assert_eq!(server.post("/query/batch", json!({"queries": [query]})).ok()["results"][0]["status"], 403);
}

#[test]
fn a_sidecar_has_the_last_word_for_as_long_as_it_is_there() {
    let server = Server::start(&[]);
    let folder = server.pictures();
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("a.jpg"), photo(0, "2024:01:01 00:00:00", 1)).unwrap();
    let stars_and_camera = || -> Value {
        assert!(server.import(&folder, &[]).status.success());
        let exif = &server.record("a.jpg")["exif"];
        json!([exif["rating"], exif["camera"]])
    };
    for (sidecar, stars) in [("a.XMP", 4), ("a.jpg.xmp", 0)] {
        fs::write(folder.join(sidecar), xmp(&format!(r#"xmp:Rating="{stars}""#), "")).unwrap();
        assert_eq!(stars_and_camera(), json!([stars, "NIKON D750"]));
    }
    ["a.XMP", "a.jpg.xmp"].iter().for_each(|sidecar| fs::remove_file(folder.join(sidecar)).unwrap());
    assert_eq!(stars_and_camera(), json!([1, "NIKON D750"]));
}
