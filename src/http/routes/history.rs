//! The changes that can be undone, and undoing them.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::edit::history::KEPT_DAYS;
use crate::error::Error;
use crate::http::Scope;
use crate::http::extract::{Params, PathSegment};
use crate::http::problem::Problem;
use crate::http::undoable::Undoable;
use crate::http::workers::Lane;
use crate::record::Source;
use crate::search::{PAGE, check_limit};
use crate::store::schema::history::{Action, ChangeId};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct HistoryParams {
    #[param(minimum = 1, maximum = 1000, default = 16)]
    limit: Option<usize>,
    /// Starts with the change before this one. `next` sets it.
    #[param(format = "uint64")]
    before: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub struct History {
    changes: Vec<Change>,
    #[schema(required)]
    next: Option<String>,
    /// What the history takes now.
    bytes: u64,
    limits: HistoryLimits,
}

/// The oldest changes are forgotten when either is passed.
#[derive(Serialize, ToSchema)]
struct HistoryLimits {
    days: u64,
    bytes: u64,
}

#[derive(Serialize, ToSchema)]
struct Change {
    /// As in the `Lookalike-Change` header.
    id: String,
    #[schema(format = DateTime)]
    time: String,
    action: Action,
    source: Source,
    /// How many images it changed.
    images: usize,
}

/// The changes that can be undone, the newest first
#[utoipa::path(get, path = "/history", tag = "History", operation_id = "list_changes", params(HistoryParams),
    responses((status = 200, description = "A page of changes", body = History)))]
pub async fn list(scope: Scope, Params(params): Params<HistoryParams>) -> Result<Json<History>, Problem> {
    let limit = check_limit(params.limit.unwrap_or(PAGE))?;
    let history = scope.run(Lane::Search, move |library| library.history(params.before.map(ChangeId), limit)).await?;
    let last = history.changes.last().filter(|_| history.has_more);
    let next = last.map(|(id, _)| format!("{}/history?limit={limit}&before={}", scope.base, id.0));
    let changes = history.changes.into_iter().map(|(id, summary)| Change {
        id: id.0.to_string(),
        time: summary.time.to_iso_8601(),
        action: summary.action,
        source: summary.source,
        images: summary.images,
    });
    let limits = HistoryLimits { days: KEPT_DAYS, bytes: scope.library.engine().settings.history_bytes };
    Ok(Json(History { changes: changes.collect(), next, bytes: history.bytes, limits }))
}

/// An image whose edits were taken back in part counts in both.
#[derive(Serialize, ToSchema)]
pub struct Undone {
    /// The images in which something was taken back.
    undone: usize,
    /// The images in which something stays, because it was changed again or erased since.
    skipped: usize,
}

/// Take a change back
///
/// A label or a key that something later changed again is left alone. The undo is a change too, and can be undone.
#[utoipa::path(post, path = "/history/{id}/undo", tag = "History", params(("id" = String, Path)),
    responses((status = 200, description = "How much was taken back", body = Undone)))]
pub async fn undo(scope: Scope, PathSegment(id): PathSegment) -> Result<Undoable<Json<Undone>>, Problem> {
    let change = ChangeId(id.parse().map_err(|_| Error::NoChange { id })?);
    let written = scope.run(Lane::Write, move |library| library.undo(change)).await?;
    Ok(Undoable::new(written, |total| Json(Undone { undone: total.undone, skipped: total.skipped })))
}
