//! Collections and keys that one server makes, seen from another.

use serde_json::json;

use crate::support::pictures::png;
use crate::support::server::{hit_ids, wait_until};
use crate::support::services::Database;
use crate::{POSTGRES, agree, serve};

#[test]
#[ignore = "needs .ci/services"]
fn every_server_follows_collections_keys_and_descriptors() {
    let _running = POSTGRES.read();
    let database = Database::create();
    let [one, other] = ["memory", "postgres"].map(|index| {
        let mut server = serve(&database, &["--api-key", "owner", "--index", index]);
        server.key = Some("owner".into());
        server
    });
    let shop = one.create("shop");
    other.within("shop").put("a", &png(0, 0)).ok();
    shop.put("b", &png(0, 1)).ok();
    agree(&shop, &other.within("shop"));

    let key = one.add_key("shop", "write");
    let mut customer = other.within("shop");
    customer.key = key["key"].as_str().map(Into::into);
    wait_until("the key is honoured", || (customer.get("/stats").status == 200).then_some(()));
    shop.call("PUT", "/descriptors/own", &[], br#"{"dimensions": 1, "metric": "euclidean"}"#).ok();
    for (id, number) in [("a", 1), ("b", 2)] {
        customer.patch(id, json!({"vectors": {"own": [number]}})).ok();
    }
    let first = customer.query(json!({"vector": [5], "descriptor": "own", "limit": 1}));
    agree(&shop, &customer);
    assert_eq!([&first, &shop.get(first["next"].as_str().unwrap()).ok()].map(hit_ids), [["b"], ["a"]]);
    one.get(&format!("/query/{}", first["search_id"].as_str().unwrap())).refused(410, "");

    one.call("DELETE", &format!("/keys/{}", key["id"].as_str().unwrap()), &[], &[]).ok();
    wait_until("the key is refused", || (customer.get("/stats").status == 401).then_some(()));

    shop.call("DELETE", "", &[], &[]).ok();
    other.within("shop").put("late", &png(0, 2)).refused(404, "");
    wait_until("the collection is gone", || (other.within("shop").get("/stats").status == 404).then_some(()));
    assert_eq!(other.create("shop").get("/images").ok()["total"], 0);
}
