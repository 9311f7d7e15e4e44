//! Feedback and suggestions do the plainly right thing on classes that are easy to tell apart.

use serde_json::{Value, json};

use crate::support::server::{Server, hit_ids, path_of};

fn members(class: u64, seeds: std::ops::Range<u64>) -> Vec<String> {
    seeds.map(|seed| format!("c{class}/{seed}.png")).collect()
}

#[track_caller]
fn assert_from(page: &Value, classes: &[&str]) {
    let ids = hit_ids(page);
    assert!(ids.len() == 16 && ids.iter().all(|id| classes.contains(&&id[..2])), "{ids:?}");
}

#[test]
fn learns_from_either_side_alone_and_through_a_wrong_click() {
    let server = Server::with_classes(5, 30);
    let refine = |relevant: Vec<String>, irrelevant: Vec<String>| {
        let body = json!({"id": "c0/0.png", "relevant": relevant, "irrelevant": irrelevant, "hide_judged": true});
        let page = server.post("/feedback", body).ok();
        assert_eq!(page["method"], "learn");
        page
    };
    assert_from(&refine(members(0, 1..4), vec![]), &["c0"]);
    assert_from(&refine(vec![], members(1, 0..4)), &["c0"]);
    assert_from(&refine(members(0, 1..8), [members(1, 0..4), members(0, 8..9)].concat()), &["c0"]);
    assert_from(&refine([members(0, 1..4), members(3, 0..4)].concat(), members(1, 0..4)), &["c0", "c3"]);
}

#[test]
fn the_only_label_is_offered_to_its_own_kind_and_to_no_other() {
    for (classes, each) in [(2, 4), (5, 30)] {
        let server = Server::with_classes(classes, each);
        server.post("/annotate", json!({"ids": members(0, 0..3), "add": ["first"]})).ok();
        let offers = |class| {
            let suggested = |id: &String| server.get(&path_of(id)).ok()["suggested_labels"] != json!([]);
            members(class, 3..each).into_iter().filter(suggested).count() as u64
        };
        assert!(4 * offers(0) >= 3 * (each - 3), "{} of {}", offers(0), each - 3);
        assert_eq!((1..classes).map(offers).sum::<u64>(), 0);
    }
}
