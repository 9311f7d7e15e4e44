//! Undo, the trash and erasure, case by case. `undoing` tries them at random.

use serde_json::{Value, json};

use crate::support::pictures::{png, write_classes};
use crate::support::server::{Server, hit_ids, ids, lookalike, wait_until};

fn field(server: &Server, id: &str, name: &str) -> Value {
    server.record(id)[name].take()
}

fn trash(server: &Server) -> Vec<Value> {
    server.joined(server.get("/trash?limit=2").ok(), "images")
}

fn history(server: &Server) -> Vec<Value> {
    server.joined(server.get("/history?limit=2").ok(), "changes")
}

#[test]
fn an_undo_restores_what_the_change_took_and_leaves_later_work_alone() {
    let mut server = Server::with_classes(1, 4);
    server.patch("c0/0.png", json!({"labels": ["a", "b", "c"], "metadata": {"price": 1, "size": "S"}})).ok();
    server.annotate(json!({"ids": ["c0/1.png"], "reject": ["new"]}));
    let all = ["c0/0.png", "c0/1.png", "c0/2.png"];
    let bulk = server.annotate(json!({"ids": all, "add": ["new"], "remove": ["b"], "reject": ["a"]})).change();
    let patch = server.patch("c0/0.png", json!({"metadata": {"price": 2, "size": null}})).change();
    // The same values again, but now they are someone else's.
    server.annotate(json!({"ids": ["c0/2.png"], "remove": ["new"]}));
    server.annotate(json!({"ids": ["c0/2.png"], "add": ["new"]}));
    server.patch("c0/0.png", json!({"metadata": {"price": 3}})).ok();
    server.patch("c0/0.png", json!({"metadata": {"price": 2}})).ok();
    server.run(&[]);

    let undo = server.undo(&bulk);
    assert_eq!(undo.ok(), json!({"undone": 3, "skipped": 1}));
    assert_eq!(all.map(|id| field(&server, id, "labels")), [json!(["a", "b", "c"]), json!([]), json!(["new"])]);
    assert_eq!(all.map(|id| field(&server, id, "rejected")), [json!([]), json!(["new"]), json!([])]);
    assert_eq!(server.undo(&patch).ok(), json!({"undone": 1, "skipped": 1}));
    assert_eq!(field(&server, "c0/0.png", "metadata"), json!({"price": 2, "size": "S"}));

    let again = server.undo(&bulk);
    assert_eq!((again.ok(), again.header("lookalike-change")), (json!({"undone": 0, "skipped": 3}), ""));
    server.undo(&undo.change()).ok();
    assert_eq!(field(&server, "c0/0.png", "labels"), json!(["c", "new"]));
    server.undo("999").refused(404, "no change");
    server.undo("latest").refused(404, "no change");
}

#[test]
fn putting_labels_in_another_order_is_no_edit_of_them() {
    let server = Server::with_classes(1, 1);
    server.annotate(json!({"ids": ["c0/0.png"], "add": ["a", "b"]}));
    let added = server.annotate(json!({"ids": ["c0/0.png"], "add": ["c"], "reject": ["d"]})).change();
    let reordered = server.patch("c0/0.png", json!({"labels": ["c", "b", "a"]})).change();
    assert_eq!(server.undo(&added).ok(), json!({"undone": 1, "skipped": 0}));
    assert_eq!(field(&server, "c0/0.png", "labels"), json!(["b", "a"]));
    server.undo(&reordered).ok();
    assert_eq!(field(&server, "c0/0.png", "labels"), json!(["a", "b"]));
}

#[test]
fn the_history_says_what_was_done_and_where_it_came_from() {
    let server = Server::with_classes(2, 20);
    let labelled = server.annotate(json!({"ids": ["c0/0.png", "c0/1.png"], "add": ["a"]})).change();
    assert_eq!(server.annotate(json!({"ids": ["c0/0.png"], "add": ["A"]})).header("lookalike-change"), "");
    server.rename("a", "b").ok();
    server.delete("c1/0.png").ok();
    let changes = history(&server);
    let brief = changes.iter().map(|change| json!([change["action"], change["source"], change["images"]]));
    let expected = json!([["rename", "person", 2], ["annotate", "person", 2], ["import", "import", 40]]);
    assert_eq!(Value::from_iter(brief), expected);
    assert_eq!(changes[1]["id"], labelled);
    assert!(changes[0]["time"].as_str().unwrap().ends_with('Z'));
}

