use std::fs;
use std::path::Path;

use lookalike::store;
use serde_json::json;

use crate::support::frozen::{assert_answers_as_released, fixture, unpack_folder};
use crate::support::server::{Server, hit_ids, lookalike};

fn with_copy_of(fixture: &Path) -> Server {
    let server = Server::on_sled();
    for entry in walkdir::WalkDir::new(fixture).into_iter().flatten() {
        let copy = server.data().join(entry.path().strip_prefix(fixture).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)
        } else {
            fs::write(copy, fs::read(entry.path()).unwrap())
        }
        .unwrap();
    }
    server
}

#[test]
fn a_frozen_folder_too_small_for_stored_normalisers_opens_whole() {
    let mut server = with_copy_of(&fixture("small-folder"));
    server.run(&[]);
    server.settle();
    let record = server.get("/images/shoes%2Fgr%C3%B6%C3%9Fe%201.png").ok();
    assert_eq!((&record["labels"], &record["metadata"]), (&json!(["Red"]), &json!({"price": 19.9, "sku": "00123"})));
    let original = server.get("/images/shoes%2Fgr%C3%B6%C3%9Fe%201.png/file").body;
    assert_eq!(record["hash"], blake3::hash(&original).to_string());
    let page = server.call("POST", "/query?descriptor=combined", &[], &original).ok();
    assert_eq!(hit_ids(&page), ["shoes/größe 1.png", "orange.png", "blue.png"]);
    assert_eq!((&page["hits"][0]["distance"], &page["hits"][0]["duplicate"]), (&json!(0.0), &json!(true)));
    assert_eq!(hit_ids(&server.get("/labels/red/suggestions").ok()), ["orange.png"], "blue.png rejected the label");
    server.post("/feedback", json!({"id": "blue.png", "relevant": ["deleted.png"]})).ok();
}

#[test]
fn a_newer_format_is_refused() {
    let mut server = Server::on_sled();
    server.run(&[]);
    fs::write(server.data().join("lookalike-format"), (store::FORMAT + 1).to_string()).unwrap();
    assert!(server.try_run(&[]).unwrap_err().contains("use a newer lookalike"));
}

#[test]
fn a_frozen_folder_opens_whole_and_its_mends_outlast_the_next_import() {
    let mut server = Server::on_sled();
    unpack_folder(server.scratch.path());
    server.run(&[]);
    assert_answers_as_released(&server);
    let sheet = server.scratch.path().join("sheet.csv");
    let pictures = server.pictures();
    let source = [pictures.to_str().unwrap(), "--label-from-folder", "--metadata", sheet.to_str().unwrap()];
    server.run(&source);
    assert_answers_as_released(&server);

    fs::write(&sheet, "id,price\nboots/2.png,7\n").unwrap();
    server.run(&source);
    server.settle();
    assert_eq!(server.record("boots/2.png")["metadata"]["price"], 7);
}

#[test]
fn a_frozen_backup_restores_whole() {
    let mut server = Server::stopped();
    let restored = lookalike().arg("restore").arg(fixture("backup.tar")).args(&server.storage).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&restored.stdout), "restored 68 images\n");
    server.run(&[]);
    assert_answers_as_released(&server);
}
