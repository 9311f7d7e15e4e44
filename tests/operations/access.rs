//! Keys, and the guards of a server without one.

use itertools::Itertools;
use serde_json::json;

use crate::support::pictures::png;
use crate::support::server::{Server, lookalike, path_of};
use crate::tools::{Wire, assert_says, outcome};

const FULL: &str = "full-secret";
const READ: &str = "read-secret";
const OPEN: [&str; 2] = ["get /healthz", "get /readyz"];
/// Written out here, so that a new route cannot come under the read key unnoticed.
const READABLE: [&str; 17] = [
    "get /duplicates",
    "get /images",
    "get /images/{id}",
    "get /images/{id}/regions",
    "get /images/{id}/similar",
    "get /images/{id}/thumbnail",
    "get /labels",
    "get /labels/{label}/suggestions",
    "get /metrics",
    "get /predictions",
    "get /query/{search_id}",
    "get /stats",
    "post /feedback",
    "post /match",
    "post /preview",
    "post /query",
    "post /query/batch",
];
const FOR_THE_OWNER: [&str; 6] = [
    "delete /collections/{collection}",
    "delete /keys/{id}",
    "get /collections",
    "get /keys",
    "post /keys",
    "put /collections/{collection}",
];

/// Each operation of the contract: its name as above, its method and a path that leads to it.
fn operations(server: &Server) -> Vec<(String, String, String)> {
    let (contract, mut all) = (server.get("/openapi.json").ok(), Vec::new());
    for (route, methods) in contract["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            all.push((format!("{method} {route}"), method.to_uppercase(), route.replace(['{', '}'], "")));
        }
    }
    assert!(all.len() > OPEN.len() + READABLE.len());
    all
}

#[test]
fn every_route_asks_for_the_right_key() {
    let mut server = Server::start(&["--api-key", FULL, "--read-key", READ, "--log-level", "debug"]);
    server.key = Some(FULL.into());
    let mut keys = vec![(READ.to_owned(), "default", "read")];
    for (collection, access) in ["default", "collection", "other"].into_iter().cartesian_product(["read", "write"]) {
        server.create(collection);
        keys.push((server.add_key(collection, access)["key"].as_str().unwrap().to_owned(), collection, access));
    }
    let revoked = server.add_key("collection", "write");
    server.call("DELETE", &format!("/keys/{}", revoked["id"].as_str().unwrap()), &[], &[]).ok();
    let revoked = format!("Bearer {}", revoked["key"].as_str().unwrap());
    assert!(!server.get("/keys").text().contains(&keys[1].0));
    server.key = None;

    // The owner's erasure of the collection comes last.
    let in_order = operations(&server).into_iter().sorted_by_key(|(name, ..)| name == FOR_THE_OWNER[0]);
    for (name, method, path) in in_order {
        let answer =
            |path: &str, authorization: &str| server.call(&method, path, &[("authorization", authorization)], b"{}");
        let refusal = |authorization: &str| {
            Some(answer(&path, authorization).status).filter(|status| [401, 403].contains(status))
        };
        let is_open = OPEN.contains(&&*name);
        let is_readable = READABLE.contains(&&*name.replace("/collections/{collection}/", "/"))
            || name == "get /collections/{collection}";
        let addressed = if name.contains("{collection}") { "collection" } else { "default" };
        assert_eq!(server.call(&method, &path, &[], b"{}").status == 401, !is_open, "{name}");
        for wrong in ["Bearer ", "Bearer full-secre", "Bearer full-secret2", "Basic full-secret", FULL, &revoked] {
            assert_eq!(refusal(wrong), (!is_open).then_some(401), "{name} with {wrong}");
        }
        for (key, collection, access) in &keys {
            let authorization = format!("Bearer {key}");
            let may =
                !FOR_THE_OWNER.contains(&&*name) && *collection == addressed && (is_readable || *access == "write");
            assert_eq!(refusal(&authorization), (!is_open && !may).then_some(403), "{name}, {access} {collection}");
            if addressed == "collection" && *collection != addressed {
                let of_none = answer(&path.replacen("/collections/collection", "/collections/none", 1), &authorization);
                assert_eq!(
                    of_none.text(),
                    answer(&path, &authorization).text(),
                    "{name} tells which collections exist"
                );
            }
        }
        assert_eq!(refusal(&format!("bearer {FULL}")), None, "{name}");
    }
    assert!(keys.iter().all(|(key, ..)| !server.log().contains(key)));
    assert_eq!(server.call("HEAD", "/backup", &[("authorization", &format!("Bearer {READ}"))], &[]).status, 403);
    assert_eq!(server.get("/").status, 200);
    server.get(&format!("/stats?key={FULL}")).refused(401, "Authorization");
    assert!(!server.log().contains("secret"));
}

