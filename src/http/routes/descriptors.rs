//! Descriptors whose vectors the caller brings.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::descriptor::CallerMetric;
use crate::http::Scope;
use crate::http::extract::{JsonBody, NoParams, Params, PathSegment};
use crate::http::problem::Problem;
use crate::http::workers::Lane;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    #[schema(minimum = 1, maximum = 4096)]
    dimensions: usize,
    metric: CallerMetric,
}

#[derive(Serialize, ToSchema)]
pub struct Declared {
    name: String,
    dimensions: usize,
    metric: CallerMetric,
}

/// Declare a descriptor whose vectors you bring
///
/// If it exists with other dimensions or another metric, the answer is 409. `GET /stats` lists all descriptors.
#[utoipa::path(put, path = "/descriptors/{name}", tag = "Vectors", operation_id = "declare_descriptor",
    params(("name" = String, Path)), request_body = Declaration, responses(
    (status = 201, description = "Created", body = Declared),
    (status = 200, description = "It was there already", body = Declared),
))]
pub async fn declare(
    scope: Scope,
    PathSegment(name): PathSegment,
    JsonBody(Declaration { dimensions, metric }): JsonBody<Declaration>,
) -> Result<(StatusCode, Json<Declared>), Problem> {
    let declared = Declared { name: name.clone(), dimensions, metric };
    let is_new = scope.run(Lane::Write, move |library| library.declare_descriptor(name, dimensions, metric)).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(declared)))
}

/// Erase one of your descriptors, with all its vectors
///
/// This cannot be undone. `GET /export?format=npy` saves them first.
#[utoipa::path(delete, path = "/descriptors/{name}", tag = "Vectors", operation_id = "drop_descriptor",
    params(("name" = String, Path)), responses((status = 204, description = "Erased")))]
pub async fn erase(scope: Scope, PathSegment(name): PathSegment, _: Params<NoParams>) -> Result<StatusCode, Problem> {
    scope.run(Lane::Write, |library| library.drop_descriptor(name)).await.map(|()| StatusCode::NO_CONTENT)
}
