//! The stores that releases wrote, in migrations/fixtures.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::server::{Server, path_of};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations/fixtures/format-1").join(name)
}

/// Gives `data`, and the `pictures` and `sheet.csv` that it was imported from.
pub fn unpack_folder(into: &Path) {
    tar::Archive::new(std::fs::File::open(fixture("folder.tar")).unwrap()).unpack(into).unwrap();
}

/// Holds a server to what the release answered about the same library: every record, label, rank and distance.
#[track_caller]
pub fn assert_answers_as_released(server: &Server) {
    let released: Value = serde_json::from_slice(&std::fs::read(fixture("answers.json")).unwrap()).unwrap();
    server.settle();
    let mut images = server.get("/images?limit=100").ok()["images"].take();
    for image in images.as_array_mut().unwrap() {
        let id = image["id"].as_str().unwrap().to_owned();
        let rejected = image.as_object_mut().unwrap().remove("rejected").unwrap();
        assert_eq!(image.as_object_mut().unwrap().remove("exif"), Some(json!({})));
        assert_eq!(image.as_object_mut().unwrap().remove("predicted"), Some(json!([])));
        assert_eq!(rejected, if id == "clogs/1.png" { json!(["Größe"]) } else { json!([]) });
        assert_eq!(image["hash"], blake3::hash(&server.get(&format!("{}/file", path_of(&id))).body).to_string());
    }
    assert_eq!(images, released["images"]);
    assert_eq!(server.get("/labels").ok()["labels"], released["labels"]);
    for ranking in released["rankings"].as_array().unwrap() {
        let page = server.query(ranking["query"].clone());
        let hits = page["hits"].as_array().unwrap().iter().map(|hit| json!([hit["id"], hit["distance"]]));
        assert_eq!(Value::from_iter(hits), ranking["hits"], "{}", ranking["query"]);
    }
    let deleted = json!({"id": "boots/0.png", "irrelevant": ["clogs/2.png"]});
    assert_eq!(server.post("/feedback", deleted).status, 200, "the deletion was forgotten");
}