#[test]
fn the_history_is_bounded_in_bytes_and_says_so() {
    let server = Server::start(&["--history-megabytes", "1"]);
    server.put("a", &png(0, 0)).ok();
    let patch =
        |round: usize| server.patch("a", json!({"metadata": {"note": round.to_string().repeat(25_000)}})).change();
    let changes: Vec<String> = (10..50).map(patch).collect();
    let page = wait_until("it is trimmed", || {
        Some(server.get("/history").ok()).filter(|page| page["bytes"].as_u64() <= Some(1 << 20))
    });
    assert_eq!(page["limits"], json!({"days": 30, "bytes": 1 << 20}));
    server.undo(&changes[0]).refused(404, "too old");
    assert_eq!(server.undo(&changes[39]).ok()["undone"], 1);
}

#[test]
fn a_merge_bars_nothing_from_the_wider_label_and_can_be_undone() {
    let server = Server::with_classes(1, 4);
    server.annotate(json!({"ids": ["c0/0.png"], "add": ["red flower"]}));
    server.annotate(json!({"ids": ["c0/1.png"], "add": ["flower"]}));
    server.annotate(json!({"ids": ["c0/2.png"], "reject": ["red flower"]}));
    server.annotate(json!({"ids": ["c0/3.png"], "reject": ["Flower"]}));
    let before = server.get("/images").ok();
    let suggested = || hit_ids(&server.get("/labels/flower/suggestions").ok());
    let merge = server.rename("red flower", "flower").change();
    assert_eq!(suggested(), ["c0/2.png"]);
    server.undo(&merge).ok();
    assert_eq!(server.get("/images").ok(), before);

    assert_eq!(field(&server, "c0/3.png", "rejected"), json!(["flower"]));
    server.annotate(json!({"ids": ["c0/3.png"], "unreject": ["FLOWER"]}));
    assert!(suggested().contains(&"c0/3.png".into()));
    server.post("/annotate", json!({"ids": ["c0/3.png"], "reject": ["a"], "unreject": ["a"]})).refused(422, "both");
}

#[test]
fn undoing_a_rename_respects_what_was_since_done_under_the_new_name() {
    let server = Server::with_classes(1, 3);
    let all = ["c0/0.png", "c0/1.png", "c0/2.png"];
    let labels = || all.map(|id| field(&server, id, "labels"));
    server.annotate(json!({"ids": all, "add": ["dog"]}));
    let rename = server.rename("dog", "hound").change();
    server.annotate(json!({"ids": [all[0]], "reject": ["hound"]}));
    let undo = server.undo(&rename);
    assert_eq!(undo.ok(), json!({"undone": 2, "skipped": 1}));
    assert_eq!(labels(), [json!([]), json!(["dog"]), json!(["dog"])]);
    server.annotate(json!({"ids": [all[1]], "remove": ["dog"]}));
    server.undo(&undo.change()).ok();
    assert_eq!(labels(), [json!([]), json!([]), json!(["hound"])]);
}

#[test]
fn putting_other_labels_in_order_does_not_block_an_undo() {
    let server = Server::with_classes(1, 1);
    server.patch("c0/0.png", json!({"labels": ["a", "b"]})).ok();
    let mistake = server.annotate(json!({"ids": ["c0/0.png"], "add": ["wrong"]})).change();
    let ordering = server.patch("c0/0.png", json!({"labels": ["b", "a", "wrong"]})).change();
    server.undo(&mistake).ok();
    assert_eq!(field(&server, "c0/0.png", "labels"), json!(["b", "a"]));
    server.undo(&ordering).ok();
    assert_eq!(field(&server, "c0/0.png", "labels"), json!(["a", "b"]));
}

#[test]
fn a_trashed_image_is_nowhere_and_comes_back_whole() {
    let mut server = Server::with_classes(3, 30);
    server.put("copy", &png(0, 1)).ok();
    server.patch("c0/1.png", json!({"labels": ["only here"], "metadata": {"price": 5}})).ok();
    server.annotate(json!({"ids": ["c0/1.png"], "reject": ["never"]}));
    let listing = server.get("/images?limit=100").ok();
    let ranking = server.ranking("c0/0.png", "combined");

    server.call("DELETE", "/images/c0%2F1.png?trash=true", &[], &[]).change();
    assert_eq!(server.get("/duplicates").ok()["groups"], json!([]));
    server.delete("copy").ok();
    server.run(&[server.pictures().to_str().unwrap()]);
    server.settle();
    server.get("/images/c0%2F1.png").refused(404, "no image");
    assert_eq!(server.get("/stats").ok()["images"], 89);
    assert_eq!(server.get("/images").ok()["total"], 89);
    assert_eq!(server.get("/labels").ok()["labels"], json!([]));
    assert!(!server.get("/export").text().contains("c0/1.png"));
    assert!(!server.ranking("c0/0.png", "classic").iter().any(|(id, _)| id == "c0/1.png"));
    let trashed = trash(&server).remove(0);
    assert_eq!((&trashed["labels"], &trashed["metadata"]), (&json!(["only here"]), &json!({"price": 5})));
    assert_eq!(server.get(trashed["thumbnail"].as_str().unwrap()).header("content-type"), "image/jpeg");

    server.call("POST", "/trash/c0%2F1.png/restore", &[], &[]).change();
    server.call("POST", "/trash/c0%2F1.png/restore", &[], &[]).refused(404, "trash");
    assert!(server.get("/images/c0%2F1.png/file").body == png(0, 1));
    server.put("copy", &png(0, 1)).ok();
    assert_eq!(server.get("/images?limit=100").ok(), listing);
    assert_eq!(server.ranking("c0/0.png", "combined"), ranking);
}

