//! Creating, listing and erasing collections.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use crate::collections::Collections;
use crate::error;
use crate::http::extract::{JsonBody, NoParams, Params, PathSegment};
use crate::http::problem::Problem;
use crate::http::workers::Lane;
use crate::http::{Scope, State};
use crate::library::Library;

/// Runs a use case of the whole server on the blocking pool.
pub async fn run<T: Send + 'static>(
    app: &State,
    work: impl FnOnce(&Collections) -> error::Result<T> + Send + 'static,
) -> Result<T, Problem> {
    let collections = app.collections.clone();
    Ok(app.workers.run(Lane::Write, move || work(&collections)).await??)
}

#[derive(Serialize, ToSchema)]
pub struct Collection {
    name: String,
    /// Null if it cannot be opened; its own routes then say why.
    #[schema(required)]
    images: Option<usize>,
}

impl Collection {
    fn new(name: String, library: Option<Arc<Library>>) -> Self {
        Self { name, images: library.map(|library| library.catalog().summary().images) }
    }
}

#[derive(Serialize, ToSchema)]
pub struct CollectionList {
    collections: Vec<Collection>,
    /// Always null: they come in one page.
    #[schema(required)]
    next: Option<String>,
}

/// Every collection, with its number of images
#[utoipa::path(get, path = "/collections", tag = "Collections", operation_id = "list_collections",
    responses((status = 200, description = "In the order of their names", body = CollectionList)))]
pub async fn list(app: State, _: Params<NoParams>) -> Result<Json<CollectionList>, Problem> {
    run(&app, |all| {
        let shown = all.all().into_iter().map(|one| Collection::new(one.name.to_string(), all.library(&one).ok()));
        Ok(Json(CollectionList { collections: shown.collect(), next: None }))
    })
    .await
}

/// One collection
///
/// Its page is at the same path with a `/` at the end.
#[utoipa::path(get, path = "/collections/{collection}", tag = "Collections", operation_id = "get_collection",
    params(("collection" = String, Path)), responses((status = 200, description = "It exists", body = Collection)))]
pub async fn get(scope: Scope, PathSegment(name): PathSegment) -> Json<Collection> {
    Json(Collection::new(name, Some(scope.library)))
}

/// Create a collection
#[utoipa::path(put, path = "/collections/{collection}", tag = "Collections", operation_id = "create_collection",
    params(("collection" = String, Path)), responses(
    (status = 201, description = "Created", body = Collection),
    (status = 200, description = "It was there already", body = Collection),
))]
pub async fn create(
    app: State,
    PathSegment(name): PathSegment,
    _: JsonBody<NoParams>,
) -> Result<(StatusCode, Json<Collection>), Problem> {
    run(&app, |all| {
        let (library, is_new) = all.create(&name)?;
        Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(Collection::new(name, Some(library)))))
    })
    .await
}

/// Erase a collection, with its pictures, history and keys
///
/// This cannot be undone. `default` always exists.
#[utoipa::path(delete, path = "/collections/{collection}", tag = "Collections", operation_id = "erase_collection",
    params(("collection" = String, Path)), responses((status = 204, description = "Erased")))]
pub async fn erase(app: State, PathSegment(name): PathSegment, _: Params<NoParams>) -> Result<StatusCode, Problem> {
    run(&app, move |all| all.erase(&name)).await.map(|()| StatusCode::NO_CONTENT)
}
