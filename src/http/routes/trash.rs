//! The trash, and wiping out what was erased.

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::images::write_and_show;
use super::pictures;
use super::service::Probe;
use crate::edit::trash::{Cursor, Entry, TrashedName};
use crate::http::access::Caller;
use crate::http::extract::{JsonBody, NoParams, Params, PathSegment};
use crate::http::list::{List, write_json};
use crate::http::problem::Problem;
use crate::http::shapes::{Binary, Image, encoded};
use crate::http::undoable::Undoable;
use crate::http::workers::Lane;
use crate::http::{Base, Scope};
use crate::library::Library;
use crate::record::{ImageNumber, Time};
use crate::search::{PAGE, check_limit};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TrashParams {
    #[param(minimum = 1, maximum = 1000, default = 16)]
    limit: Option<usize>,
    /// Where the page starts. `next` sets it.
    before: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Trash<'a> {
    images: Vec<TrashedImage<'a>>,
    #[schema(required)]
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct TrashedImage<'a> {
    #[serde(flatten)]
    image: Image<'a>,
    /// Tells it from other trashed images with the same id.
    entry: u64,
    #[schema(format = DateTime)]
    trashed: String,
    /// When it will be erased. Null for one whose file has left the watched folder, and which comes back with it.
    #[schema(format = DateTime, required)]
    expires: Option<String>,
}

impl<'a> TrashedImage<'a> {
    fn new(Entry { record, time, expires }: &'a Entry, base: &Base, caller: Caller) -> Self {
        let entry = record.number.0;
        let mut image = Image::new(record, base, caller);
        image.thumbnail = format!("{base}/trash/{}/thumbnail?entry={entry}", encoded(&record.id));
        Self { image, entry, trashed: time.to_iso_8601(), expires: expires.map(Time::to_iso_8601) }
    }
}

fn parse_cursor(text: &str) -> Result<Cursor, Problem> {
    let numbers = text.split_once('-').and_then(|(time, number)| time.parse().ok().zip(number.parse().ok()));
    let (time, number) = numbers.ok_or_else(|| Problem::bad_request("`before` must be as `next` gave it"))?;
    Ok(Cursor { time: Time(time), number: ImageNumber(number) })
}

/// The trashed and replaced pictures, the latest first
#[utoipa::path(get, path = "/trash", tag = "History", operation_id = "list_trash", params(TrashParams),
    responses((status = 200, description = "A page of images", body = Trash)))]
pub async fn list(scope: Scope, Params(params): Params<TrashParams>) -> Result<Response, Problem> {
    let limit = check_limit(params.limit.unwrap_or(PAGE))?;
    let before = params.before.as_deref().map(parse_cursor).transpose()?;
    let caller = scope.caller;
    scope
        .answer(Lane::Search, move |library, base| {
            let mut trashed = library.trash(before, limit + 1)?;
            let last = trashed.get(limit - 1).filter(|_| trashed.len() > limit);
            let next = last.map(|Entry { record, time, .. }| {
                format!("{base}/trash?limit={limit}&before={}-{}", time.0, record.number.0)
            });
            trashed.truncate(limit);
            let list = List {
                key: "images",
                items: trashed,
                held_bytes: |entry| entry.record.unshared_bytes(),
                write: move |entry: &Entry, out: &mut _| write_json(&TrashedImage::new(entry, &base, caller), out),
            };
            list.within(&Trash { images: Vec::new(), next }, &library.engine().memory)
        })
        .await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Restore {
    /// The id to give it, in place of the one that it had.
    #[serde(rename = "as")]
    new_id: Option<String>,
    /// Which of several trashed images with this id; by default the latest.
    entry: Option<u64>,
}

/// Bring an image back, with its labels and metadata
///
/// If its id has been taken meanwhile, the answer is 409; give another in `as`.
#[utoipa::path(post, path = "/trash/{id}/restore", tag = "History", params(("id" = String, Path)),
    request_body = Option<Restore>, responses((status = 200, description = "The record", body = Image)))]
pub async fn restore(
    scope: Scope,
    PathSegment(id): PathSegment,
    JsonBody(restore): JsonBody<Restore>,
) -> Result<Undoable<Response>, Problem> {
    let name = TrashedName { id, number: restore.entry.map(ImageNumber) };
    write_and_show(&scope, |library| library.restore(name, restore.new_id)).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ThumbnailParams {
    /// Which of several trashed images with this id; by default the latest.
    entry: Option<u64>,
    /// The longer side in pixels.
    #[param(minimum = 1, maximum = 4096, default = 384)]
    size: Option<u32>,
}

/// A preview of a trashed picture
#[utoipa::path(get, path = "/trash/{id}/thumbnail", tag = "History", operation_id = "trashed_thumbnail",
    params(("id" = String, Path), ThumbnailParams), responses(
    (status = 200, description = "The preview", body = Binary, content_type = "image/jpeg"),
    (status = 304, description = "It has not changed"),
))]
pub async fn thumbnail(
    scope: Scope,
    PathSegment(id): PathSegment,
    Params(params): Params<ThumbnailParams>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let name = TrashedName { id, number: params.entry.map(ImageNumber) };
    pictures::thumbnail_of(&scope, params.size, &headers, move |library| Ok(library.trashed(&name)?.into())).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EraseParams {
    /// Which of several trashed images with this id; by default the latest.
    entry: Option<u64>,
}

/// Erase one trashed image, with its earlier pictures
#[utoipa::path(delete, path = "/trash/{id}", tag = "History", operation_id = "erase_trashed",
    params(("id" = String, Path), EraseParams), responses((status = 204, description = "Erased")))]
pub async fn erase(
    scope: Scope,
    PathSegment(id): PathSegment,
    Params(params): Params<EraseParams>,
) -> Result<StatusCode, Problem> {
    let name = TrashedName { id, number: params.entry.map(ImageNumber) };
    scope.run(Lane::Write, |library| library.erase_trashed(name)).await.map(|()| StatusCode::NO_CONTENT)
}

/// Erase all that the trash holds
#[utoipa::path(delete, path = "/trash", tag = "History", operation_id = "empty_trash",
    responses((status = 204, description = "It is empty")))]
pub async fn empty(scope: Scope, _: Params<NoParams>) -> Result<StatusCode, Problem> {
    scope.run(Lane::Write, Library::empty_trash).await.map(|()| StatusCode::NO_CONTENT)
}

/// Wipe out what was erased
///
/// Answers when no file of the store, and so no later backup, holds anything of the erased images. This happens by
/// itself within a day of an erasure. Queries and writes go on meanwhile.
#[utoipa::path(post, path = "/compact", tag = "History", responses((status = 200, description = "It is done", body = Probe)))]
pub async fn compact(scope: Scope) -> Result<Json<Probe>, Problem> {
    scope.run(Lane::Stream, Library::compact).await.map(|()| Json(Probe::OK))
}