#[test]
fn a_replaced_picture_is_kept_on_request() {
    let server = Server::start(&[]);
    server.call("PUT", "/images/a?labels=cat", &[], &png(0, 0)).ok();
    server.call("PUT", "/images/a?trash=true", &[], &png(0, 1)).change();
    let parts: &[(&str, &[u8])] = &[("id", b"a"), ("replace", b"true"), ("image", &png(0, 2))];
    let second = server.multipart("/upload?trash=true", parts).change();
    assert_eq!(ids(&trash(&server)), ["a", "a"]);
    server.undo(&second).ok();
    assert!(server.get("/images/a/file").body == png(0, 1));
    assert_eq!(server.call("POST", "/query", &[], &png(0, 1)).ok()["hits"][0]["distance"], 0.0);

    server.post("/trash/a/restore", json!({})).refused(409, "\"as\"");
    let oldest = trash(&server)[1]["entry"].clone();
    assert_eq!(server.post("/trash/a/restore", json!({"as": "b", "entry": oldest})).ok()["labels"], json!(["cat"]));
    assert!(server.get("/images/b/file").body == png(0, 0));
    server.call("DELETE", "/trash?id=a", &[], &[]).refused(400, "unknown field");
    assert_eq!(server.call("DELETE", "/trash", &[], &[]).status, 204);
    assert!(trash(&server).is_empty());
    assert_eq!(server.put("a", &png(0, 3)).header("lookalike-change"), "", "an erased picture cannot come back");
}

#[test]
fn an_earlier_picture_belongs_to_its_image_until_it_is_restored() {
    let server = Server::start(&[]);
    let to_trash = |id: &str| server.call("DELETE", &format!("/images/{id}?trash=true"), &[], &[]).ok();
    server.put("a", &png(0, 0)).ok();
    let replacement = server.call("PUT", "/images/a?trash=true", &[], &png(0, 1)).change();
    server.post("/trash/a/restore", json!({"as": "own"})).ok();
    to_trash("own");
    assert_eq!(server.undo(&replacement).ok(), json!({"undone": 0, "skipped": 1}));

    server.call("PUT", "/images/a?trash=true", &[], &png(0, 2)).ok();
    to_trash("a");
    server.post("/trash/a/restore", json!({"as": "renamed"})).ok();
    assert_eq!(ids(&trash(&server)), ["a", "own"]);
    server.delete("renamed").ok();
    assert_eq!(ids(&trash(&server)), ["own"]);
}

#[test]
fn an_import_leaves_out_each_deleted_picture_and_restores_a_trashed_one_whole() {
    let server = Server::with_classes(1, 2);
    server.delete("c0/0.png").ok();
    server.put("c0/0.png", &png(5, 5)).ok();
    server.delete("c0/0.png").ok();
    let mended = server.patch("c0/1.png", json!({"labels": ["mine"], "metadata": {"price": 1}})).ok();
    server.call("DELETE", "/images/c0%2F1.png?trash=true", &[], &[]).ok();
    server.import(&server.pictures(), &[]);
    assert_eq!(server.get("/stats").ok()["images"], 0);

    server.import(&server.pictures(), &["--restore", "--label-from-folder"]);
    assert_eq!(field(&server, "c0/1.png", "labels"), json!(["mine", "c0"]));
    assert_eq!(field(&server, "c0/1.png", "metadata"), mended["metadata"]);
    assert!(trash(&server).is_empty());
    let import = history(&server).remove(0);
    assert_eq!(server.undo(import["id"].as_str().unwrap()).ok(), json!({"undone": 2, "skipped": 0}));
    assert_eq!(server.post("/trash/c0%2F1.png/restore", json!({})).ok()["labels"], json!(["mine"]));
}

