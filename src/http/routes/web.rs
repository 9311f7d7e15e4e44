//! The bundled page, and the contract that its reference shows.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};

use super::contract::{openapi, openapi_yaml};
use super::pictures::Tag;
use crate::http::fields::Segment;
use crate::http::problem::Problem;
use crate::http::{App, not_found};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/static");
static YAML: LazyLock<String> = LazyLock::new(openapi_yaml);
static JSON: LazyLock<String> = LazyLock::new(|| openapi().to_string());

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", get(async |headers: HeaderMap| file("index.html", &headers)))
        .route("/docs", get(async |headers: HeaderMap| file("reference.html", &headers)))
        .route("/static/{*path}", get(async |Segment(path): Segment, headers: HeaderMap| file(&path, &headers)))
        .route("/openapi.yaml", get(async || ([(header::CONTENT_TYPE, "application/yaml")], YAML.as_str())))
        .route("/openapi.json", get(async || ([(header::CONTENT_TYPE, "application/json")], JSON.as_str())))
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
