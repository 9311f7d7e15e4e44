use image::{GenericImage, RgbImage};
use itertools::Itertools;
use lookalike::picture::Picture;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::pictures::drawn;
use crate::support::server::{Server, hit_ids, ids};

#[test]
fn a_patch_merges_and_the_next_query_sees_it() {
    let server = Server::with_classes(2, 5);
    let matching = |filter: Value| hit_ids(&server.query(json!({"id": "c0/0.png", "filter": {"metadata": filter}})));
    server.patch("c1/1.png", json!({"metadata": {"price": 5, "size": ["S", "M"], "old": 1, "box": {"w": 1}}})).ok();
    assert_eq!(matching(json!({"price": {"gte": 5, "lt": 20}, "size": {"in": ["M", "L"]}})), ["c1/1.png"]);
    let record = server.patch("c1/1.png", json!({"metadata": {"price": 20.0, "old": null, "box": {"h": 2}}})).ok();
    assert_eq!(record["metadata"], json!({"price": 20.0, "size": ["S", "M"], "box": {"w": 1, "h": 2}}));
    assert!(matching(json!({"price": {"gte": 5, "lt": 20}})).is_empty());
    assert_eq!(matching(json!({"price": 20})), ["c1/1.png"]);
    assert!(matching(json!({"price": "20"})).is_empty());
    server.patch("c1/1.png", json!({"metadata": {"long": "x".repeat(60_000)}})).ok();
    server.patch("c1/1.png", json!({"metadata": {"more": "x".repeat(6_000)}})).refused(413, "limit is 65536");
    assert_eq!(server.patch("c1/1.png", json!({"metadata": null})).ok()["metadata"], json!({}));
}

#[test]
fn filters_apply_to_listing_and_feedback() {
    let server = Server::with_classes(2, 10);
    let chosen = (0..5).map(|n| format!("c1/{n}.png")).collect_vec();
    server.post("/annotate", json!({"ids": chosen, "add": ["Sale"]})).ok();
    server.post("/annotate", json!({"ids": ["c1/4.png"], "add": ["gone"]})).ok();
    let filter = json!({"labels": ["sale"], "not_labels": ["GONE"]});
    let listed = server
        .get(&format!("/images?limit=3&filter={}", utf8_percent_encode(&filter.to_string(), NON_ALPHANUMERIC)))
        .ok();
    assert_eq!(listed["total"], 4);
    assert_eq!(ids(&server.joined(listed, "images")), chosen[..4]);
    let first = server.query(json!({"id": "c0/0.png", "filter": filter}));
    let refined = server
        .post(
            "/feedback",
            json!({"search_id": first["search_id"], "relevant": ["c0/1.png"], "irrelevant": ["c1/3.png"]}),
        )
        .ok();
    assert_eq!(hit_ids(&refined).into_iter().sorted().collect_vec(), chosen[..3]);
}

#[test]
fn group_by_gives_the_best_of_each_product_across_pages() {
    let server = Server::with_classes(4, 12);
    let product = |id: &str| {
        id[3..]
            .trim_end_matches(".png")
            .parse::<u32>()
            .ok()
            .filter(|&n| n < 9)
            .map(|n| format!("{}-{}", &id[..2], n / 3))
    };
    let all = hit_ids(&server.query(json!({"id": "c0/0.png", "limit": 100})));
    for id in all.iter().map(String::as_str).chain(["c0/0.png"]) {
        server.patch(id, json!({"metadata": {"product": product(id)}})).ok();
    }
    let best = all
        .iter()
        .filter(|id| product(id) != product("c0/0.png"))
        .unique_by(|id| product(id).unwrap_or(id.to_string()));
    let grouped = server.joined(server.query(json!({"id": "c0/0.png", "group_by": "product", "limit": 4})), "hits");
    assert_eq!(ids(&grouped), best.cloned().collect_vec());
}

#[test]
fn a_crop_finds_the_part_that_it_cuts() {
    let server = Server::with_classes(4, 6);
    let mut pair = RgbImage::new(192, 64);
    pair.copy_from(drawn(1, 2).rgb(), 0, 0).unwrap();
    pair.copy_from(drawn(3, 4).rgb(), 96, 0).unwrap();
    let pair = Picture::new(pair).to_png();
    assert_eq!(
        hit_ids(&server.multipart("/query", &[("image", &pair), ("crop", b"[0, 0, 0.5, 1]")]).ok())[0],
        "c1/2.png"
    );
    server.put("pair", &pair).ok();
    assert_eq!(hit_ids(&server.query(json!({"id": "pair", "crop": [0.5, 0, 0.5, 1]})))[0], "c3/4.png");
    server.post("/query", json!({"id": "pair", "crop": [10, 10, 50, 50]})).refused(422, "fractions");
}

#[test]
fn copies_are_grouped_and_marked_but_lookalikes_are_not() {
    let server = Server::with_classes(3, 8);
    assert_eq!(server.get("/duplicates").ok()["groups"], json!([]));
    server.put("large", &drawn(0, 1).resized(192, 128).to_jpeg()).ok();
    server.put("same", &drawn(2, 2).to_png()).ok();
    let groups = server.joined(server.get("/duplicates?limit=1").ok(), "groups");
    assert_eq!(groups, [json!(["c2/2.png", "same"]), json!(["large", "c0/1.png"])]);
    let page = server.query(json!({"id": "large"}));
    assert_eq!(ids(page["hits"].as_array().unwrap().iter().filter(|hit| hit["duplicate"] == true)), ["c0/1.png"]);
    server.delete("same").ok();
    assert_eq!(server.get("/duplicates").ok()["total"], 1);
}

#[test]
fn a_group_whose_best_image_is_deleted_between_pages_keeps_its_place() {
    let server = Server::with_classes(2, 12);
    for (class, number) in itertools::iproduct!(0..2, 0..12) {
        let facts = json!({"labels": [format!("c{class}")], "metadata": {"product": 100 * class + number / 3}});
        server.patch(&format!("c{class}/{number}.png"), facts).ok();
    }
    for mut query in [json!({"label": "c0"}), json!({"id": "c1/0.png", "use_labels": true}), json!({"id": "c1/0.png"})]
    {
        (query["group_by"], query["limit"]) = (json!("product"), json!(2));
        let (first, all) = (server.query(query.clone()), server.joined(server.query(query), "hits"));
        server.delete(all[2]["id"].as_str().unwrap()).ok();
        let after = server.joined(first, "hits");
        let products =
            |hits: &[Value]| hits.iter().map(|hit| hit["metadata"]["product"].as_u64()).sorted().collect_vec();
        assert_eq!(products(&after), products(&all));
        assert!(after.iter().map(|hit| hit["distance"].as_f64()).is_sorted());
        server.put(all[2]["id"].as_str().unwrap(), &drawn(0, 77).to_png()).ok();
        let facts = json!({"labels": all[2]["labels"], "metadata": all[2]["metadata"]});
        server.patch(all[2]["id"].as_str().unwrap(), facts).ok();
    }
}
