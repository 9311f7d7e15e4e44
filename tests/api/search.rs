use serde_json::{Value, json};

use crate::support::pictures::{drawn, png};
use crate::support::server::{Server, hit_ids};

#[test]
fn every_algorithm_gives_the_same_hits_and_the_default_scores_few_rows() {
    let server = Server::with_classes(12, 60);
    for descriptor in [
        json!("classic"),
        json!("regions"),
        json!("mth"),
        json!("layout"),
        json!("combined"),
        json!({"mth": 1, "layout": 0.5}),
    ] {
        let page =
            |algorithm| server.query(json!({"id": "c3/7.png", "descriptor": descriptor, "algorithm": algorithm}));
        let (fast, mean, full) = (page("efvqcs"), page("mean"), page("full"));
        assert_eq!(fast["hits"], full["hits"], "{descriptor}");
        assert_eq!(mean["hits"], full["hits"], "{descriptor}");
        assert_eq!(hit_ids(&fast).len(), 16);
        assert!(!hit_ids(&fast).contains(&"c3/7.png".to_owned()));
        if fast["exact"] == true {
            assert_eq!(full["stats"]["scored"], 720);
            assert!(fast["stats"]["scored"].as_u64() < Some(360), "{descriptor}: {}", fast["stats"]);
        }
    }
}

#[test]
fn options_are_the_same_in_json_forms_and_urls() {
    let server = Server::with_classes(3, 8);
    let expected =
        server.query(json!({"id": "c0/0.png", "limit": 5, "descriptor": {"classic": 1, "mth": 0.5}}))["hits"].clone();
    let options = "limit=5&descriptor=%7B%22classic%22:1,%22mth%22:0.5%7D";
    let form: &[(&str, &[u8])] =
        &[("id", b"c0/0.png"), ("limit", b"5"), ("descriptor", br#"{"classic": 1, "mth": 0.5}"#)];
    assert_eq!(server.get(&format!("/images/c0%2F0.png/similar?{options}")).ok()["hits"], expected);
    assert_eq!(server.call("POST", &format!("/query?id=c0/0.png&{options}"), &[], b"").ok()["hits"], expected);
    assert_eq!(server.multipart("/query", form).ok()["hits"], expected);
    let by_picture =
        server.call("POST", &format!("/query?{options}"), &[("content-type", "text/plain")], &png(0, 0)).ok();
    assert_eq!(by_picture["hits"].as_array().unwrap()[1..], expected.as_array().unwrap()[..4]);
}

#[test]
fn contributions_add_up_to_the_distance() {
    let server = Server::with_classes(3, 8);
    let page = server.query(json!({"id": "c0/0.png", "descriptor": "combined"}));
    for hit in page["hits"].as_array().unwrap() {
        let parts = hit["contributions"].as_object().unwrap();
        let sum: f64 = parts.values().filter_map(Value::as_f64).sum();
        assert!(parts.len() == 4 && (sum - hit["distance"].as_f64().unwrap()).abs() < 1e-5, "{hit}");
    }
}

#[test]
fn max_distance_ends_the_list() {
    let server = Server::with_classes(3, 12);
    let ranking = server.ranking("c0/0.png", "mth");
    let first = server.query(json!({"id": "c0/0.png", "descriptor": "mth", "limit": 4, "max_distance": ranking[9].1}));
    assert_eq!(server.joined(first, "hits").len(), 10);
}

#[test]
fn libraries_of_two_and_three_rank_sensibly() {
    for first in [0, 3, 6] {
        let server = Server::start(&[]);
        for last in first..first + 3 {
            server.put(&format!("c{last}"), &png(last, 0)).ok();
            for class in first..=last {
                // Drawings of a class share their colours but not their layout, which only a copy does.
                let (relative, copy) = (drawn(class, 1), drawn(class, 0).resized(60, 40));
                for (descriptor, picture) in [("classic", &relative), ("classic", &copy), ("combined", &copy)] {
                    let page =
                        server.call("POST", &format!("/query?descriptor={descriptor}"), &[], &picture.to_jpeg()).ok();
                    assert_eq!(hit_ids(&page)[0], format!("c{class}"), "{descriptor} among {first} to {last}");
                }
            }
        }
    }
}

#[test]
fn a_restart_ranks_as_before() {
    let mut server = Server::with_classes(4, 30);
    for seed in 0..5 {
        server.put(&format!("late{seed}"), &png(9, seed)).ok();
    }
    server.settle();
    let before = server.ranking("c0/0.png", "combined");
    server.run(&[]);
    server.settle();
    assert_eq!(server.ranking("c0/0.png", "combined"), before);
}

#[test]
fn a_refit_on_request_takes_in_a_single_change() {
    let server = Server::with_classes(4, 60);
    let typical = || server.get("/stats").ok()["descriptors"][0]["typical_distance"].clone();
    let before = typical();
    server.put("one more", &crate::support::pictures::png(9, 9)).ok();
    server.settle();
    assert_eq!(typical(), before);
    server.post("/refit", json!({})).ok();
    server.settle();
    assert_ne!(typical(), before);
}
