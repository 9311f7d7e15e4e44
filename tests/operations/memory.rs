//! Legal requests that could each take gigabytes, on a server that has half of one.

#![cfg(target_os = "linux")]

use std::io::{Read, Write};

use serde_json::{Map, Value, json};

use crate::support::pictures::{flat, png};
use crate::support::server::{Server, wait_until};
use crate::tools::{Wire, assert_says, peak_bytes};

const MEMORY: u64 = 512 << 20;

fn frugal(images: usize, metadata: &Value) -> Server {
    let server = Server::start(&["--memory", "512MB"]);
    let picture = png(0, 0);
    for numbers in Vec::from_iter(0..images).chunks(100) {
        let entries = numbers.iter().map(|number| json!({"id": number.to_string(), "metadata": metadata}));
        let entries = Value::from_iter(entries).to_string();
        let parts =
            std::iter::repeat_n(("image", &picture[..]), numbers.len()).chain([("entries", entries.as_bytes())]);
        server.multipart("/import", &Vec::from_iter(parts)).ok();
    }
    server
}

fn lent_bytes(server: &Server) -> u64 {
    let metrics = server.get("/metrics").text();
    metrics.lines().find_map(|line| line.strip_prefix("lookalike_lent_bytes ")).unwrap().parse().unwrap()
}

#[track_caller]
fn assert_within_memory(server: &Server) {
    assert!(peak_bytes(server) < MEMORY, "it took {} MB", peak_bytes(server) >> 20);
    wait_until("all loans are repaid", || (lent_bytes(server) == 0).then_some(()));
}

#[test]
fn large_filters_are_answered_and_evict_no_other_search() {
    let server = &frugal(20, &json!({"0": 1}));
    let earlier = server.query(json!({"id": "0", "limit": 2}));
    let keys: Map<_, _> = (0..40).map(|key| (key.to_string(), json!({"in": Vec::from_iter(0..10_000)}))).collect();
    let query = &json!({"id": "0", "filter": {"metadata": keys}});
    std::thread::scope(|scope| {
        for _ in 0..14 {
            scope.spawn(|| server.query(query.clone()));
        }
    });
    server.get(earlier["next"].as_str().unwrap()).ok();
    assert_within_memory(server);
}

#[test]
fn json_that_swells_when_it_is_parsed_is_refused_before() {
    let server = frugal(1, &json!({}));
    let list = format!("[{}0]", r#"{"":0},"#.repeat(2_000_000));
    for (method, path, body) in [
        ("POST", "/query", format!(r#"{{"nonsense": {list}}}"#)),
        ("POST", "/query", format!(r#"{{"id": "0", "descriptor": {list}}}"#)),
        ("PATCH", "/images/0", format!(r#"{{"metadata": {{"a": {list}}}}}"#)),
    ] {
        server.call(method, path, &[], body.as_bytes()).refused(413, "--memory");
    }
    server.multipart("/query", &[("id", b"0"), ("descriptor", list.as_bytes())]).refused(413, "--memory");
    assert_within_memory(&server);
}

#[test]
fn a_write_that_swells_is_refused_whole() {
    let server = frugal(1000, &json!({}));
    let ids = Vec::from_iter((0..1000).map(|number| number.to_string()));
    server.post("/annotate", json!({"ids": ids, "add": ids})).refused(413, "--memory");
    assert_eq!(server.record("0")["labels"], json!([]));
    server.annotate(json!({"ids": ids, "add": ids[..100]}));
    assert_within_memory(&server);
}

#[test]
fn a_png_of_a_gigabyte_is_read_by_rows() {
    const SIDE: u32 = 12_000;
    let mut file = Vec::new();
    let mut encoder = ::png::Encoder::new(&mut file, SIDE, SIDE);
    encoder.set_color(::png::ColorType::Rgba);
    encoder.set_depth(::png::BitDepth::Sixteen);
    encoder.set_compression(::png::Compression::Fastest);
    let mut writer = encoder.write_header().unwrap();
    let mut rows = writer.stream_writer().unwrap();
    let row = [200, 0, 90, 0, 10, 0, 255, 255].repeat(SIDE as usize);
    (0..SIDE).for_each(|_| rows.write_all(&row).unwrap());
    rows.finish().unwrap();
    writer.finish().unwrap();
    let server = frugal(0, &json!({}));
    server.put("huge", &file).ok();
    assert_eq!(server.get("/images/huge/thumbnail").status, 200);
    server.get("/images/huge/thumbnail?size=4096").refused(413, "--memory");
    assert_within_memory(&server);
}

#[test]
fn unread_answers_hold_next_to_nothing() {
    let server = frugal(500, &json!({"text": "x".repeat(60_000)}));
    let paths = ["/images?limit=1000", "/images/0/similar?limit=1000"].into_iter().cycle().take(30);
    let mut unread = Vec::from_iter(paths.map(|path| Wire::request(&server, &format!("GET {path}"), 0)));
    for wire in &mut unread {
        let mut start = [0; 12];
        wire.0.read_exact(&mut start).unwrap();
        assert_eq!(&start, b"HTTP/1.1 200");
    }
    assert_eq!(server.get("/images?limit=1000").ok()["images"].as_array().unwrap().len(), 500);
    drop(unread);
    assert_within_memory(&server);
}

#[test]
fn slow_bodies_of_unknown_length_keep_nobody_out() {
    let server = frugal(0, &json!({}));
    let head = "POST /query HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n";
    let mut slow = Vec::from_iter((0..6).map(|_| Wire::open(&server, head)));
    for wire in &mut slow {
        wire.send(&[b"180000\r\n", &[0; 0x18_0000][..]].concat());
    }
    wait_until("they are counted", || (lent_bytes(&server) == 6 * 0x18_0000).then_some(()));
    let mut large = png(1, 1);
    large.resize(40 << 20, 0);
    server.put("large", &large).ok();
    assert_eq!(server.get("/images/large/file").body.len(), large.len());
    drop(slow);
    assert_within_memory(&server);
}

#[test]
fn large_uploads_side_by_side_all_get_through() {
    let server = &frugal(0, &json!({}));
    let mut picture = flat(8688, 5792, [1, 2, 3]);
    picture.resize(30 << 20, 0);
    let picture = &picture;
    std::thread::scope(|scope| {
        for number in 0..12 {
            scope.spawn(move || server.put(&number.to_string(), picture).ok());
            scope.spawn(move || server.multipart("/upload", &[("image", picture)]).ok());
        }
    });
    assert_within_memory(server);
}

#[test]
fn a_size_needs_its_unit_and_by_default_comes_from_the_machine() {
    assert_says(&Server::on_sled().try_run(&["--memory", "512"]).unwrap_err(), "512MB");
    assert!(Server::start(&[]).get("/stats").ok()["limits"]["memory"].as_u64().unwrap() >= MEMORY);
}
