use serde_json::json;

use crate::support::pictures::png;
use crate::support::server::{Server, hit_ids, ids};

#[test]
fn spellings_meet_and_labels_can_be_renamed_and_merged() {
    let mut server = Server::with_classes(1, 4);
    for (id, label) in [("c0/0.png", "Café"), ("c0/1.png", "cafe\u{301} "), ("c0/1.png", "bar"), ("c0/2.png", "Bar")] {
        server.post("/annotate", json!({"ids": [id], "add": [label]})).ok();
    }
    server.run(&[]);
    let labels = || server.get("/labels").ok()["labels"].clone();
    assert_eq!(labels(), json!([{"label": "bar", "count": 2}, {"label": "Café", "count": 2}]));
    let rename = |from: &str, to: &str| {
        server.call("PATCH", &format!("/labels/{from}"), &[], json!({"name": to}).to_string().as_bytes())
    };
    rename("BAR", "Bar").ok();
    rename("caf%C3%A9", "bar").ok();
    assert_eq!(labels(), json!([{"label": "Bar", "count": 3}]));
    rename("caf%C3%A9", "x").refused(404, "label");
    server.post("/annotate", json!({"ids": ["c0/0.png"], "remove": ["BAR"]})).ok();
    server.post("/annotate", json!({"ids": ["c0/3.png", "typo"], "add": ["bar"]})).refused(404, "typo");
    assert_eq!(labels(), json!([{"label": "Bar", "count": 2}]));
}

#[test]
fn a_search_labels_its_relevant_images_and_its_rejections_last() {
    let mut server = Server::with_classes(4, 12);
    let feedback = json!({"id": "c0/0.png", "relevant": ["c0/1.png", "c0/2.png", "c0/3.png"], "irrelevant": ["c0/4.png", "c1/0.png"]});
    let search = server.post("/feedback", feedback).ok()["search_id"].clone();
    let answer = server.post("/annotate", json!({"search_id": search, "add": ["dots"]})).ok();
    assert_eq!(answer, json!({"ids": ["c0/1.png", "c0/2.png", "c0/3.png"], "rejected": ["c0/4.png", "c1/0.png"]}));
    server.put("c0/4.png", &png(0, 99)).ok();
    server.call("PATCH", "/labels/dots", &[], br#"{"name": "discs"}"#).ok();
    server.run(&[]);

    let suggested = ids(&server.joined(server.get("/labels/Discs/suggestions").ok(), "hits"));
    assert_eq!(suggested.len(), 48 - 5);
    assert!(
        suggested[..4].iter().all(|id| id.starts_with("c0/")) && !suggested.contains(&"c0/4.png".to_owned()),
        "{suggested:?}"
    );
    let by_label = hit_ids(&server.query(json!({"label": "discs", "descriptor": "combined"})));
    assert_eq!(by_label[..3], ["c0/1.png", "c0/2.png", "c0/3.png"]);
    assert_eq!(by_label[3..], suggested[..13]);

    let record = server.get("/images/c0%2F5.png").ok();
    assert_eq!((&record["labels"], &record["suggested_labels"][0]["label"]), (&json!([]), &json!("discs")));
    assert_eq!(server.get("/images/c0%2F4.png").ok()["suggested_labels"], json!([]));
}

#[test]
fn use_labels_moves_up_what_shares_the_neighbours_label() {
    let server = Server::with_classes(3, 10);
    let plain = hit_ids(&server.query(json!({"id": "c0/0.png", "limit": 100})));
    server.post("/annotate", json!({"ids": [plain[0], plain[1], plain[2], plain[20]], "add": ["same"]})).ok();
    let lifted = hit_ids(&server.query(json!({"id": "c0/0.png", "limit": 100, "use_labels": true})));
    assert_eq!(lifted.len(), plain.len());
    assert!(lifted.iter().position(|id| *id == plain[20]) < Some(20));
}

#[test]
fn open_suggestions_drop_what_is_judged_meanwhile() {
    let server = Server::with_classes(2, 8);
    server.post("/annotate", json!({"ids": ["c0/0.png"], "add": ["k"]})).ok();
    let first = server.get("/labels/k/suggestions?limit=4").ok();
    let all = ids(&server.joined(server.get("/labels/k/suggestions").ok(), "hits"));
    server.post("/annotate", json!({"ids": [all[4]], "reject": ["k"]})).ok();
    server.post("/annotate", json!({"ids": [all[6]], "add": ["k"]})).ok();
    assert_eq!(ids(&server.joined(first, "hits")), [&all[..4], &all[5..6], &all[7..]].concat());
}

#[test]
fn a_callers_own_judgements_label_in_one_change_whatever_has_gone_since() {
    let server = Server::with_classes(1, 4);
    server.annotate(json!({"ids": ["c0/2.png"], "add": ["cat"]}));
    server.delete("c0/3.png").ok();
    let judged = json!({"relevant": ["c0/0.png", "c0/3.png"], "irrelevant": ["c0/1.png", "c0/2.png"], "add": ["cat"]});
    let answer = server.annotate(judged);
    assert_eq!(answer.ok()["ids"], json!(["c0/0.png"]));
    let field = |name: &str| [0, 1, 2].map(|n| server.record(&format!("c0/{n}.png"))[name] == json!(["cat"]));
    assert_eq!([field("labels"), field("rejected")], [[true, false, true], [false, true, false]]);
    server.undo(&answer.change()).ok();
    assert_eq!([field("labels"), field("rejected")], [[false, false, true], [false; 3]]);

    let both = json!({"relevant": ["c0/0.png"], "irrelevant": ["c0/0.png"], "add": ["cat"]});
    server.post("/annotate", both).refused(422, "both relevant and irrelevant");
    server.post("/annotate", json!({"ids": [], "irrelevant": [], "add": ["cat"]})).refused(400, "goes with");
}
