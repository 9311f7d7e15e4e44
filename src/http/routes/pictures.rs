//! An image's pixels: thumbnail, original and segmentation, each cached by ETag.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::descriptor::{BUILT_IN, REGIONS};
use crate::error::{self, Error};
use crate::http::Scope;
use crate::http::body::Intake;
use crate::http::conditional::tags;
use crate::http::extract::{Params, PathSegment};
use crate::http::problem::Problem;
use crate::http::shapes::{Binary, encoded};
use crate::http::workers::Lane;
use crate::library::{Library, THUMBNAIL_SIDE};
use crate::record::{ContentHash, Image, Original};

const LARGEST_SIDE: u32 = 4096;
const CACHING: (header::HeaderName, &str) = (header::CACHE_CONTROL, "private, no-cache");

pub struct Tag(String);

impl Tag {
    pub fn new(hash: &ContentHash, variant: impl std::fmt::Display) -> Self {
        Self(format!("\"{hash}{variant}\""))
    }

    /// For what is drawn from the pixels, which also changes when the same file comes to be read otherwise.
    fn of_pixels(original: &Original, variant: impl std::fmt::Display) -> Self {
        Self::new(&original.hash, format_args!("-{variant}-{:x}", original.fingerprint.checksum()))
    }

    pub fn is_known(&self, headers: &HeaderMap) -> bool {
        tags(headers, &header::IF_NONE_MATCH).any(|tag| tag == self.0 || tag == "*")
    }

    pub fn not_modified(&self) -> Response {
        (StatusCode::NOT_MODIFIED, [(header::ETAG, self.0.as_str()), CACHING]).into_response()
    }

    pub fn on(&self, media_type: &str, bytes: Bytes) -> Response {
        ([(header::ETAG, self.0.as_str()), (header::CONTENT_TYPE, media_type), CACHING], bytes).into_response()
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Size {
    /// The longer side in pixels. A picture is never enlarged.
    #[param(minimum = 1, maximum = 4096, default = 384)]
    size: Option<u32>,
}

/// An upright sRGB preview without the original's metadata
#[utoipa::path(get, path = "/images/{id}/thumbnail", tag = "Images", params(("id" = String, Path), Size), responses(
    (status = 200, description = "The preview", body = Binary, content_type = "image/jpeg"),
    (status = 304, description = "It has not changed"),
))]
pub async fn thumbnail(
    scope: Scope,
    PathSegment(id): PathSegment,
    Params(Size { size }): Params<Size>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    thumbnail_of(&scope, size, &headers, move |library| Ok(library.record(&id)?.image)).await
}

pub async fn thumbnail_of(
    scope: &Scope,
    size: Option<u32>,
    headers: &HeaderMap,
    find: impl FnOnce(&Library) -> error::Result<Arc<Image>> + Send + 'static,
) -> Result<Response, Problem> {
    let side = check_side(size)?;
    let image = scope.run(Lane::Search, find).await?;
    let tag = Tag::of_pixels(&image.original, side);
    if tag.is_known(headers) {
        return Ok(tag.not_modified());
    }
    let jpeg = scope.run(Lane::Compute, move |library| library.thumbnail(&image, side)).await?;
    Ok(tag.on("image/jpeg", scope.memory().transit.try_borrow(jpeg.len() as u64)?.attach(jpeg)))
}

fn check_side(size: Option<u32>) -> error::Result<u32> {
    Some(size.unwrap_or(THUMBNAIL_SIDE))
        .filter(|side| (1..=LARGEST_SIDE).contains(side))
        .ok_or_else(|| Error::impossible("size", format!("must be from 1 to {LARGEST_SIDE}")))
}

/// A preview of a picture that is not stored
///
/// It shows the picture as a search sees it, so a `crop` that is drawn on it cuts what it seems to.
#[utoipa::path(post, path = "/preview", tag = "Images", params(Size),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 200, description = "The preview", body = Binary, content_type = "image/jpeg")))]
pub async fn preview(scope: Scope, Params(Size { size }): Params<Size>, body: Body) -> Result<Response, Problem> {
    let side = check_side(size)?;
    let file = Intake::new(scope.memory(), body, scope.app.engine.settings.limits.max_bytes)?.whole().await?;
    let jpeg = scope.run(Lane::Compute, move |library| library.preview(&file, side)).await?;
    let jpeg = scope.memory().transit.try_borrow(jpeg.len() as u64)?.attach(jpeg);
    Ok(([(header::CONTENT_TYPE, "image/jpeg")], jpeg).into_response())
}

/// The bytes as uploaded
#[utoipa::path(get, path = "/images/{id}/file", tag = "Images", params(("id" = String, Path)), responses(
    (status = 200, description = "The original, with its true type", content((Binary = "image/*"), (Binary = "application/dicom"))),
    (status = 304, description = "It has not changed"),
))]
pub async fn file(scope: Scope, PathSegment(id): PathSegment, headers: HeaderMap) -> Result<Response, Problem> {
    let record = scope.run(Lane::Search, move |library| library.record(&id)).await?;
    let tag = Tag::new(&record.original.hash, "");
    let format = record.original.format;
    if tag.is_known(&headers) {
        return Ok(tag.not_modified());
    }
    // The extension is the true one, so that a saved file never runs as something else.
    let name = record.original.filename.as_deref().unwrap_or(&record.id).rsplit(['/', '\\']).next().unwrap_or_default();
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let disposition = format!("inline; filename*=UTF-8''{}.{}", encoded(stem), format.extension());
    let room = scope.memory().transit.borrow(record.original.bytes).await?;
    let bytes = scope.run(Lane::Compute, move |library| library.original_into(room, &record)).await?;
    Ok(([(header::CONTENT_DISPOSITION, disposition)], tag.on(format.media_type(), bytes)).into_response())
}

/// The FLICM segmentation, each region in its mean colour
#[utoipa::path(get, path = "/images/{id}/regions", tag = "Images", params(("id" = String, Path)), responses(
    (status = 200, description = "The regions", body = Binary, content_type = "image/png"),
    (status = 304, description = "They have not changed"),
))]
pub async fn regions(scope: Scope, PathSegment(id): PathSegment, headers: HeaderMap) -> Result<Response, Problem> {
    let record = scope.run(Lane::Search, move |library| library.record(&id)).await?;
    let version = BUILT_IN.iter().find(|descriptor| *descriptor.name == *REGIONS).map_or(0, |regions| regions.version);
    let tag = Tag::of_pixels(&record.original, format_args!("regions{version}"));
    if tag.is_known(&headers) {
        return Ok(tag.not_modified());
    }
    Ok(tag.on("image/png", scope.run(Lane::Compute, move |library| library.regions(&record)).await?))
}
