use std::fs;
use std::path::Path;

use lookalike::descriptor::Kind;
use lookalike::store::{self, Change, Vector};
use serde_json::json;

use crate::support::server::{Server, hit_ids};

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
fn every_frozen_store_opens_whole() {
    for format in 1..=store::FORMAT {
        let mut server =
            with_copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("migrations/fixtures/format-{format}/small-folder")));
        server.run(&[]);
        server.settle();
        let record = server.get("/images/shoes%2Fgr%C3%B6%C3%9Fe%201.png").ok();
        assert_eq!(
            (&record["labels"], &record["metadata"]),
            (&json!(["Red"]), &json!({"price": 19.9, "sku": "00123"}))
        );
        let original = server.get("/images/shoes%2Fgr%C3%B6%C3%9Fe%201.png/file").body;
        assert_eq!(record["hash"], blake3::hash(&original).to_string());
        let page = server.call("POST", "/query?descriptor=combined", &[], &original).ok();
        assert_eq!(hit_ids(&page), ["shoes/größe 1.png", "orange.png", "blue.png"]);
        assert_eq!((&page["hits"][0]["distance"], &page["hits"][0]["duplicate"]), (&json!(0.0), &json!(true)));
        assert_eq!(hit_ids(&server.get("/labels/red/suggestions").ok()), ["orange.png"], "blue.png rejected the label");
        server.post("/feedback", json!({"id": "blue.png", "relevant": ["deleted.png"]})).ok();
    }
}

#[test]
fn a_newer_format_is_refused() {
    let mut server = Server::on_sled();
    server.run(&[]);
    fs::write(server.data().join("lookalike-format"), (store::FORMAT + 1).to_string()).unwrap();
    assert!(server.try_run(&[]).unwrap_err().contains("use a newer lookalike"));
}

#[test]
fn missing_and_older_descriptors_are_recomputed_and_judgements_stay() {
    let mut server = Server::on_sled();
    crate::support::pictures::write_classes(&server.pictures(), 4, 25);
    server.run(&[server.pictures().to_str().unwrap()]);
    server.settle();
    server.post("/annotate", json!({"ids": ["c0/0.png"], "add": ["a"]})).ok();
    server.post("/annotate", json!({"ids": ["c0/1.png"], "reject": ["a"]})).ok();
    let before = server.ranking("c0/0.png", "combined");
    server.kill();

    let records = store::local::open(&server.data()).unwrap().records;
    let outdated = records.page("", 1000).unwrap().into_iter().map(|mut image| {
        image.vectors.retain(|vector| !matches!(vector.kind, Kind::Mth | Kind::Layout));
        image.vectors.push(Vector::new(Kind::Mth, 0, &[0.5, 0.5]));
        Change::Put(image)
    });
    records.begin().unwrap().commit(&outdated.collect::<Vec<_>>()).unwrap();
    drop(records);

    crate::support::server::wait_until("sled has let go of its file", || server.try_run(&[]).ok());
    assert_eq!(hit_ids(&server.query(json!({"id": "c0/0.png"}))).len(), 16, "it serves meanwhile");
    server.settle();
    assert_eq!(server.ranking("c0/0.png", "combined"), before);
    assert!(server.log().contains("computed the missing descriptors"));
    let suggested = hit_ids(&server.get("/labels/a/suggestions?limit=1000").ok());
    assert!(suggested.len() == 98 && !suggested.contains(&"c0/1.png".to_owned()));
}
