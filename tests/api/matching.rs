//! `POST /match`, and groups of edited copies.

use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::families::*;
use crate::support::pictures::flat;
use crate::support::server::{Server, ids};

/// With the photos `0` to `7`. It has a table whichever index the other tests use.
fn with_photos(options: &[&str]) -> Server {
    let mut server = Server::stopped();
    server.variables.clear();
    server.run(options);
    for seed in 0..8 {
        server.put(&seed.to_string(), &jpeg(&photo(seed), 90)).ok();
    }
    server
}

fn matches(server: &Server, options: &str, image: &RgbImage) -> Vec<Value> {
    let answer = server.call("POST", &format!("/match?{options}"), &[], &jpeg(image, 75)).ok();
    server.joined(answer, "matches")
}

fn found(server: &Server, image: &RgbImage) -> Vec<String> {
    ids(&matches(server, "", image)).into_iter().sorted().collect()
}

fn groups(server: &Server) -> Value {
    server.joined(server.get("/duplicates?edited=true&limit=1").ok(), "groups").into()
}

#[track_caller]
fn assert_corners(found: &Value, expected: [[f64; 2]; 4]) {
    let corners: [[f64; 2]; 4] = serde_json::from_value(found.clone()).unwrap();
    let mut gaps = corners.as_flattened().iter().zip(expected.as_flattened()).map(|(one, other)| (one - other).abs());
    assert!(gaps.all(|gap| gap < 0.02), "{corners:?} is not {expected:?}");
}

fn rectangle(left: f64, top: f64, right: f64, bottom: f64) -> [[f64; 2]; 4] {
    [[left, top], [right, top], [right, bottom], [left, bottom]]
}

fn captioned(mut image: RgbImage) -> RgbImage {
    write(&mut image, [10, 8], 6, "for sale now", WHITE);
    image
}

fn framed(image: &RgbImage) -> RgbImage {
    let mut frame = RgbImage::from_pixel(440, 420, Rgb(NAVY));
    write(&mut frame, [20, 20], 5, "example market", WHITE);
    write(&mut frame, [20, 360], 3, &words(1, 4), WHITE);
    imageops::replace(&mut frame, image, 28, 80);
    frame
}

fn collage(seeds: [u64; 4]) -> RgbImage {
    let mut image = RgbImage::new(768, 512);
    for (place, seed) in (0..).zip(seeds) {
        imageops::replace(&mut image, &photo(seed), place % 2 * 384, place / 2 * 256);
    }
    image
}

#[test]
fn an_edited_copy_is_found_and_an_unrelated_picture_is_not() {
    let server = with_photos(&[]);
    let original = photo(3);
    let edits = [
        cut(&original, [150, 100, 192, 128]),
        imageops::flip_horizontal(&original),
        imageops::rotate90(&original),
        imageops::resize(&original, 290, 256, FilterType::Triangle),
        captioned(original.clone()),
        framed(&original),
        brighter(&original, 0.6),
        imageops::huerotate(&original, 120),
    ];
    for (number, edit) in edits.iter().enumerate() {
        let kinds =
            matches(&server, "", edit).iter().map(|one| json!([one["id"], one["kind"], one["mirrored"]])).collect_vec();
        assert_eq!(kinds, [json!(["3", "edited", number == 1])], "edit {number}");
    }
    let smaller = &matches(&server, "", &scaled(&original, 0.5, FilterType::Lanczos3))[0];
    assert_eq!([&smaller["id"], &smaller["kind"], &smaller["score"]], [&json!("3"), &json!("duplicate"), &json!(1.0)]);
    assert_eq!(found(&server, &photo(100)), [""; 0]);
}

#[test]
fn the_corners_go_round_the_shared_part_in_corresponding_order() {
    let server = with_photos(&[]);
    let part = &matches(&server, "", &imageops::flip_horizontal(&cut(&photo(3), [96, 64, 192, 192])))[0];
    assert_corners(&part["image_corners"], rectangle(0.25, 0.25, 0.75, 1.0));
    assert_corners(&part["query_corners"], rectangle(1.0, 0.0, 0.0, 1.0));

    let all = matches(&server, "", &collage([1, 100, 6, 4]));
    assert_eq!(ids(&all).into_iter().sorted().collect_vec(), ["1", "4", "6"]);
    let last = all.iter().find(|one| one["id"] == "4").unwrap();
    assert_corners(&last["image_corners"], rectangle(0.0, 0.0, 1.0, 1.0));
    assert_corners(&last["query_corners"], rectangle(0.5, 0.5, 1.0, 1.0));

    let lower_left = matches(&server, "crop=[0,0.5,0.5,0.5]", &collage([1, 100, 6, 4]));
    assert_eq!(ids(&lower_left), ["6"]);
    assert_corners(&lower_left[0]["query_corners"], rectangle(0.0, 0.5, 0.5, 1.0));
}

