//! Images' records: listing, reading, patching and deleting.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use super::search::DescriptorChoice;
use crate::edit::labels;
use crate::error;
use crate::http::Scope;
use crate::http::conditional::Conditional;
use crate::http::extract::{JsonBody, Params, PathSegment};
use crate::http::list::{List, write_json};
use crate::http::problem::Problem;
use crate::http::sent_filter::SentFilter;
use crate::http::shapes::{Image, SuggestedLabel, encoded, filter_parameter};
use crate::http::undoable::Undoable;
use crate::http::vectors::Vectors;
use crate::http::workers::Lane;
use crate::library::{Library, Written};
use crate::record::terms::Origin;
use crate::record::{Label, Position, Record, Sorting};
use crate::search::{PAGE, check_limit};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListParams {
    #[param(minimum = 1, maximum = 1000, default = 16)]
    limit: Option<usize>,
    /// Starts after this id. `next` sets it.
    after: Option<String>,
    /// With `sort`, where that image stood. `next` sets it.
    after_value: Option<String>,
    /// A metadata key to sort by, or one of `exif`, as in `exif.taken`. Images without it come last, and ties go by id.
    sort: Option<String>,
    #[param(inline)]
    order: Option<Order>,
    /// Orders ids as people read them: `2.jpg` before `10.jpg`, and `a` before `B`.
    #[serde(default)]
    #[param(required = false)]
    natural: bool,
    /// How many images to pass over, to jump to a page.
    #[param(maximum = 4294967295_u32, format = "uint32", default = 0)]
    offset: Option<u32>,
    /// A filter as JSON.
    #[param(value_type = Option<String>)]
    filter: Option<SentFilter>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Order {
    Asc,
    Desc,
}

impl ListParams {
    fn sorting(&self) -> Result<Sorting, Problem> {
        let term = self.after_value.as_ref().map(|text| BASE64_URL_SAFE_NO_PAD.decode(text)).transpose();
        let term = term.map_err(|_| Problem::bad_request("`after_value` must be as `next` gave it"))?;
        let after = self.after.as_deref().map(|id| Position { term, id: id.into() });
        Ok(Sorting {
            key: self.sort.clone(),
            is_descending: self.order == Some(Order::Desc),
            is_natural: self.natural,
            after,
            offset: self.offset.unwrap_or(0) as usize,
        })
    }
}

/// For the middle of a `next`.
fn place_parameters(sorting: &Sorting, last: Position) -> String {
    let mut parameters = format!("&after={}", encoded(&last.id));
    parameters.extend(last.term.map(|term| format!("&after_value={}", BASE64_URL_SAFE_NO_PAD.encode(term))));
    parameters.extend(sorting.key.as_ref().map(|key| format!("&sort={}", encoded(key))));
    parameters.extend(sorting.is_descending.then_some("&order=desc"));
    parameters.extend(sorting.is_natural.then_some("&natural=true"));
    parameters
}

#[derive(Serialize, ToSchema)]
struct ImageList<'a> {
    images: Vec<Image<'a>>,
    #[schema(required)]
    next: Option<String>,
    /// How many images match, on all pages.
    total: usize,
}

/// List images, in the order of their ids or of a key
#[utoipa::path(get, path = "/images", tag = "Images", operation_id = "list_images", params(ListParams),
    responses((status = 200, description = "A page of images", body = ImageList)))]
pub async fn list(scope: Scope, Params(params): Params<ListParams>) -> Result<Response, Problem> {
    let limit = check_limit(params.limit.unwrap_or(PAGE))?;
    let sorting = params.sorting()?;
    let caller = scope.caller;
    if sorting.origin() == Origin::Exif {
        caller.check_sees_exif()?;
    }
    let filter = SentFilter::admit_any(params.filter, caller)?;
    scope
        .answer(Lane::Search, move |library, base| {
            let listing = library.list(&filter, &sorting, limit)?;
            let place = listing.last.map(|last| place_parameters(&sorting, last));
            let next = place.map(|place| format!("{base}/images?limit={limit}{place}{}", filter_parameter(&filter)));
            let write = move |record: &Record, out: &mut _| write_json(&Image::new(record, &base, caller), out);
            let list = List { key: "images", items: listing.records, held_bytes: Record::unshared_bytes, write };
            list.within(&ImageList { images: Vec::new(), next, total: listing.total }, &library.engine().memory)
        })
        .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RecordParams {
    /// For `suggested_labels`. By default `combined`, or `neural` once it covers the library.
    #[param(value_type = Option<String>)]
    descriptor: Option<DescriptorChoice>,
}

/// An image's record, with the labels that its neighbours suggest
#[utoipa::path(get, path = "/images/{id}", tag = "Images", operation_id = "get_image", params(("id" = String, Path), RecordParams),
    responses((status = 200, description = "The record", body = Image)))]
