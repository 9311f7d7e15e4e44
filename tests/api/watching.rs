//! `serve --watch`.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use crate::support::pictures::{drawn, png};
use crate::support::server::{Server, hit_ids, ids, lookalike, wait_until};
use crate::support::tagged::xmp;
use crate::support::watched::snapshot;

/// Each image has its path as a label.
fn watching(paths: &[&str]) -> Server {
    let mut server = Server::stopped();
    for (class, path) in (0..).zip(paths) {
        server.write(path, png(class, 0));
    }
    server.watch(&[]);
    server.await_files(paths);
    for path in paths {
        server.annotate(json!({"ids": [path], "add": [path]}));
    }
    server
}

fn labels(server: &Server, id: &str) -> Value {
    server.record(id)["labels"].take()
}

fn trash(server: &Server) -> Vec<Value> {
    server.joined(server.get("/trash").ok(), "images")
}

fn has_copy(server: &Server, picture: &[u8]) -> bool {
    let backup = server.get("/backup").body;
    let holds = |bytes: &[u8]| memchr::memmem::find(bytes, picture).is_some();
    holds(&backup) || server.stored_bytes().iter().any(|(_, bytes)| holds(bytes))
}

#[test]
fn pictures_are_served_where_they_lie_and_no_request_touches_the_folder() {
    let mut server = watching(&["a.png", "b.png", "c.png", "d.png"]);
    server.write("small.png", drawn(0, 0).resized(72, 48).to_png());
    server.await_files(&["a.png", "b.png", "c.png", "d.png", "small.png"]);
    let before = snapshot(&server.pictures());
    assert!(!has_copy(&server, &png(0, 0)));
    assert_eq!(server.get("/images/a.png/file").body, png(0, 0));
    for path in ["thumbnail", "thumbnail?size=20", "regions"] {
        assert_eq!(server.get(&format!("/images/a.png/{path}")).status, 200, "{path}");
    }
    assert_eq!(hit_ids(&server.query(json!({"id": "a.png", "crop": [0, 0, 0.9, 0.9]})))[0], "small.png");
    assert_eq!(server.get("/duplicates").ok()["groups"], json!([["a.png", "small.png"]]));
    if server.get("/stats").ok()["matching"] == true {
        assert_eq!(server.post("/match", json!({"id": "small.png"})).ok()["matches"][0]["id"], "a.png");
    }

    server.post("/duplicates/merge", json!({"keep": "a.png", "ids": ["small.png"]})).ok();
    server.delete("b.png").ok();
    server.put("c.png", &png(9, 9)).ok();
    server.call("DELETE", "/images/d.png?trash=true", &[], &[]).ok();
    server.call("DELETE", "/trash/small.png", &[], &[]).ok();
    server.call("POST", "/compact", &[], &[]).ok();
    server.watch(&[]);
    server.settle();
    assert_eq!(Vec::from_iter(server.records().into_keys()), ["a.png", "c.png"]);
    assert_eq!(server.get("/images/c.png/file").body, png(9, 9));
    server.run(&[]);
    assert_eq!(server.get("/images/a.png/file").body, png(0, 0));
    server.watch(&["--restore"]);
    server.await_files(&["a.png", "b.png", "c.png", "d.png", "small.png"]);
    assert_eq!(labels(&server, "d.png"), json!(["d.png"]));
    assert!(snapshot(&server.pictures()) == before);
}

#[test]
fn what_a_person_deleted_stays_deleted_when_its_file_moves() {
    let server = watching(&["old/erased.png", "old/trashed.png", "old/kept.png"]);
    server.delete("old/erased.png").ok();
    server.call("DELETE", "/images/old%2Ftrashed.png?trash=true", &[], &[]).ok();
    server.move_file("old", "new");
    server.await_files(&["new/kept.png"]);
    server.post("/trash/new%2Ftrashed.png/restore", json!({})).ok();
    assert_eq!(server.get("/images/new%2Ftrashed.png/file").body, png(1, 0));
    assert_eq!(labels(&server, "new/trashed.png"), json!(["old/trashed.png"]));
}

