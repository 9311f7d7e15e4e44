//! Floors for the figures of docs/copies.md, on real pictures.

use std::path::PathBuf;

use image::RgbImage;
use image::imageops::{self, FilterType};
use itertools::Itertools;
use serde_json::json;

use crate::support::families::{brighter, cut, jpeg, lossless, scaled};
use crate::support::server::{Server, ids};
use crate::support::shared;

fn serve(folder: PathBuf) -> Server {
    let mut server = Server::on_sled();
    server.run(&[folder.to_str().unwrap()]);
    server.settle();
    server
}

fn groups(server: &Server, options: &str) -> Vec<Vec<String>> {
    let groups = server.joined(server.get(&format!("/duplicates?limit=1000&{options}")).ok(), "groups");
    serde_json::from_value(groups.into()).unwrap()
}

fn every_fifth_photo(server: &Server) -> Vec<(String, RgbImage)> {
    let all = ids(&server.joined(server.get("/images?limit=1000").ok(), "images"));
    let with_pixels = |id: String| (id.clone(), image::open(shared("corel1k").join(id)).unwrap().into_rgb8());
    all.into_iter().step_by(5).map(with_pixels).collect()
}

#[test]
#[ignore = "needs ../shared/cases"]
fn no_known_lookalike_is_a_duplicate() {
    let server = serve(shared("../cases/not-duplicates"));
    assert_eq!(groups(&server, ""), [[""; 0]; 0]);
    let all = ids(&server.joined(server.get("/images").ok(), "images"));
    assert_eq!(all.len(), 18);
    for id in all {
        let hits = server.joined(server.query(json!({"id": id})), "hits");
        assert!(hits.iter().all(|hit| hit["duplicate"] == false), "{id}");
    }
}

#[test]
#[ignore = "needs ../shared/data/corel1k"]
fn copies_of_photographs_are_found_and_no_others() {
    let ways: [fn(&RgbImage) -> Vec<u8>; 4] = [
        |image| lossless(&scaled(image, 0.5, FilterType::Lanczos3)),
        |image| lossless(&scaled(image, 0.5, FilterType::Nearest)),
        |image| jpeg(image, 40),
        |image| lossless(&brighter(image, 1.05)),
    ];
    let server = serve(shared("corel1k"));
    let photos = every_fifth_photo(&server);
    for ((id, image), (way, copy)) in photos.iter().cartesian_product(ways.iter().enumerate()) {
        server.put(&format!("{id} {way}"), &copy(image)).ok();
    }
    let groups = groups(&server, "");
    let mixed = groups.iter().filter(|group| !group.iter().map(|id| id.split(' ').next()).all_equal()).collect_vec();
    let is_with_original = |id: &str, way| {
        groups.iter().any(|group| group.contains(&id.to_owned()) && group.contains(&format!("{id} {way}")))
    };
    let found =
        (0..ways.len()).map(|way| photos.iter().filter(|(id, _)| is_with_original(id, way)).count()).collect_vec();
    println!("of 200 copies each, {found:?} are found; mixed groups: {mixed:?}");
    assert!(found.iter().all(|&count| count >= 198) && mixed.is_empty());
}

#[test]
#[ignore = "needs ../shared/data/corel1k"]
fn mirrored_quarters_of_photographs_are_matched() {
    let server = serve(shared("corel1k"));
    let is_found = |(id, image): &&(String, RgbImage)| {
        let quarter = cut(image, [image.width() / 5, image.height() / 3, image.width() / 2, image.height() / 2]);
        let answer = server.call("POST", "/match", &[], &jpeg(&imageops::flip_horizontal(&quarter), 60)).ok();
        ids(&server.joined(answer, "matches")).contains(id)
    };
    let found = every_fifth_photo(&server).iter().filter(is_found).count();
    println!("{found} of 200 are found");
    assert!(found >= 185);
}

#[test]
#[ignore = "needs ../shared/data/ultrasound"]
fn the_repeated_scans_of_the_ultrasound_set_are_found() {
    let server = serve(shared("ultrasound"));
    let answer = server.post("/match", json!({"id": "benign/benign_42.jpg"})).ok();
    assert!(ids(&server.joined(answer, "matches")).contains(&"malignant/malignant_51.jpg".to_owned()));
    let groups = groups(&server, "edited=true");
    let repeats: usize = groups.iter().map(|group| group.len() - 1).sum();
    let largest = groups.iter().map(Vec::len).max().unwrap();
    println!("{repeats} repeats in {} groups, of which the largest has {largest}", groups.len());
    assert!(repeats >= 150 && largest <= 12);
}
