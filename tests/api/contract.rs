use std::path::Path;

use crate::support::server::Server;

#[test]
fn openapi_yaml_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("openapi.yaml");
    let served = Server::start(&[]).get("/openapi.yaml").text();
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(&path, &served).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == served,
        "openapi.yaml is stale; run this test with UPDATE_OPENAPI=1"
    );
}

#[test]
fn the_page_is_served_under_a_strict_policy() {
    let page = Server::start(&[]).get("/");
    assert!(page.text().contains("Lookalike"));
    assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
}
