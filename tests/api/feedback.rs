use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::pictures::png;
use crate::support::server::{Server, hit_ids, ids};

fn refine(server: &Server, page: &Value, mut feedback: Value) -> Value {
    feedback["search_id"] = page["search_id"].clone();
    server.post("/feedback", feedback).ok()
}

#[test]
fn both_methods_move_toward_the_relevant_and_page_through_everything_once() {
    let server = Server::with_classes(5, 20);
    let first = server.query(json!({"id": "c0/0.png"}));
    let (relevant, irrelevant) = ((0..6).map(|n| format!("c2/{n}.png")).collect_vec(), &hit_ids(&first)[..6]);
    for method in ["compose", "learn"] {
        let page = refine(
            &server,
            &first,
            json!({"relevant": relevant, "irrelevant": irrelevant, "method": method, "hide_judged": true}),
        );
        assert_eq!(page["method"], method);
        assert!(
            hit_ids(&page).iter().filter(|id| id.starts_with("c2/")).count() >= 12,
            "{method}: {:?}",
            hit_ids(&page)
        );
        let all = server.joined(page, "hits");
        assert!(all.iter().map(|hit| hit["distance"].as_f64().unwrap()).is_sorted());
        assert_eq!((all.len(), ids(&all).iter().unique().count()), (87, 87));
    }
    assert_eq!(server.get(&format!("/query/{}", first["search_id"].as_str().unwrap())).ok()["hits"], first["hits"]);
}

#[test]
fn learning_pages_on_past_the_candidates_that_it_reranks() {
    let server = Server::with_classes(32, 100);
    let feedback = json!({"id": "c0/0.png", "relevant": ["c0/1.png"], "irrelevant": ["c1/1.png"], "method": "learn", "limit": 700});
    let all = server.joined(server.post("/feedback", feedback).ok(), "hits");
    assert!(all.iter().map(|hit| hit["distance"].as_f64().unwrap()).is_sorted());
    assert_eq!((all.len(), ids(&all).iter().unique().count()), (3198, 3198));
}

#[test]
fn given_weights_compose_exactly_that_vector() {
    let server = Server::with_classes(3, 10);
    let page =
        server.post("/feedback", json!({"id": "c0/0.png", "weights": {"query": 0, "images": {"c1/1.png": 1}}})).ok();
    let as_query = server.call("POST", "/query", &[], &png(1, 1)).ok();
    assert_eq!(page["hits"][0]["distance"], 0.0);
    assert_eq!(hit_ids(&page)[..10], hit_ids(&as_query)[..10]);
    server
        .post("/feedback", json!({"id": "c0/0.png", "weights": {"query": 0.4, "images": {"c1/1.png": 0.4}}}))
        .refused(422, "sum to 1");
}

#[test]
fn judgements_accumulate_and_the_last_one_wins() {
    let server = Server::with_classes(2, 6);
    let first = server.query(json!({"id": "c0/0.png"}));
    let second = refine(&server, &first, json!({"irrelevant": ["c0/1.png", "c0/2.png"]}));
    let third = refine(&server, &second, json!({"relevant": ["c0/1.png"]}));
    let shows = |page: &Value, id: &str| hit_ids(page).contains(&id.to_owned());
    assert!(!shows(&second, "c0/1.png") && shows(&third, "c0/1.png") && !shows(&third, "c0/2.png"));
    let stateless =
        server.post("/feedback", json!({"id": "c0/0.png", "relevant": ["c0/1.png"], "irrelevant": ["c0/2.png"]})).ok();
    assert_eq!(stateless["hits"], third["hits"]);
}

#[test]
fn one_sided_judgements_and_deleted_images_are_fine() {
    let server = Server::with_classes(2, 6);
    let first = server.multipart("/query", &[("image", &png(0, 50))]).ok();
    server.delete("c0/1.png").ok();
    for method in ["compose", "learn"] {
        for (judgements, hits) in [("relevant", 11), ("irrelevant", 10)] {
            let page = refine(&server, &first, json!({judgements: ["c0/1.png", "c0/2.png"], "method": method}));
            assert_eq!(hit_ids(&page).len(), hits);
            assert!(page["hits"].as_array().unwrap().iter().all(|hit| hit["distance"].is_f64()));
        }
    }
    let composed = refine(&server, &first, json!({"relevant": ["c0/2.png"], "method": "compose"}));
    assert_eq!(refine(&server, &composed, json!({"relevant": ["c0/3.png"]}))["method"], "compose");
    server.post("/feedback", json!({"id": "typo", "relevant": ["c0/2.png"]})).refused(404, "typo");
    server.post("/feedback", json!({"id": "c0/0.png", "relevant": ["typo"]})).refused(404, "typo");
    server
        .post("/feedback", json!({"id": "c0/0.png", "relevant": ["c0/2.png"], "irrelevant": ["c0/2.png"]}))
        .refused(422, "both");
}
