//! Every route. Each is registered together with its entry in the OpenAPI contract.

mod contract;
mod images;
pub mod import;
mod labels;
mod pictures;
mod search;
mod service;
mod transfer;
mod upload;
mod web;

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, Uri};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use contract::openapi_yaml;

use super::problem::{Code, Problem};
use super::shapes::encoded;
use super::{App, not_found};

fn documented() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::default()
        .routes(routes!(upload::upload))
        .routes(routes!(images::list))
        .routes(routes!(upload::put, images::get, images::patch, images::delete))
        .routes(routes!(pictures::thumbnail))
        .routes(routes!(pictures::file))
        .routes(routes!(pictures::regions))
        .routes(routes!(images::duplicates))
        .routes(routes!(search::query))
        .routes(routes!(search::page))
        .routes(routes!(search::similar))
        .routes(routes!(search::feedback))
        .routes(routes!(labels::annotate))
        .routes(routes!(labels::list))
        .routes(routes!(labels::rename))
        .routes(routes!(search::suggestions))
        .routes(routes!(import::import))
        .routes(routes!(import::refit))
        .routes(routes!(transfer::export))
        .routes(routes!(transfer::backup))
        .routes(routes!(service::stats))
        .routes(routes!(service::metrics))
        .routes(routes!(service::healthz))
        .routes(routes!(service::readyz))
}

pub(super) fn all() -> Router<Arc<App>> {
    Router::from(documented()).merge(web::routes()).fallback(no_route).method_not_allowed_fallback(wrong_method)
}

async fn no_route(uri: Uri) -> Problem {
    const ENDINGS: [&str; 6] = ["/thumbnail", "/file", "/similar", "/regions", "/suggestions", ""];
    let path = uri.path();
    let hint = ["/images/", "/labels/"].into_iter().find_map(|start| {
        let rest = path.strip_prefix(start)?;
        let (name, ending) = ENDINGS.into_iter().find_map(|ending| Some((rest.strip_suffix(ending)?, ending)))?;
        let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
        name.contains('/')
            .then(|| format!("a `/` in an id or a label is written %2F: {start}{}{ending}", encoded(&name)))
    });
    not_found(format!("there is no route {path}; {}", hint.as_deref().unwrap_or("/docs lists them all")))
}

async fn wrong_method(method: Method, uri: Uri) -> Problem {
    Problem::new(
        Code::MethodNotAllowed,
        format!("{} does not take {method}; the Allow header lists what it takes", uri.path()),
    )
}
