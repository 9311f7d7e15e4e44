//! Many queries in one request.

use serde_json::{Value, json};

use crate::support::server::{Server, hit_ids};

#[test]
fn each_query_of_a_batch_gets_what_it_would_get_alone() {
    let server = Server::with_classes(3, 10);
    let queries = [
        json!({"id": "c0/0.png", "limit": 5}),
        json!({"id": "gone"}),
        json!({"id": "c1/3.png", "descriptor": "combined", "limit": 1}),
        json!({"id": "c1/3.png", "limt": 1}),
        json!({"id": "c2/1.png", "filter": {"labels": ["none"]}}),
        json!({}),
        json!({"id": "c2/1.png", "limit": 0}),
    ];
    let alone = queries.each_ref().map(|query| server.post("/query", query.clone()).body);
    let many: Vec<&Value> = queries.iter().cycle().take(1000).collect();
    let answer = server.post("/query/batch", json!({"queries": many})).ok();
    let results = answer["results"].as_array().unwrap();
    assert_eq!(results.len(), 1000);
    for (result, alone) in results.iter().zip(alone.iter().cycle()) {
        let alone: Value = serde_json::from_slice(alone).unwrap();
        assert_eq!([&result["hits"], &result["code"]], [&alone["hits"], &alone["code"]]);
    }
    let second = server.get(results[0]["next"].as_str().unwrap()).ok();
    assert_eq!(hit_ids(&second), hit_ids(&server.query(json!({"id": "c0/0.png", "limit": 10})))[5..]);
}

#[test]
fn a_batch_has_limits() {
    let server = Server::with_classes(1, 1);
    let send = |count, limit| {
        server.post("/query/batch", json!({"queries": vec![json!({"id": "c0/0.png", "limit": limit}); count]}))
    };
    assert_eq!(send(0, 1).ok(), json!({"results": []}));
    send(1001, 1).refused(422, "1000");
    send(101, 1000).refused(422, "100000");
}