#[test]
fn a_whole_import_is_one_change_and_stays_undone() {
    let server = Server::start(&[]);
    write_classes(&server.pictures(), 2, 30);
    server.import(&server.pictures(), &[]);
    let before = server.get("/export").text();
    let sheet = server.scratch.path().join("sheet.csv");
    let rows = (0..30).map(|number| format!("c0/{number}.png,sale,{number}\n"));
    std::fs::write(&sheet, format!("id,labels,price\n{}", rows.collect::<String>())).unwrap();
    write_classes(&server.pictures(), 3, 30);
    let import = || server.import(&server.pictures(), &["--metadata", sheet.to_str().unwrap()]);
    let said = String::from_utf8(import().stderr).unwrap();
    let change = history(&server).remove(0);
    assert_eq!(change["images"], 60);
    assert!(said.contains(&format!("/history/{}/undo", change["id"].as_str().unwrap())), "{said}");
    assert_eq!(server.undo(change["id"].as_str().unwrap()).ok(), json!({"undone": 60, "skipped": 0}));
    assert_eq!(trash(&server).len(), 30);
    import();
    assert_eq!(server.get("/export").text(), before);
}

#[test]
fn the_trash_and_the_history_survive_a_backup() {
    let server = Server::with_classes(1, 3);
    let before = server.get("/export").text();
    let labelled = server.annotate(json!({"ids": ["c0/0.png", "c0/1.png"], "add": ["a"]})).change();
    let trashed = server.call("DELETE", "/images/c0%2F1.png?trash=true", &[], &[]).change();
    let archive = server.scratch.path().join("backup.tar");
    std::fs::write(&archive, server.get("/backup").body).unwrap();
    let mut copy = Server::stopped();
    assert!(lookalike().arg("restore").arg(&archive).args(&copy.storage).output().unwrap().status.success());
    copy.run(&[]);
    assert_eq!((history(&copy), trash(&copy)), (history(&server), trash(&server)));
    copy.undo(&trashed).ok();
    copy.undo(&labelled).ok();
    assert_eq!(copy.get("/export").text(), before);
    assert!(copy.get("/images/c0%2F1.png/file").body == png(0, 1));
}

#[test]
fn what_is_erased_is_in_no_file_and_no_backup_and_is_not_imported_again() {
    let mut server = Server::with_classes(1, 3);
    let secrets = ["patient-4711", "rare disease", "earlier diagnosis", "refused label", "12 Elm Street", "3 Oak Lane"];
    std::fs::write(server.pictures().join("patient-4711.png"), png(7, 7)).unwrap();
    server.import(&server.pictures(), &[]);
    let id = "patient-4711.png";
    server.patch(id, json!({"labels": ["earlier diagnosis"], "metadata": {"address": "3 Oak Lane"}})).ok();
    server.call("PUT", "/images/patient-4711.png?trash=true", &[], &png(7, 8)).ok();
    server.patch(id, json!({"labels": ["Rare Disease"], "metadata": {"address": "12 Elm Street"}})).ok();
    server.rename("Rare Disease", "rare disease").ok();
    let shared = server.annotate(json!({"ids": [id, "c0/0.png"], "add": ["shared"]})).change();
    server.annotate(json!({"ids": [id], "reject": ["refused label"]}));
    server.call("DELETE", "/images/patient-4711.png?trash=true", &[], &[]).ok();
    server.post("/trash/patient-4711.png/restore", json!({})).ok();
    assert_eq!(server.get("/images/patient-4711.png/thumbnail").status, 200);
    assert!(hit_ids(&server.query(json!({"id": "c0/0.png"}))).contains(&id.to_owned()));
    server.delete(id).ok();

    let pictures = [png(7, 7), png(7, 8)];
    let hashes = pictures.each_ref().map(|picture| blake3::hash(picture));
    let mut traces: Vec<Vec<u8>> = secrets.map(Vec::from).into_iter().chain(pictures).collect();
    traces.extend(hashes.iter().flat_map(|hash| [hash.as_bytes().to_vec(), hash.to_string().into()]));
    let found_in = |bytes: &[u8]| traces.iter().position(|trace| memchr::memmem::find(bytes, trace).is_some());
    assert_eq!(found_in(&server.get("/backup").body), None);
    server.post("/compact", json!({})).ok();
    for (name, bytes) in server.stored_bytes() {
        assert_eq!(found_in(&[name.as_bytes(), &bytes].concat()), None, "in {name}");
    }
    assert!(server.stored_bytes().iter().any(|(_, bytes)| memchr::memmem::find(bytes, b"shared").is_some()));

    server.run(&[server.pictures().to_str().unwrap()]);
    server.settle();
    assert_eq!(server.get("/stats").ok()["images"], 3);
    assert_eq!(server.undo(&shared).ok(), json!({"undone": 1, "skipped": 1}));
}
