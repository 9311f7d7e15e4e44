//! Every route. One line registers it, enters it in the OpenAPI contract and says which key it needs.

mod collections;
mod contract;
mod descriptors;
mod duplicates;
mod examples;
mod generators;
mod history;
mod images;
pub mod import;
mod keys;
mod labels;
mod matching;
mod pictures;
mod predictions;
mod search;
mod service;
mod table;
mod transfer;
mod trash;
mod upload;
mod web;

use axum::http::{Method, Uri};
use utoipa_axum::routes;

pub use contract::openapi_yaml;
pub use table::{Rights, RouteTable};

use super::access::Right::{Admin, Public, Read, Write};
use super::not_found;
use super::problem::{Code, Problem};
use super::shapes::encoded;

pub(super) fn all() -> RouteTable {
    let api = RouteTable::default()
        .add_undoable(routes!(upload::upload))
        .add_undoable(routes!(upload::put))
        .add(Read, routes!(images::list))
        .add(Read, routes!(images::get))
        .add_undoable(routes!(images::patch))
        .add_undoable(routes!(images::delete))
        .add_undoable(routes!(images::delete_all))
        .add(Read, routes!(pictures::thumbnail))
        .add(Read, routes!(pictures::preview))
        .add(Write, routes!(pictures::file))
        .add(Read, routes!(pictures::regions))
        .add(Read, routes!(duplicates::list))
        .add_undoable(routes!(duplicates::merge))
        .add_undoable(routes!(duplicates::dismiss))
        .add(Read, routes!(matching::find))
        .add(Read, routes!(search::query))
        .add(Read, routes!(search::batch))
        .add(Read, routes!(search::page))
        .add(Read, routes!(search::similar))
        .add(Read, routes!(search::feedback))
        .add_undoable(routes!(labels::annotate))
        .add(Read, routes!(labels::list))
        .add_undoable(routes!(labels::rename))
        .add(Read, routes!(search::suggestions))
        .add(Read, routes!(predictions::list))
        .add_undoable(routes!(predictions::accept))
        .add(Write, routes!(history::list))
        .add_undoable(routes!(history::undo))
        .add(Write, routes!(trash::list))
        .add(Write, routes!(trash::thumbnail))
        .add_undoable(routes!(trash::restore))
        .add(Write, routes!(trash::erase))
        .add(Write, routes!(trash::empty))
        .add(Write, routes!(trash::compact))
        .add_undoable(routes!(import::import))
        .add(Write, routes!(import::refit))
        .add(Write, routes!(descriptors::declare))
        .add(Write, routes!(descriptors::erase))
        .add(Write, routes!(transfer::export))
        .add(Write, routes!(transfer::backup))
        .add(Read, routes!(service::stats))
        .add(Read, routes!(service::metrics))
        .add_for_server(Admin, routes!(collections::list))
        .add_for_server(Read, routes!(collections::get))
        .add_for_server(Admin, routes!(collections::create))
        .add_for_server(Admin, routes!(collections::erase))
        .add_for_server(Admin, routes!(keys::create))
        .add_for_server(Admin, routes!(keys::list))
        .add_for_server(Admin, routes!(keys::revoke))
        .add_for_server(Public, routes!(service::healthz))
        .add_for_server(Public, routes!(service::readyz));
    web::add_to(api)
}

pub(super) async fn no_route(uri: Uri) -> Problem {
    const ENDINGS: [&str; 7] = ["/thumbnail", "/file", "/similar", "/regions", "/suggestions", "/restore", ""];
    let path = uri.path();
    let hint = ["/images/", "/labels/", "/trash/"].into_iter().find_map(|start| {
        let (base, rest) =
            path.split_once(start).filter(|(base, _)| base.is_empty() || base.starts_with("/collections/"))?;
        let (name, ending) = ENDINGS.into_iter().find_map(|ending| Some((rest.strip_suffix(ending)?, ending)))?;
        let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
        name.contains('/')
            .then(|| format!("a `/` in an id or a label is written %2F: {base}{start}{}{ending}", encoded(&name)))
    });
    not_found(format!("there is no route {path}; {}", hint.as_deref().unwrap_or("/docs lists them all")))
}

pub(super) async fn wrong_method(method: Method, uri: Uri) -> Problem {
    Problem::new(
        Code::MethodNotAllowed,
        format!("{} does not take {method}; the Allow header lists what it takes", uri.path()),
    )
}
