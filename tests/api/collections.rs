//! Collections are walls.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::pictures::{png, write_classes};
use crate::support::server::{Server, hit_ids, ids, lookalike, wait_until};

const OWNER: &str = "owner-secret";

fn listed(server: &Server) -> Vec<String> {
    ids(&server.joined(server.get("/images?limit=1").ok(), "images"))
}

fn sizes(server: &Server) -> Value {
    let all = server.get("/collections").ok();
    all["collections"].as_array().unwrap().iter().map(|one| json!([one["name"], one["images"]])).collect()
}

fn start_with_key(mut server: Server) -> Server {
    server.key = Some(OWNER.into());
    server.run(&["--api-key", OWNER]);
    server
}

#[test]
fn nothing_of_one_shows_through_another() {
    let server = Server::start(&[]);
    let [one, other] = ["one", "Müller & Co/2"].map(|name| server.create(name));
    for (id, seed) in [("a", 0), ("b", 1), ("copy", 0)] {
        one.put(id, &png(1, seed)).ok();
    }
    let change = one.annotate(json!({"ids": ["a"], "add": ["Secret"]})).change();
    one.call("DELETE", "/images/b?trash=true", &[], &[]).ok();
    one.call("PUT", "/descriptors/own", &[], br#"{"dimensions": 2, "metric": "cosine"}"#).ok();
    let search = one.query(json!({"id": "a"}))["search_id"].clone();
    let hash = one.record("a")["hash"].clone();

    for outside in [&other, &server] {
        let announced = outside.post("/import", json!({"entries": [{"id": "a", "hash": hash}]})).ok();
        assert_eq!(announced["images"][0]["status"], "needed");
        outside.undo(&change).refused(404, "");
        assert_eq!(outside.get("/history").ok()["changes"], json!([]));
        assert_eq!(outside.put("x", &png(1, 0)).status, 201);
        outside.get(&format!("/query/{}", search.as_str().unwrap())).refused(410, "");
        outside.post("/feedback", json!({"search_id": search, "relevant": ["x"]})).refused(410, "");
        outside.get("/images/a").refused(404, "");
        outside.post("/query", json!({"id": "x", "descriptor": "own"})).refused(400, "own");
        assert_eq!(outside.get("/duplicates").ok()["groups"], json!([]));
        assert_eq!(outside.get("/labels").ok()["labels"], json!([]));
        assert_eq!(outside.get("/trash").ok()["images"], json!([]));
        assert_eq!(outside.get("/stats").ok()["images"], 1);
        assert_eq!(outside.get("/export").text().lines().count(), 1);
        assert_eq!(hit_ids(&outside.call("POST", "/query", &[], &png(1, 0)).ok()), ["x"]);
        outside.annotate(json!({"ids": ["x"], "add": ["secret"]}));
        assert_eq!(outside.record("x")["labels"], json!(["secret"]));
        outside.delete("x").ok();
        outside.call("POST", "/compact", &[], &[]).ok();
    }
    assert_eq!(one.get("/images/a/file").body, png(1, 0));
    assert_eq!(one.get("/duplicates").ok()["groups"], json!([["a", "copy"]]));
    assert!(!other.get("/metrics").text().contains("requests"));
}

#[test]
fn every_link_stays_in_its_collection() {
    let mut server = Server::stopped();
    // For `/match`, which needs a table.
    server.variables.clear();
    server.run(&[]);
    let shop = server.create("a shop");
    for seed in 0..6 {
        shop.put(&format!("{seed}"), &png(seed % 2, 0)).ok();
    }
    for id in ["4", "5"] {
        shop.call("DELETE", &format!("/images/{id}?trash=true"), &[], &[]).ok();
    }
    let mut links = Vec::new();
    for (path, list) in [("images", "images"), ("trash", "images"), ("images/0/similar", "hits")] {
        let page = shop.get(&format!("/{path}?limit=1")).ok();
        links.extend([page["next"].clone(), page[list][0]["thumbnail"].clone()]);
    }
    links.extend(["history", "duplicates"].map(|path| shop.get(&format!("/{path}?limit=1")).ok()["next"].clone()));
    links.push(shop.patch("0", json!({"labels": ["x"]})).ok()["thumbnail"].clone());
    links.push(
        shop.post("/query/batch", json!({"queries": [{"id": "0", "limit": 1}]})).ok()["results"][0]["next"].clone(),
    );
    links.push(shop.post("/match", json!({"id": "0"})).ok()["matches"][0]["thumbnail"].clone());
    for link in links.iter().map(|link| link.as_str().unwrap()) {
        assert!(link.starts_with("/collections/a%20shop/"), "{link}");
        assert_eq!(server.get(link).status, 200, "{link}");
    }
    assert!(shop.get("/").text().contains("Lookalike"));
    shop.get("/images/a/b").refused(404, "/collections/a%20shop/images/a%2Fb");
}

#[test]
fn a_collection_is_erased_whole_and_its_name_starts_afresh() {
    let mut server = start_with_key(Server::stopped());
    assert_eq!([201, 200], [(); 2].map(|()| server.within("shop").call("PUT", "", &[], &[]).status));
    let mut shop = server.within("shop");
    shop.key = server.add_key("shop", "write")["key"].as_str().map(Into::into);
    shop.put("confidential-name", &png(1, 1)).ok();
    server.create("stays").put("a", &png(1, 1)).ok();
    let holds = |server: &Server, text: &str| {
        server.stored_bytes().iter().any(|(_, bytes)| memchr::memmem::find(bytes, text.as_bytes()).is_some())
    };
    assert!(holds(&server, "confidential-name") && !holds(&server, shop.key.as_ref().unwrap()));

    server.within("shop").call("DELETE", "", &[], &[]).ok();
    assert!(!holds(&server, "confidential-name"));
    server.within("shop").get("/images").refused(404, "shop");
    server.within("shop").call("DELETE", "", &[], &[]).refused(404, "shop");
    server.within("default").call("DELETE", "", &[], &[]).refused(422, "always exists");
    assert_eq!(listed(&server.create("shop")), [""; 0]);
    shop.get("/images").refused(401, "key");

    server.run(&["--api-key", OWNER]);
    assert_eq!(sizes(&server), json!([["default", 0], ["shop", 0], ["stays", 1]]));
    assert_eq!(server.within("stays").get("/images/a/file").body, png(1, 1));
    assert_eq!(server.get("/keys").ok()["keys"], json!([]));
}

#[test]
fn many_collections_take_writes_at_once_and_outlast_a_kill() {
    const COUNT: u64 = 40;
    let mut server = Server::start(&[]);
    let created = std::thread::scope(|scope| {
        let fill = |writer: u64| {
            let mut created = 0;
            for number in 0..COUNT {
                let collection = server.within(&format!("{number:02}"));
                created += u64::from(collection.call("PUT", "", &[], &[]).status == 201);
                collection.put(&format!("{writer}"), &png(writer, number)).ok();
            }
            created
        };
        [0, 1, 2].map(|writer| scope.spawn(move || fill(writer))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(created.iter().sum::<u64>(), COUNT);
    server.within("00").annotate(json!({"ids": ["0"], "add": ["late"]}));
    server.run(&[]);
    let expected = (0..COUNT).map(|number| json!([format!("{number:02}"), 3])).chain([json!(["default", 0])]);
    assert_eq!(sizes(&server), expected.collect::<Value>());
    assert_eq!(server.within("00").record("0")["labels"], json!(["late"]));
    assert_eq!(server.within("39").get("/images/2/file").body, png(2, 39));
}

#[test]
fn commands_take_a_collection() {
    let mut server = Server::stopped();
    let folder = server.pictures();
    write_classes(&folder, 2, 2);
    server.run(&[folder.to_str().unwrap(), "--collection", "served"]);
    wait_until("the import ends", || server.log().contains(" imported ").then_some(()));
    let refused = server.import(&folder, &["--collection", "sent"]);
    assert!(String::from_utf8_lossy(&refused.stderr).contains("sent") && !refused.status.success());
    server.create("sent");
    assert!(server.import(&folder, &["--collection", "sent"]).status.success());
    assert_eq!(sizes(&server), json!([["default", 0], ["sent", 4], ["served", 4]]));
}

fn restore(archive: &Path, into: &Server, options: &[&str]) -> bool {
    lookalike().arg("restore").arg(archive).args(&into.storage).args(options).output().unwrap().status.success()
}

#[test]
fn a_backup_holds_the_whole_server_only_for_its_owner() {
    let server = start_with_key(Server::stopped());
    server.put("root", &png(0, 0)).ok();
    for (class, name) in (1..).zip(["one", "two"]) {
        let collection = server.create(name);
        collection.put(name, &png(class, 0)).ok();
        collection.annotate(json!({"ids": [name], "add": [name]}));
    }
    let [of_default, of_one] = ["default", "one"].map(|name| server.add_key(name, "write")["key"].clone());
    let save = |name: &str, key: &str, options: &[&str]| {
        let file = server.scratch.path().join(name);
        let mut backup = lookalike();
        backup.arg("backup").arg(&file).args(["--url", &server.url, "--api-key", key]).args(options);
        assert!(backup.output().unwrap().status.success());
        file
    };
    let whole = save("whole.tar", OWNER, &[]);

    // Into a data folder too, so that a database's backup is seen to cross over.
    for empty in [Server::stopped(), Server::on_sled()] {
        assert!(restore(&whole, &empty, &[]));
        let restored = start_with_key(empty);
        assert_eq!(sizes(&restored), sizes(&server));
        assert_eq!(restored.get("/keys").ok(), server.get("/keys").ok());
        let mut one = restored.within("one");
        one.key = of_one.as_str().map(Into::into);
        assert_eq!(one.get("/history").ok(), server.within("one").get("/history").ok());
        assert_eq!(one.get("/images/one/file").body, png(1, 0));
    }

    let pieced = Server::stopped();
    assert!(restore(&save("default.tar", of_default.as_str().unwrap(), &[]), &pieced, &[]));
    let single = save("one.tar", of_one.as_str().unwrap(), &["--collection", "one"]);
    assert!(restore(&single, &pieced, &["--collection", "renamed"]));
    assert!(restore(&whole, &pieced, &["--collection", "two"]));
    assert!(!restore(&single, &pieced, &["--collection", "two"]));
    assert!(!restore(&whole, &pieced, &["--collection", "three"]));
    let pieced = start_with_key(pieced);
    assert_eq!(sizes(&pieced), json!([["default", 1], ["renamed", 1], ["two", 1]]));
    assert_eq!(pieced.get("/keys").ok()["keys"], json!([]));
    assert_eq!(pieced.within("renamed").record("one")["labels"], json!(["one"]));
    assert_eq!(pieced.within("two").get("/images/two/file").body, png(2, 0));
}
