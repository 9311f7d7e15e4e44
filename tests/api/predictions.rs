//! Labelling a whole collection from a few answers.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::filters::parameter;
use crate::support::labeller::{class_of, confidence, is_right, share_right};
use crate::support::pictures::{drawn, png};
use crate::support::server::{Server, hit_ids, ids};

fn first(server: &Server, parameters: &str) -> Value {
    server.get(&format!("/predictions?{parameters}")).ok()
}

fn all_ids(server: &Server) -> Vec<String> {
    server.records().into_keys().collect()
}

#[test]
fn a_cold_start_asks_about_every_cluster_and_a_few_answers_label_the_rest() {
    let server = Server::with_classes(6, 30);
    let cold = first(&server, "queue=ask&limit=8");
    let asked = cold["images"].as_array().unwrap();
    assert!(asked.iter().all(|one| one["label"].is_null()));
    assert_eq!(ids(asked).iter().map(|id| class_of(id)).unique().count(), 6, "{cold}");
    assert_eq!([&cold["examples"], &cold["open"], &cold["sure"]], [0, 180, 0]);
    assert!(server.queue("sure").is_empty() && server.queue("suspect").is_empty());
    assert_eq!(ids(&server.joined(cold, "images")).into_iter().sorted().collect_vec(), all_ids(&server));

    server.answer(48, "");
    let sure = server.joined(first(&server, "queue=sure&limit=50"), "images");
    assert_eq!(ids(&sure).iter().unique().count(), 180 - 48);
    assert!(sure.is_sorted_by(|one, other| confidence(one) >= confidence(other)));
    assert!(share_right(&sure) > 0.97, "{}", share_right(&sure));
    let certain = sure.iter().filter(|one| confidence(one) >= 0.9).collect_vec();
    assert!(certain.len() > 60 && certain.iter().all(|one| is_right(one)), "{}", certain.len());
    assert_eq!(first(&server, "queue=ask")["sure"], certain.len());
    let of_one = first(&server, "queue=sure&label=C2&min_confidence=0.9");
    let count = certain.iter().filter(|one| one["label"] == "c2").count();
    assert_eq!((&of_one["total"], &of_one["classes"]), (&json!(count), &json!([{"label": "c2", "count": count}])));
}

#[test]
fn accepted_labels_are_marked_teach_nothing_and_can_be_undone() {
    let mut server = Server::with_classes(3, 20);
    server.answer(16, "");
    let before = server.queue("sure");
    let export = server.get("/export").text();
    let suggested = |server: &Server| hit_ids(&server.get("/labels/c0/suggestions?limit=100").ok());
    let suggested_before = suggested(&server);
    let [surest, wrong] = [0, 1].map(|place| before[place]["id"].as_str().unwrap());
    let answer = server.post("/predictions/accept", json!({"min_confidence": before[19]["confidence"]}));
    assert_eq!(answer.ok(), json!({"accepted": 20}));
    server.run(&[]);
    let record = server.record(surest);
    assert_eq!([&record["labels"], &record["predicted"]], [&json!([class_of(surest)]); 2]);
    assert_eq!(server.queue("sure"), before[20..]);
    let accepted = ids(&before[..20]);
    let still_open = |all: Vec<String>| all.into_iter().filter(|id| !accepted.contains(id)).collect_vec();
    assert_eq!(still_open(suggested(&server))[..5], still_open(suggested_before)[..5]);
    let total = |filter: Value| server.get(&format!("/images?{}", parameter(&filter))).ok()["total"].take();
    assert_eq!([total(json!({"predicted": true})), total(json!({"labelled": true}))], [20, 36]);

    for format in ["jsonl", "csv"] {
        let sheet = server.scratch.path().join(format);
        std::fs::write(&sheet, server.get(&format!("/export?format={format}")).body).unwrap();
        let copy = server.create(format);
        let options = ["--collection", format, "--metadata", sheet.to_str().unwrap()];
        assert!(server.import(&server.pictures(), &options).status.success());
        assert_eq!(copy.get("/export").text(), server.get("/export").text(), "{format}");
        assert_eq!(copy.record(surest)["predicted"], record["predicted"]);
    }
    let change = &server.get("/history").ok()["changes"][0];
    assert_eq!([&change["action"], &change["source"]], ["accept", "prediction"]);
    let redo = server.undo(&answer.change()).change();
    assert_eq!(server.get("/export").text(), export);
    server.undo(&redo).ok();

    server.annotate(json!({"ids": [surest], "add": [class_of(surest)]}));
    server.annotate(json!({"ids": [wrong], "reject": [class_of(wrong)]}));
    assert_eq!([&server.record(surest)["predicted"], &server.record(wrong)["labels"]], [&json!([]); 2]);
    assert_eq!(first(&server, "queue=sure")["examples"], 18);
    let only = ids(&server.queue("sure")[..2]);
    assert_eq!(server.post("/predictions/accept", json!({"min_confidence": 0, "ids": only})).ok()["accepted"], 2);
    assert!(server.queue("sure").iter().all(|one| one["id"] != wrong || !is_right(one)));
}