#[test]
fn labels_stay_with_the_picture_through_moves_that_copy_and_edits_that_leave() {
    let server = watching(&["copied.png", "retouched.jpg", "reused.png", "kept.png"]);
    server.call("PUT", "/descriptors/own", &[], br#"{"dimensions": 1, "metric": "euclidean"}"#).ok();
    server.patch("copied.png", json!({"metadata": {"price": 5}, "vectors": {"own": [7]}})).ok();
    server.write("other disk/copied.png", png(0, 0));
    server.write("backup of kept.png", png(3, 0));
    server.write("kept.png", png(3, 1));
    let mut paths =
        vec!["other disk/copied.png", "backup of kept.png", "kept.png", "copied.png", "retouched.jpg", "reused.png"];
    server.await_files(&paths);
    for path in paths.drain(3..) {
        fs::remove_file(server.file(path)).unwrap();
    }
    server.await_files(&paths);
    assert!(trash(&server).len() == 3 && trash(&server).iter().all(|image| image["expires"].is_null()));
    server.post("/trash/reused.png/restore", json!({})).refused(404, "comes back");
    let heir = server.record("other disk/copied.png");
    assert_eq!((&heir["labels"], &heir["metadata"]), (&json!(["copied.png"]), &json!({"price": 5})));
    assert_eq!(hit_ids(&server.query(json!({"vector": [7], "descriptor": "own"}))), ["other disk/copied.png"]);

    server.write("retouched.jpg", drawn(1, 0).to_jpeg());
    server.write("reused.png", png(8, 8));
    paths.extend(["retouched.jpg", "reused.png"]);
    server.await_files(&paths);
    assert_eq!(labels(&server, "retouched.jpg"), json!(["retouched.jpg"]));
    assert_eq!(labels(&server, "reused.png"), json!([]));
    if server.file("kept.png").metadata().unwrap().created().is_ok() {
        assert_eq!(labels(&server, "kept.png"), json!(["kept.png"]));
    }
}

#[test]
fn a_file_that_is_still_being_copied_is_taken_when_it_is_whole() {
    let server = watching(&["edited.png", "other.png"]);
    let pictures = [png(5, 0), png(6, 0)];
    let mut files = ["new.png", "edited.png"].map(|path| fs::File::create(server.file(path)).unwrap());
    for (file, picture) in files.iter_mut().zip(&pictures) {
        file.write_all(&picture[..500]).unwrap();
    }
    server.await_files(&["other.png"]);
    for (file, picture) in files.iter_mut().zip(&pictures) {
        file.write_all(&picture[500..]).unwrap();
    }
    server.await_files(&["edited.png", "new.png", "other.png"]);
    if files[1].metadata().unwrap().created().is_ok() {
        assert_eq!(labels(&server, "edited.png"), json!(["edited.png"]));
    }
}

#[test]
fn an_unplugged_disk_or_an_empty_mount_point_loses_nothing() {
    let mut server = watching(&["a.png", "sub/b.png"]);
    server.get("/images/a.png/thumbnail");
    let before = server.records();
    let unplugged = server.scratch.path().join("unplugged");
    let await_state = |server: &Server, state: &str| {
        wait_until(state, || (server.get("/stats").ok()["watched_folder"] == state).then_some(()));
        server.settle();
    };
    fs::rename(server.pictures(), &unplugged).unwrap();
    await_state(&server, "away");
    server.watch(&[]);
    await_state(&server, "away");
    fs::create_dir(server.pictures()).unwrap();
    server.watch(&[]);
    await_state(&server, "away");
    assert_eq!(server.records(), before);
    assert_eq!(server.get("/images/a.png/thumbnail").status, 200);
    server.get("/images/a.png/file").refused(503, "watched folder");
    fs::rename(&unplugged, server.pictures()).unwrap();
    server.write("c.png", png(4, 0));
    server.await_files(&["a.png", "c.png", "sub/b.png"]);
    assert_eq!((labels(&server, "sub/b.png"), trash(&server).len()), (json!(["sub/b.png"]), 0));
}

#[test]
fn a_sidecar_and_a_name_from_a_mac_are_followed() {
    let server = watching(&["a.png"]);
    server.move_file("a.png", "cafe\u{301}.png");
    server.write("caf\u{e9}.xmp", xmp(r#"xmp:Rating="4""#, ""));
    let await_exif = |exif: Value| {
        wait_until("the sidecar counts", || (server.records().get("caf\u{e9}.png")?["exif"] == exif).then_some(()));
    };
    await_exif(json!({"rating": 4}));
    fs::remove_file(server.file("caf\u{e9}.xmp")).unwrap();
    await_exif(json!({}));
    assert_eq!(server.get("/images/caf%C3%A9.png/file").body, png(0, 0));
}

#[test]
fn an_earlier_import_of_the_folder_gives_up_its_copies_and_an_upload_does_not() {
    let mut server = Server::with_classes(1, 2);
    server.annotate(json!({"ids": ["c0/0.png"], "add": ["mine"]}));
    server.put("twin", &png(0, 1)).ok();
    server.put("uploaded.png", &png(5, 0)).ok();
    server.write("uploaded.png", png(6, 0));
    server.watch(&[]);
    server.settle();
    assert!(!has_copy(&server, &png(0, 0)) && server.log().contains("1 failed"), "{}", server.log());
    assert_eq!(server.get("/images/uploaded.png/file").body, png(5, 0));
    fs::remove_file(server.file("c0/1.png")).unwrap();
    server.move_file("c0/0.png", "moved.png");
    wait_until("it has moved", || server.records().contains_key("moved.png").then_some(()));
    server.settle();
    assert_eq!((labels(&server, "moved.png"), ids(&trash(&server))), (json!(["mine"]), vec!["c0/1.png".to_owned()]));
    assert_eq!(server.get("/images/twin/file").body, png(0, 1));
}

#[test]
fn a_backup_holds_the_labels_and_finds_the_folder_wherever_it_is_next() {
    let server = watching(&["a.png", "b.png"]);
    let archive = server.scratch.path().join("backup.tar");
    fs::write(&archive, server.get("/backup").body).unwrap();
    let mut restored = Server::on_sled();
    assert!(lookalike().arg("restore").arg(&archive).args(&restored.storage).status().unwrap().success());
    assert!(lookalike().arg("verify").args(&restored.storage).status().unwrap().success());
    restored.write("a.png", png(0, 0));
    restored.write("sub/renamed.png", png(1, 0));
    restored.watch(&[]);
    restored.await_files(&["a.png", "sub/renamed.png"]);
    assert_eq!(labels(&restored, "sub/renamed.png"), json!(["b.png"]));
}

#[test]
fn a_wrong_folder_is_refused_at_the_start() {
    let mut server = Server::on_sled();
    let scratch = server.scratch.path().to_str().unwrap().to_owned();
    assert!(server.try_run(&["--watch", &scratch]).unwrap_err().contains("give --data a place outside"));
    assert!(!server.data().exists());
    assert!(server.try_run(&["--watch", &format!("{scratch}/misspelt")]).unwrap_err().contains("is not a folder"));
}
