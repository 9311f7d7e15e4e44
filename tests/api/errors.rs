use serde_json::json;

use crate::support::pictures::{flat, png};
use crate::support::server::Server;

#[test]
fn mistakes_get_a_problem_that_says_what_to_change() {
    let server = Server::with_classes(1, 2);
    for (mut options, status, words) in [
        (json!({"limt": 3}), 400, "limt"),
        (json!({"limit": "many"}), 400, "limit"),
        (json!({"limit": 0}), 422, "1 to 1000"),
        (json!({"limit": 1001}), 422, "1 to 1000"),
        (json!({"label": "x"}), 400, "exactly one"),
        (json!({"image": "http://localhost/a.jpg"}), 400, "bytes"),
        (json!({"descriptor": "clasic"}), 400, "classic"),
        (json!({"descriptor": {"mth": -1}}), 422, "weights"),
        (json!({"descriptor": {"mth": 1e39}}), 422, "weights"),
        (json!({"descriptor": "neural"}), 422, "--model"),
        (json!({"algorithm": "fast"}), 400, "efvqcs"),
        (json!({"max_distance": 1e39}), 422, "finite"),
        (json!({"filter": {"label": ["a"]}}), 400, "labels"),
        (json!({"filter": {"rejected": "a"}}), 400, "rejected"),
        (json!({"filter": {"metadata": {"price": {"gteq": 1}}}}), 400, "gteq"),
        (json!({"filter": {"metadata": {"size": ["S"]}}}), 400, "\"in\""),
    ] {
        options["id"] = json!("c0/0.png");
        server.post("/query", options).refused(status, words);
    }
    server.post("/query", json!({})).refused(400, "exactly one");
    server.post("/query", json!({"id": "nobody"})).refused(404, "nobody");
    server.post("/query", json!({"text": "a bus"})).refused(422, "--model siglip");
    server.call("POST", "/query", &[], b"{\"id\": ").refused(400, "JSON");
    server.multipart("/query", &[("file", &png(0, 0))]).refused(400, "part named");
    server.get("/query/0123456789abcdef0123456789abcdef").refused(410, "expired");
    server.get("/images?limt=3").refused(400, "limt");
    server.get("/images/%ff").refused(400, "UTF-8");
    server.get("/nothing").refused(404, "/docs");
    server.get("/upload").refused(405, "GET");
    server.put(&"x".repeat(1025), &png(0, 0)).refused(422, "1024");
    server.put("line\nbreak", &png(0, 0)).refused(422, "control");
    server.post("/annotate", json!({"ids": ["c0/0.png"], "add": [" "]})).refused(422, "empty");
}

#[test]
fn what_is_not_a_whole_picture_is_refused_and_not_stored() {
    let server = Server::start(&["--max-megapixels", "1", "--max-megabytes", "1"]);
    let padded = [png(0, 0), vec![0; 1 << 20]].concat();
    for (bytes, status, words) in [
        (&b""[..], 415, "empty"),
        (b"just some words", 415, "text"),
        (b"%PDF-1.7 ...", 415, "PDF"),
        (&png(0, 0)[..400], 422, "damaged"),
        (&flat(1001, 1000, [0; 3]), 413, "pixels"),
        (&padded, 413, "limit"),
    ] {
        server.multipart("/upload", &[("image", bytes)]).refused(status, words);
        server.call("POST", "/query", &[], bytes).refused(status, words);
    }
    assert_eq!(server.get("/stats").ok()["images"], 0);
}

#[test]
fn json_may_start_with_a_byte_order_mark_and_pictures_may_be_large() {
    let server = Server::start(&[]);
    server.put("a", &[png(0, 0), vec![0; 30 << 20]].concat()).ok();
    assert_eq!(server.call("POST", "/query", &[], "\u{feff} {\"id\": \"a\"}\r\n".as_bytes()).ok()["page"], 1);
}
