//! Giving labels, listing them and renaming them.

use axum::Json;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::edit::labels::{Judged, LabelEdit, Renamed};
use crate::http::Scope;
use crate::http::extract::{JsonBody, Params, PathSegment};
use crate::http::list::{List, write_json};
use crate::http::problem::Problem;
use crate::http::sent_filter::SentFilter;
use crate::http::undoable::Undoable;
use crate::http::workers::Lane;
use crate::library::Targets;
use crate::record::Label;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AnnotateRequest {
    ids: Option<Vec<String>>,
    /// In place of `ids`: all that were judged relevant in this search. The irrelevant ones reject the added labels.
    search_id: Option<String>,
    /// In place of `ids`, for a caller that keeps a search's judgements itself. Images that are gone are left out.
    relevant: Option<Vec<String>>,
    /// With `relevant`: these reject the added labels, unless they have them.
    irrelevant: Option<Vec<String>>,
    #[serde(default)]
    add: Vec<String>,
    #[serde(default)]
    remove: Vec<String>,
    /// Removed, and never suggested for these images again.
    #[serde(default)]
    reject: Vec<String>,
    /// Rejections to clear, so that these labels may be suggested again.
    #[serde(default)]
    unreject: Vec<String>,
    /// Added, and never listed as suspect again.
    #[serde(default)]
    confirm: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Annotated {
    ids: Vec<String>,
    /// The images that were judged irrelevant.
    rejected: Vec<String>,
}

/// Add, remove, reject, unreject or confirm labels, on all of the images or none
#[utoipa::path(post, path = "/annotate", tag = "Labels", request_body = AnnotateRequest,
    responses((status = 200, description = "The images that were annotated", body = Annotated)))]
pub async fn annotate(
    scope: Scope,
    JsonBody(request): JsonBody<AnnotateRequest>,
) -> Result<Undoable<Json<Annotated>>, Problem> {
    let targets = match (request.ids, request.search_id, request.relevant, request.irrelevant) {
        (Some(ids), None, None, None) => Targets::Ids(ids),
        (None, Some(search), None, None) => Targets::Search(search.parse()?),
        (None, None, Some(relevant), irrelevant) => {
            Targets::Judged(Judged { relevant, irrelevant: irrelevant.unwrap_or_default() })
        }
        _ => {
            let rule = "give exactly one of `ids`, `search_id` and `relevant`; `irrelevant` goes with the last";
            return Err(Problem::bad_request(rule));
        }
    };
    if [&request.add, &request.remove, &request.reject, &request.unreject, &request.confirm]
        .iter()
        .all(|labels| labels.is_empty())
    {
        return Err(Problem::bad_request("give labels in `add`, `remove`, `reject`, `unreject` or `confirm`"));
    }
    let annotation = LabelEdit {
        add: Label::list(&request.add)?,
        remove: Label::list(&request.remove)?,
        reject: Label::list(&request.reject)?,
        unreject: Label::list(&request.unreject)?,
        confirm: Label::list(&request.confirm)?,
    };
    let written = scope.run(Lane::Write, |library| library.annotate(targets, annotation)).await?;
    Ok(Undoable::new(written, |Judged { relevant, irrelevant }| {
        Json(Annotated { ids: relevant, rejected: irrelevant })
    }))
}

#[derive(Serialize, ToSchema)]
pub struct LabelCount {
    #[schema(value_type = String)]
    pub label: Label,
    pub count: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Labels {
    labels: Vec<LabelCount>,
    /// Always null: they come in one page.
    #[schema(required)]
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LabelsParams {
    /// A filter as JSON. Only the images that match are counted.
    #[param(value_type = Option<String>)]
    filter: Option<SentFilter>,
}

/// Every label, with its number of images
#[utoipa::path(get, path = "/labels", tag = "Labels", operation_id = "list_labels", params(LabelsParams),
    responses((status = 200, description = "The labels in order", body = Labels)))]
pub async fn list(scope: Scope, Params(params): Params<LabelsParams>) -> Result<Response, Problem> {
    let filter = SentFilter::admit_any(params.filter, scope.caller)?;
    scope
        .run(Lane::Search, move |library| {
            let counts = library.labels(&filter)?;
            let items = counts.into_iter().map(|(label, count)| LabelCount { label, count }).collect();
            let list = List::<LabelCount, _> {
                key: "labels",
                items,
                held_bytes: |one| one.label.as_str().len(),
                write: write_json,
            };
            list.within(&Labels { labels: Vec::new(), next: None }, &library.engine().memory)
        })
        .await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    /// The new name. If a label has it already, the two are merged.
    name: String,
}

/// Rename a label, or merge it into another
#[utoipa::path(patch, path = "/labels/{label}", tag = "Labels", operation_id = "rename_label", params(("label" = String, Path)),
    request_body = Rename, responses((status = 200, description = "The new name, and how many images moved to it", body = LabelCount)))]
pub async fn rename(
    scope: Scope,
    PathSegment(label): PathSegment,
    JsonBody(rename): JsonBody<Rename>,
) -> Result<Undoable<Json<LabelCount>>, Problem> {
    let from = Label::new(&label)?;
    let to = Label::new(&rename.name)?;
    let written = scope.run(Lane::Write, |library| library.rename_label(from, to)).await?;
    Ok(Undoable::new(written, |Renamed { label, images }| Json(LabelCount { label, count: images })))
}
