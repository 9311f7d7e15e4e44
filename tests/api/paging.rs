use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::pictures::png;
use crate::support::server::{Server, hit_ids, ids};

fn with_forty_copies() -> Server {
    let server = Server::with_classes(4, 25);
    for copy in 0..40 {
        server.put(&format!("copy{copy}"), &png(0, 1)).ok();
    }
    server.settle();
    server
}

#[test]
fn joined_pages_equal_one_long_query() {
    let server = with_forty_copies();
    let long = server.query(json!({"id": "c0/0.png", "limit": 1000}));
    assert_eq!((hit_ids(&long).len(), &long["next"]), (139, &Value::Null));
    for limit in [1, 7, 16, 139] {
        let joined = server.joined(server.query(json!({"id": "c0/0.png", "limit": limit})), "hits");
        assert_eq!(&joined, long["hits"].as_array().unwrap(), "{limit} a page");
    }
    let search = server.query(json!({"id": "c0/0.png"}))["search_id"].as_str().unwrap().to_owned();
    assert_eq!(hit_ids(&server.get(&format!("/query/{search}?page=5")).ok()), hit_ids(&long)[64..80]);
    assert_eq!(hit_ids(&server.get(&format!("/query/{search}?page=2")).ok()), hit_ids(&long)[16..32]);
    assert_eq!(server.get(&format!("/query/{search}?page={}", u64::MAX)).ok()["hits"], json!([]));
}

#[test]
fn uploads_deletes_and_a_refit_between_pages_leave_no_repeat_and_no_gap() {
    let server = with_forty_copies();
    let long = hit_ids(&server.query(json!({"id": "c0/0.png", "limit": 1000})));
    let first = server.query(json!({"id": "c0/0.png"}));
    let deleted = [3, 16, 17, 40, 138].map(|place| long[place].clone());
    deleted.iter().for_each(|id| drop(server.delete(id).ok()));
    server.put(&long[50], &png(7, 7)).ok();
    for seed in 0..60 {
        server.put(&format!("new{seed}"), &png(seed % 6, 100 + seed)).ok();
    }
    server.settle();

    let rest = ids(&server.joined(server.get(first["next"].as_str().unwrap()).ok(), "hits"));
    let expected: Vec<_> = long[16..].iter().filter(|id| !deleted.contains(id) && **id != long[50]).cloned().collect();
    if first["exact"] == true {
        assert_eq!(rest, expected);
    } else {
        assert!(rest.iter().chain(&long[..16]).all_unique() && expected.iter().all(|id| rest.contains(id)));
        assert!(!deleted.iter().any(|id| rest.contains(id)));
    }
    let first_again = server.get(&format!("/query/{}", first["search_id"].as_str().unwrap())).ok();
    assert_eq!(hit_ids(&first_again), [&long[..3], &long[4..16]].concat(), "a served page only gets shorter");
}