#[test]
fn a_shared_frame_caption_badge_or_template_is_no_match() {
    let server = with_photos(&[]);
    server.put("framed", &lossless(&framed(&photo(20)))).ok();
    server.put("captioned", &lossless(&captioned(photo(21)))).ok();
    server.put("invoice", &lossless(&invoice(1))).ok();
    let with_badge = |seed| {
        let mut image = photo(seed);
        imageops::replace(&mut image, &cut(&photo(60), [0, 0, 160, 160]), 10, 10);
        image
    };
    server.put("with badge", &lossless(&with_badge(24))).ok();
    server.put("sky", &lossless(&sky(1))).ok();
    for (number, stranger) in
        [framed(&photo(22)), captioned(photo(23)), invoice(742), sky(2), with_badge(25)].iter().enumerate()
    {
        assert_eq!(found(&server, stranger), [""; 0], "picture {number}");
    }
    assert_eq!(found(&server, &photo(20)), ["framed"]);
    assert_eq!(found(&server, &imageops::rotate270(&invoice(1))), ["invoice"]);
}

#[test]
fn a_picture_without_detail_is_judged_as_a_whole() {
    let server = with_photos(&[]);
    server.put("red", &flat(300, 200, [200, 30, 30])).ok();
    server.put("line", &flat(3000, 1, [200, 30, 30])).ok();
    assert_eq!(found(&server, &RgbImage::from_pixel(150, 100, Rgb([200, 30, 30]))), ["red"]);
    assert_eq!(found(&server, &RgbImage::from_pixel(150, 100, Rgb([30, 30, 200]))), [""; 0]);
    assert_eq!(found(&server, &RgbImage::new(1, 1)), [""; 0]);
}

#[test]
fn the_subject_can_be_an_id_and_a_filter_and_a_limit_apply() {
    let server = with_photos(&[]);
    server.put("part", &lossless(&cut(&photo(3), [0, 0, 300, 200]))).ok();
    server.put("copy", &jpeg(&photo(3), 60)).ok();
    server.annotate(json!({"ids": ["part"], "add": ["x"]}));
    let by_id = |request: Value| ids(&server.joined(server.post("/match", request).ok(), "matches"));
    assert_eq!(by_id(json!({"id": "3"})), ["copy", "part"]);
    assert_eq!(by_id(json!({"id": "3", "limit": 1})), ["copy"]);
    assert_eq!(by_id(json!({"id": "3", "filter": {"labels": ["x"]}})), ["part"]);
    let form = server.multipart("/match", &[("image", &lossless(&photo(5))), ("limit", b"3")]).ok();
    assert_eq!(ids(&server.joined(form, "matches")), ["5"]);
    server.post("/match", json!({"id": "gone"})).refused(404, "gone");
    server.post("/match", json!({})).refused(400, "exactly one");
    server.call("POST", "/match", &[], b"no picture").refused(415, "");
}

#[test]
fn matches_follow_every_write_at_once() {
    let mut server = with_photos(&[]);
    let part = |seed| cut(&photo(seed), [40, 30, 280, 200]);
    assert_eq!(found(&server, &part(2)), ["2"]);
    let replaced = server.call("PUT", "/images/2?trash=true", &[], &lossless(&photo(30))).change();
    let trashed = server.call("DELETE", "/images/4?trash=true", &[], &[]).change();
    server.put("new", &lossless(&photo(31))).ok();
    server.delete("5").ok();
    assert_eq!([2, 30, 4, 31, 5].map(|seed| found(&server, &part(seed)).concat()), ["", "2", "", "new", ""]);
    server.undo(&replaced).ok();
    server.undo(&trashed).ok();
    for _ in 0..2 {
        assert_eq!([2, 30, 4, 31, 5].map(|seed| found(&server, &part(seed)).concat()), ["2", "", "4", "new", ""]);
        server.run(&[]);
    }
}

#[test]
fn edited_copies_are_grouped_when_asked_for_and_from_then_on() {
    let mut server = with_photos(&[]);
    server.put("3 mirrored", &lossless(&imageops::flip_horizontal(&cut(&photo(3), [0, 0, 300, 200])))).ok();
    server.put("5 again", &jpeg(&photo(5), 60)).ok();
    assert_eq!(groups(&server), json!([["3", "3 mirrored"], ["5", "5 again"]]));
    assert_eq!(server.get("/duplicates").ok()["groups"], json!([["5", "5 again"]]));
    server.post("/duplicates/merge", json!({"keep": "3", "ids": ["3 mirrored"]})).refused(409, "differ");

    server.run(&[]);
    server.put("5 framed", &lossless(&framed(&photo(5)))).ok();
    server.put("3", &lossless(&photo(40))).ok();
    assert_eq!(groups(&server), json!([["5 framed", "5", "5 again"]]));
    server.post("/duplicates/dismiss", json!({"ids": ["5", "5 framed"]})).ok();
    assert_eq!(groups(&server), json!([["5", "5 again"]]));
}

#[test]
fn with_matching_off_only_duplicates_are_found_and_a_later_start_fills_in_the_rest() {
    let mut server = with_photos(&["--matching", "off"]);
    server.put("copy", &jpeg(&photo(3), 60)).ok();
    server.post("/match", json!({"id": "3"})).refused(422, "--matching off");
    server.get("/duplicates?edited=true").refused(422, "--matching off");
    assert_eq!(server.get("/duplicates").ok()["groups"], json!([["3", "copy"]]));
    server.run(&[]);
    server.settle();
    assert_eq!(found(&server, &framed(&photo(6))), ["6"]);

    server.run(&["--matching", "off"]);
    server.put("6", &lossless(&photo(50))).ok();
    server.run(&[]);
    server.settle();
    assert_eq!([6, 50].map(|seed| found(&server, &framed(&photo(seed))).concat()), ["", "6"]);
}