#[test]
fn a_server_that_lets_everyone_in_makes_no_keys() {
    Server::start(&[]).post("/keys", json!({"collection": "default", "access": "read"})).refused(403, "--api-key");
}

#[test]
fn a_public_address_needs_a_key() {
    let server = Server::stopped();
    let serve = |options: &[&str]| outcome(lookalike().args(&server.storage).args(options)).unwrap_err();
    assert_says(&serve(&["--listen", "0.0.0.0:0"]), "--no-auth");
    assert_says(&serve(&["--listen", "0.0.0.0:0", "--api-key", ""]), "not empty");
    assert_says(&serve(&["--listen", "127.0.0.1:0", "--read-key", READ]), "--api-key");
    assert!(!server.data().exists());
}

#[test]
fn a_foreign_page_reaches_no_route_of_a_keyless_server() {
    let server = Server::start(&["--allow-host", "photos.test"]);
    let foreign: [&[(&str, &str)]; 6] = [
        &[("origin", "https://other.test"), ("sec-fetch-site", "cross-site")],
        &[("origin", "https://other.test")],
        &[("origin", "null")],
        &[("sec-fetch-site", "same-site")],
        &[("host", "rebound.test"), ("sec-fetch-site", "same-origin")],
        &[("host", "127.0.0.1.rebound.test")],
    ];
    for (name, method, path) in operations(&server).into_iter().filter(|(name, ..)| !OPEN.contains(&&**name)) {
        for headers in foreign {
            let answer = server.call(&method, &path, headers, b"{}");
            assert_eq!((answer.status, answer.header("access-control-allow-origin")), (403, ""), "{name} {headers:?}");
        }
    }
    let own = [("origin", &*server.url), ("sec-fetch-site", "none"), ("host", "localhost:1"), ("host", "photos.test")];
    for header in own {
        let answer = server.call("GET", "/images", &[header], &[]);
        assert_eq!((answer.status, answer.header("cross-origin-resource-policy")), (200, "same-origin"));
    }
}

#[test]
fn cors_lets_in_the_named_origin_alone() {
    const SHOP: &str = "https://shop.test";
    let server = Server::start(&["--cors-origin", SHOP]);
    let from = |origin, method| {
        let headers = [("origin", origin), ("sec-fetch-site", "cross-site"), ("access-control-request-method", "PUT")];
        let answer = server.call(method, "/images", &headers, &[]);
        (answer.status, answer.header("access-control-allow-origin").to_owned())
    };
    assert_eq!([from(SHOP, "OPTIONS"), from(SHOP, "GET")], [(200, SHOP.to_owned()), (200, SHOP.to_owned())]);
    assert_eq!(from("https://shop.test.other.test", "GET"), (403, String::new()));
    assert_eq!(from("https://other.test", "OPTIONS").1, "");
}

#[test]
fn an_id_is_no_path_and_an_original_has_its_true_type() {
    let (server, picture) = (Server::start(&[]), png(0, 0));
    let absolute = server.scratch.path().join("escaped.html");
    for id in ["../escaped.html", "../../escaped.html", absolute.to_str().unwrap()] {
        server.put(id, &picture).ok();
        let file = server.get(&format!("{}/file", path_of(id)));
        assert_eq!((file.header("content-type"), file.header("x-content-type-options")), ("image/png", "nosniff"));
        assert_says(file.header("content-disposition"), "escaped.png");
    }
    let mut files = walkdir::WalkDir::new(server.scratch.path()).into_iter().flatten();
    assert!(!files.any(|file| file.file_name().to_string_lossy().contains("escaped")));
    server.post("/query", json!({"image": format!("{}/stats", server.url)})).refused(400, "not as text or a URL");
}

#[test]
fn a_client_that_sends_its_whole_body_first_still_sees_the_refusal() {
    let body = vec![0; 30 << 20];
    for (options, status) in [(["--api-key", FULL], "401"), (["--max-megabytes", "1"], "413")] {
        let server = Server::start(&options);
        let mut wire = Wire::request(&server, "PUT /images/a", body.len());
        wire.send(&body);
        assert_says(&wire.rest(), &format!("HTTP/1.1 {status}"));
    }
}