#[test]
fn wrong_labels_are_the_first_suspects_until_they_are_confirmed() {
    let mut server = Server::with_classes(4, 20);
    let wrong = ["c0/1.png", "c1/2.png", "c2/3.png"];
    let right = all_ids(&server).into_iter().filter(|id| !wrong.contains(&id.as_str())).collect_vec();
    server.label_by_class(&right);
    for _a_script_that_runs_twice in 0..2 {
        server.annotate(json!({"ids": wrong, "add": ["c3"]}));
    }
    let suspects = server.queue("suspect");
    assert_eq!(ids(&suspects).into_iter().sorted().collect_vec(), wrong);
    assert!(suspects.iter().all(is_right));
    let change = server.annotate(json!({"ids": [wrong[0]], "add": ["c3"]})).change();
    server.run(&[]);
    server.annotate(json!({"ids": [wrong[1]], "confirm": ["c3"]}));
    assert_eq!(ids(&server.queue("suspect")), [wrong[2]]);
    server.undo(&change).ok();
    assert_eq!(server.queue("suspect").len(), 2);
}

#[test]
fn a_rejection_counts_against_a_copy_of_the_picture() {
    let server = Server::with_classes(3, 20);
    server.label_by_class(&all_ids(&server).into_iter().step_by(3).collect_vec());
    server.put("c0/rejected", &png(0, 77)).ok();
    server.put("c0/copy", &drawn(0, 77).to_jpeg()).ok();
    server.settle();
    let figures = || {
        let predicted = server.queue("sure").into_iter().find(|one| one["id"] == "c0/copy").filter(is_right);
        let suggested = server.record("c0/copy")["suggested_labels"].take();
        let suggested = suggested.as_array().unwrap().iter().find(|one| one["label"] == "c0").map(confidence);
        let hits = server.get("/labels/c0/suggestions?limit=100").ok()["hits"].take();
        let doubt = hits.as_array().unwrap().iter().find(|hit| hit["id"] == "c0/copy").unwrap()["distance"].as_f64();
        [predicted.as_ref().map(confidence), suggested, doubt.map(|doubt| 1.0 - doubt)].map(Option::unwrap_or_default)
    };
    let before = figures();
    server.annotate(json!({"ids": ["c0/rejected"], "reject": ["c0"]}));
    let after = figures();
    assert!(
        before.iter().zip(after).all(|(before, after)| *before > 0.25 && after < 0.7 * before),
        "{before:?} {after:?}"
    );
}

#[test]
fn classes_filters_and_descriptors_narrow_it() {
    let server = Server::with_classes(3, 12);
    server.answer(12, "");
    server.annotate(json!({"ids": all_ids(&server), "add": ["drawn"]}));
    assert!(server.queue("sure").is_empty());
    let classes = "labels=%5B%22c0%22,%22c1%22,%22c2%22,%22unused%22%5D";
    let narrowed =
        server.queue(&format!("sure&{classes}&descriptor=classic&{}", parameter(&json!({"id": {"prefix": "c1/"}}))));
    assert!(!narrowed.is_empty() && narrowed.iter().all(|one| one["label"] == "c1" && is_right(one)));

    server.call("PUT", "/descriptors/own", &[], br#"{"dimensions": 1, "metric": "euclidean"}"#).ok();
    assert!(server.queue(&format!("ask&{classes}&descriptor=own")).is_empty());
    for (id, value) in all_ids(&server).iter().filter(|id| !id.starts_with("c2")).zip(0..) {
        let value = 1e30 * if id.starts_with("c0") { value } else { value + 100 } as f64;
        server.patch(id, json!({"vectors": {"own": [value]}})).ok();
    }
    let by_own = server.queue(&format!("sure&{classes}&descriptor=own"));
    assert!(by_own.len() > 10 && by_own.iter().all(is_right), "{by_own:?}");
    let path = format!("{}?descriptor=own", crate::support::server::path_of(by_own[0]["id"].as_str().unwrap()));
    server.annotate(json!({"ids": all_ids(&server), "remove": ["drawn"]}));
    assert_eq!(server.get(&path).ok()["suggested_labels"][0]["label"], by_own[0]["label"]);

    server.get("/predictions").refused(400, "queue");
    server.get("/predictions?queue=sure&after=3").refused(422, "next");
    server.get("/predictions?queue=ask&descriptor=none").refused(400, "descriptor");
    server.post("/predictions/accept", json!({})).refused(400, "min_confidence");
    server.post("/predictions/accept", json!({"min_confidence": 90})).refused(422, "from 0 to 1");
}

#[test]
fn the_smallest_libraries_give_short_queues() {
    let server = Server::start(&[]);
    let lengths = || ["ask", "sure", "suspect"].map(|queue| server.queue(queue).len());
    assert_eq!(lengths(), [0, 0, 0]);
    for id in ["a", "b", "c"] {
        server.put(id, &png(0, 0)).ok();
    }
    assert_eq!(lengths(), [3, 0, 0]);
    server.annotate(json!({"ids": ["a"], "add": ["only"]}));
    server.annotate(json!({"ids": ["b"], "reject": ["only"]}));
    assert_eq!(lengths(), [1, 2, 0]);
    assert_eq!(server.queue("sure")[1]["label"], Value::Null);
    assert_eq!(server.post("/predictions/accept", json!({"min_confidence": 0.9})).ok()["accepted"], 0);
}
