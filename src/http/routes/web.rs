//! The bundled page, and the contract that its reference shows.

use std::sync::LazyLock;

use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};

use super::RouteTable;
use super::contract::{openapi, openapi_yaml};
use super::pictures::Tag;
use crate::http::extract::PathSegment;
use crate::http::not_found;
use crate::http::problem::Problem;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/static");
static YAML: LazyLock<String> = LazyLock::new(openapi_yaml);
static JSON: LazyLock<String> = LazyLock::new(|| openapi().to_string());

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn add_to(routes: RouteTable) -> RouteTable {
    routes
        .add_page("/", async |headers: HeaderMap| file("index.html", &headers))
        .add_page("/collections/{collection}/", async |headers: HeaderMap| file("index.html", &headers))
        .add_page("/docs", async |headers: HeaderMap| file("reference.html", &headers))
        .add_page("/static/{*path}", async |PathSegment(path): PathSegment, headers: HeaderMap| file(&path, &headers))
        .add_page("/openapi.yaml", async || ([(header::CONTENT_TYPE, "application/yaml")], YAML.as_str()))
        .add_page("/openapi.json", async || ([(header::CONTENT_TYPE, "application/json")], JSON.as_str()))
}

fn file(path: &str, headers: &HeaderMap) -> Result<Response, Problem> {
    let contents = FILES.get_file(path).ok_or_else(|| not_found("the page has no such file"))?.contents();
    let media_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    let tag = Tag::new(&blake3::hash(contents), "");
    let response = if tag.is_known(headers) { tag.not_modified() } else { tag.on(media_type, contents.into()) };
    Ok(([(header::CONTENT_SECURITY_POLICY, POLICY), (header::REFERRER_POLICY, "no-referrer")], response)
        .into_response())
}
