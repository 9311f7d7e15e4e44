use serde_json::json;

use crate::support::pictures::png;
use crate::support::server::{Server, hit_ids};
use crate::tiny_model;

fn model(server: &Server, seed: u64) -> String {
    let folder = server.scratch.path().join(format!("model{seed}"));
    std::fs::create_dir_all(&folder).unwrap();
    tiny_model::write_siglip(&folder, seed);
    folder.to_str().unwrap().to_owned()
}

#[test]
fn a_model_fills_an_existing_library_and_is_remembered() {
    let mut server = Server::with_classes(4, 20);
    server.post("/annotate", json!({"ids": ["c0/1.png"], "add": ["kept"], "reject": ["never"]})).ok();
    let (first, second) = (model(&server, 1), model(&server, 2));
    server.run(&["--model", &first]);
    server.settle();
    let stats = server.get("/stats").ok();
    assert_eq!((&stats["default_descriptor"], &stats["descriptors"][4]["images"]), (&json!("neural"), &json!(80)));
    assert_eq!(server.get("/images/c0%2F1.png").ok()["labels"], json!(["kept"]));
    let ranking = server.ranking("c0/0.png", "neural");

    server.run(&["--model", &second]);
    server.settle();
    assert_ne!(server.ranking("c0/0.png", "neural"), ranking);
    let own = server.call("POST", "/query", &[], &png(2, 3)).ok();
    assert_eq!((&own["hits"][0]["id"], &own["hits"][0]["distance"]), (&json!("c2/3.png"), &json!(0.0)));

    server.run(&["--model", "none"]);
    assert_eq!(server.query(json!({"id": "c0/0.png"}))["descriptor"], "classic");
    server.patch("c0/2.png", json!({"metadata": {"touched": true}})).ok();
    for options in [&["--model", first.as_str()][..], &[]] {
        server.run(options);
        assert_eq!(server.get("/stats").ok()["work"]["recomputing"], 0, "no vector was lost");
        assert_eq!(server.ranking("c0/0.png", "neural"), ranking);
    }
}

#[test]
fn text_is_a_query_like_any_other() {
    let mut server = Server::stopped();
    server.run(&["--model", &model(&server, 1)]);
    for seed in 0..6 {
        server.put(&format!("p{seed}"), &png(seed, seed)).ok();
    }
    let page = server.query(json!({"text": "a red bus ".repeat(500), "limit": 4}));
    assert_eq!((&page["descriptor"], server.joined(page.clone(), "hits").len()), (&json!("neural"), 6));
    let refined = server
        .post("/feedback", json!({"search_id": page["search_id"], "relevant": ["p1"], "irrelevant": ["p2"]}))
        .ok();
    assert!(hit_ids(&refined)[0] == "p1" && !hit_ids(&refined).contains(&"p2".to_owned()));
    let fused = server.query(json!({"id": "p0", "descriptor": {"neural": 2, "classic": 1}}));
    assert!(fused["hits"][0]["contributions"]["neural"].is_f64());
    server.post("/query", json!({"text": "a bus", "descriptor": "classic"})).refused(422, "`neural` alone");
}
