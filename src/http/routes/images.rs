//! Images' records: listing, reading, patching and deleting.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use crate::error;
use crate::http::State;
use crate::http::conditional::Conditional;
use crate::http::extract::{JsonBody, Params, PathSegment};
use crate::http::list::{List, write_json};
use crate::http::problem::Problem;
use crate::http::shapes::{Image, SuggestedLabel, encoded, filter_parameter};
use crate::http::undoable::Undoable;
use crate::http::workers::Lane;
use crate::library::{Library, Written};
use crate::record::{Filter, Label, Record};
use crate::search::{PAGE, check_limit};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListParams {
    #[param(minimum = 1, maximum = 1000, default = 16)]
    limit: Option<usize>,
    /// Starts after this id. `next` sets it.
    after: Option<String>,
    /// A filter as JSON.
    #[param(value_type = Option<String>)]
    filter: Option<Filter>,
}

#[derive(Serialize, ToSchema)]
struct ImageList<'a> {
    images: Vec<Image<'a>>,
    #[schema(required)]
    next: Option<String>,
    /// How many images match, on all pages.
    total: usize,
}

/// List images in the order of their ids
#[utoipa::path(get, path = "/images", tag = "Images", operation_id = "list_images", params(ListParams),
    responses((status = 200, description = "A page of images", body = ImageList)))]
pub async fn list(app: State, Params(params): Params<ListParams>) -> Result<Response, Problem> {
    let limit = check_limit(params.limit.unwrap_or(PAGE))?;
    app.run(Lane::Search, move |library| {
        let filter = params.filter.unwrap_or_default();
        let listing = library.list(&filter, &params.after.unwrap_or_default(), limit)?;
        let last = listing.records.last().filter(|_| listing.has_more);
        let next =
            last.map(|last| format!("/images?limit={limit}&after={}{}", encoded(&last.id), filter_parameter(&filter)));
        let write = |record: &Record, out: &mut _| write_json(&Image::from(record), out);
        let list = List { key: "images", items: listing.records, held_bytes: Record::unshared_bytes, write };
        list.within(&ImageList { images: Vec::new(), next, total: listing.total }, &library.engine().memory)
    })
    .await
}

/// An image's record, with the labels that its neighbours suggest
#[utoipa::path(get, path = "/images/{id}", tag = "Images", operation_id = "get_image", params(("id" = String, Path)),
    responses((status = 200, description = "The record", body = Image)))]
pub async fn get(app: State, PathSegment(id): PathSegment) -> Result<Response, Problem> {
    app.run(Lane::Search, move |library| {
        let mut record = library.record(&id)?;
        library.spell_rejections(std::slice::from_mut(&mut record))?;
        let suggested = library.suggested_labels(&record)?.into_iter();
        let mut image = Image::from(&record);
        image.suggested_labels =
            Some(suggested.map(|(label, confidence)| SuggestedLabel { label, confidence }).collect());
        Ok(Json(image).into_response())
    })
    .await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    /// Merged into the metadata. A null value removes its key, and null in place of the object removes all.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Object>)]
    metadata: Option<Option<Map<String, Value>>>,
    /// Replaces the labels.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Vec<String>>)]
    labels: Option<Option<Vec<String>>>,
}

/// Tells a field that is null from one that is absent.
fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// Change metadata or labels with a JSON merge patch
#[utoipa::path(patch, path = "/images/{id}", tag = "Images", operation_id = "patch_image", params(("id" = String, Path)),
    request_body = Patch, responses((status = 200, description = "The record as it is now", body = Image)))]
pub async fn patch(
    app: State,
    PathSegment(id): PathSegment,
    Conditional(only_if): Conditional,
    JsonBody(patch): JsonBody<Patch>,
) -> Result<Undoable<Response>, Problem> {
    let labels = patch.labels.map(|labels| Label::list(&labels.unwrap_or_default())).transpose()?;
    let metadata = patch.metadata.map(|metadata| metadata.map_or(Value::Null, Value::Object));
    app.run(Lane::Write, |library| shown(library, library.patch(id, metadata, labels, only_if)?)).await
}

/// A record that a write has left.
pub fn shown(library: &Library, mut written: Written<Record>) -> error::Result<Undoable<Response>> {
    library.spell_rejections(std::slice::from_mut(&mut written.value))?;
    Ok(Undoable::new(written, |record| Json(Image::from(&record)).into_response()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DeleteParams {
    /// Keeps it in the trash for 30 days, with its labels and metadata.
    #[serde(default)]
    #[param(required = false)]
    trash: bool,
}

/// Erase an image, or move it to the trash
///
/// An erasure cannot be undone. The file goes too, unless another id shares it, and so do the image's earlier pictures.
#[utoipa::path(delete, path = "/images/{id}", tag = "Images", operation_id = "delete_image",
    params(("id" = String, Path), DeleteParams), responses((status = 204, description = "Removed")))]
pub async fn delete(
    app: State,
    PathSegment(id): PathSegment,
    Params(params): Params<DeleteParams>,
    Conditional(only_if): Conditional,
) -> Result<Undoable<StatusCode>, Problem> {
    let delete = move |library: &Library| match params.trash {
        true => library.move_to_trash(id, only_if),
        false => library.erase(id, only_if),
    };
    Ok(Undoable::new(app.run(Lane::Write, delete).await?, |()| StatusCode::NO_CONTENT))
}