pub async fn get(
    scope: Scope,
    PathSegment(id): PathSegment,
    Params(params): Params<RecordParams>,
) -> Result<Response, Problem> {
    let comparison = params.descriptor.map(DescriptorChoice::into_comparison).transpose()?;
    let caller = scope.caller;
    scope
        .answer(Lane::Search, move |library, base| {
            let mut record = library.record(&id)?;
            library.spell_rejections(std::slice::from_mut(&mut record))?;
            let suggested = library.suggested_labels(&record, comparison)?.into_iter();
            let mut image = Image::new(&record, &base, caller);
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
    #[serde(default)]
    vectors: Vectors,
}

/// Tells a field that is null from one that is absent.
fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// Change metadata, labels or vectors with a JSON merge patch
#[utoipa::path(patch, path = "/images/{id}", tag = "Images", operation_id = "patch_image", params(("id" = String, Path)),
    request_body = Option<Patch>, responses((status = 200, description = "The record as it is now", body = Image)))]
pub async fn patch(
    scope: Scope,
    PathSegment(id): PathSegment,
    Conditional(only_if): Conditional,
    JsonBody(patch): JsonBody<Patch>,
) -> Result<Undoable<Response>, Problem> {
    let labels = patch.labels.map(|labels| Label::list(&labels.unwrap_or_default())).transpose()?;
    let metadata = patch.metadata.map(|metadata| metadata.map_or(Value::Null, Value::Object));
    let patch = labels::Patch { metadata, labels, vectors: patch.vectors.into_given() };
    write_and_show(&scope, |library| library.patch(id, patch, only_if)).await
}

/// Answers with the record that a write has left.
pub async fn write_and_show(
    scope: &Scope,
    write: impl FnOnce(&Library) -> error::Result<Written<Record>> + Send + 'static,
) -> Result<Undoable<Response>, Problem> {
    let caller = scope.caller;
    scope
        .answer(Lane::Write, move |library, base| {
            let mut written = write(library)?;
            library.spell_rejections(std::slice::from_mut(&mut written.value))?;
            Ok(Undoable::new(written, |record| Json(Image::new(&record, &base, caller)).into_response()))
        })
        .await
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
    scope: Scope,
    PathSegment(id): PathSegment,
    Params(params): Params<DeleteParams>,
    Conditional(only_if): Conditional,
) -> Result<Undoable<StatusCode>, Problem> {
    let delete = move |library: &Library| match params.trash {
        true => library.move_to_trash(id, only_if),
        false => library.erase(id, only_if),
    };
    Ok(Undoable::new(scope.run(Lane::Write, delete).await?, |()| StatusCode::NO_CONTENT))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DeleteAllParams {
    /// A filter as JSON. One that sets no condition is refused.
    #[param(value_type = String)]
    filter: SentFilter,
    /// Keeps them in the trash for 30 days, as one change.
    #[serde(default)]
    #[param(required = false)]
    trash: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Deleted {
    deleted: usize,
}

/// Erase all images that match a filter, or move them to the trash
#[utoipa::path(delete, path = "/images", tag = "Images", operation_id = "delete_images", params(DeleteAllParams),
    responses((status = 200, description = "How many there were", body = Deleted)))]
pub async fn delete_all(
    scope: Scope,
    Params(params): Params<DeleteAllParams>,
) -> Result<Undoable<Json<Deleted>>, Problem> {
    let filter = params.filter.admit(scope.caller)?;
    let written = scope.run(Lane::Write, move |library| library.remove_matching(filter, params.trash)).await?;
    Ok(Undoable::new(written, |deleted| Json(Deleted { deleted })))
}
