//! What `lookalike import` speaks: many pictures with their own ids and facts, sent only when the library lacks them.

use axum::Json;
use axum::http::StatusCode;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::upload::MAX_IMAGES;
use crate::http::State;
use crate::http::fields::Form;
use crate::http::problem::Problem;
use crate::http::shapes::{Binary, UploadAnswer};
use crate::http::workers::Lane;
use crate::library::{Error, Source, Upload};
use crate::record::{ContentHash, Label, check_length};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportRequest {
    pub entries: Vec<ImportEntry>,
    /// In multipart: no pictures, or one for each entry, in order.
    #[serde(default, rename = "image")]
    #[schema(value_type = Option<Vec<Binary>>)]
    _image: (),
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportEntry {
    pub id: String,
    /// The picture's BLAKE3 hash in hex. Without it and without a picture, the entry is for an image that exists.
    pub hash: Option<String>,
    pub filename: Option<String>,
    #[serde(default)]
    pub labels: Vec<String>,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: Map<String, Value>,
    /// Whether an id that holds another picture takes this one.
    #[serde(default)]
    pub replace: bool,
    /// Whether to bring back a deleted picture, and to add labels that the image has rejected.
    #[serde(default)]
    pub restore: bool,
}

impl ImportEntry {
    pub fn into_upload(self, picture: Option<Bytes>) -> Result<Upload, Error> {
        let hash = self.hash.map(ContentHash::from_hex).transpose();
        let hash = hash.map_err(|_| Error::impossible("hash", "must be 64 hex digits"))?;
        let source = picture.map(Source::Bytes).or(hash.map(Source::Hash)).unwrap_or(Source::None);
        let Self { id, filename, labels, metadata, replace, restore, .. } = self;
        Ok(Upload { id: Some(id), source, filename, labels: Label::list(&labels)?, metadata, replace, restore })
    }
}

/// Add or update many images under ids of your own
///
/// Send the entries with their hashes first. Labels and metadata are applied to the pictures that are there, and the
/// others answer `needed`; send those again as multipart, with their pictures.
#[utoipa::path(post, path = "/import", tag = "Transfer",
    request_body(content((ImportRequest = "application/json"), (ImportRequest = "multipart/form-data"))),
    responses((status = 200, description = "A result for each entry", body = UploadAnswer)))]
pub async fn import(app: State, Form(request, images): Form<ImportRequest>) -> Result<Json<UploadAnswer>, Problem> {
    check_length("the request", request.entries.len(), MAX_IMAGES, "entries")?;
    if !images.is_empty() && images.len() != request.entries.len() {
        return Err(Problem::bad_request("send no `image` part, or one for each entry"));
    }
    let mut pictures = images.into_iter().map(|image| image.bytes);
    let uploads =
        request.entries.into_iter().map(|entry| entry.into_upload(pictures.next())).collect::<Result<_, _>>()?;
    Ok(Json(app.run(Lane::Write, |library| library.upload(uploads)).await?.into()))
}

/// Fit the normalisers to the library as it is now
///
/// This happens by itself once a quarter of the library has changed. `pending` in `GET /stats` is 0 when it is done.
#[utoipa::path(post, path = "/refit", tag = "Transfer", responses((status = 202, description = "It runs in the background")))]
pub async fn refit(app: State) -> StatusCode {
    app.library.refit();
    StatusCode::ACCEPTED
}
