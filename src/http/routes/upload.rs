//! Adding pictures.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use crate::edit::upload::{Content, Outcome, Upload};
use crate::http::Scope;
use crate::http::body::Intake;
use crate::http::conditional::Conditional;
use crate::http::extract::{Form, Params, PathSegment};
use crate::http::problem::Problem;
use crate::http::shapes::{Binary, UploadAnswer, UploadResult};
use crate::http::undoable::Undoable;
use crate::http::vectors::Vectors;
use crate::http::workers::Lane;
use crate::library::{Uploaded, Written};
use crate::record::{Label, Metadata, check_length};
use crate::store::schema::history::Action;

pub const MAX_IMAGES: usize = 1000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UploadForm {
    /// One or many pictures.
    #[serde(default, rename = "image")]
    #[schema(value_type = Vec<Binary>, required)]
    _image: (),
    /// For a single picture. Without it, the id comes from a hash of the bytes.
    id: Option<String>,
    /// Added to every picture.
    #[serde(default)]
    labels: Vec<String>,
    /// Set on every picture; keys that it does not name stay.
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: Map<String, Value>,
    /// For a single picture.
    #[serde(default)]
    vectors: Vectors,
    /// Whether an id that holds another picture takes this one.
    #[serde(default)]
    replace: bool,
    /// With `replace`: keeps the picture that gives way in the trash, for 30 days.
    #[serde(default)]
    trash: bool,
}

/// Add one or many pictures
///
/// They are on disk and searchable when this answers. If none succeeds, the answer is the first one's error.
#[utoipa::path(post, path = "/upload", tag = "Images",
    request_body(content = UploadForm, content_type = "multipart/form-data"),
    responses((status = 200, description = "A result for each picture", body = UploadAnswer)))]
pub async fn upload(
    scope: Scope,
    Form(form, images): Form<UploadForm>,
) -> Result<Undoable<Json<UploadAnswer>>, Problem> {
    if images.is_empty() {
        return Err(Problem::bad_request(
            "send the picture as a multipart part named `image`: curl -F image=@photo.jpg",
        ));
    }
    if form.id.is_some() && images.len() > 1 {
        return Err(Problem::bad_request("`id` names a single picture; leave it out, or send one picture at a time"));
    }
    if !form.vectors.is_empty() && images.len() > 1 {
        return Err(Problem::bad_request("`vectors` belong to a single picture; for many, use POST /import"));
    }
    check_length("the request", images.len(), MAX_IMAGES, "pictures")?;
    let labels: Arc<[Label]> = Label::list(&form.labels)?.into();
    let metadata = Arc::new(Metadata::new(form.metadata)?.to_map());
    let vectors = Arc::new(form.vectors.into_given());
    let uploads = images.into_iter().map(move |image| Upload {
        filename: image.filename,
        labels: labels.clone(),
        metadata: metadata.clone(),
        vectors: vectors.clone(),
        replace: form.replace,
        trash: form.trash,
        ..Upload::new(form.id.clone(), Content::Bytes(image.bytes))
    });
    let mut written =
        scope.run(Lane::Write, |library| library.upload(uploads.collect(), Action::Upload.into())).await?;
    if written.value.iter().all(|uploaded| uploaded.result.is_err()) {
        written.value.remove(0).result?;
    }
    Ok(Undoable::new(written, |uploaded| Json(uploaded.into())))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PutParams {
    filename: Option<String>,
    /// Added to the labels that the image has.
    #[serde(default)]
    #[param(required = false)]
    labels: Vec<String>,
    /// A JSON object; keys that it does not name stay.
    #[serde(default)]
    #[param(value_type = Option<String>)]
    metadata: Map<String, Value>,
    /// Keeps the picture that gives way in the trash, for 30 days. Otherwise it is erased.
    #[serde(default)]
    #[param(required = false)]
    trash: bool,
}

/// Create or replace a picture
///
/// Its labels and metadata stay.
#[utoipa::path(put, path = "/images/{id}", tag = "Images", operation_id = "put_image", params(("id" = String, Path), PutParams),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses(
        (status = 201, description = "Created", body = UploadResult),
        (status = 200, description = "Replaced or unchanged", body = UploadResult),
    ))]
pub async fn put(
    scope: Scope,
    PathSegment(id): PathSegment,
    Params(params): Params<PutParams>,
    Conditional(precondition): Conditional,
    body: Body,
) -> Result<Undoable<(StatusCode, Json<UploadResult>)>, Problem> {
    let PutParams { filename, labels, metadata, trash } = params;
    let labels = Label::list(&labels)?.into();
    let bytes = Intake::new(scope.memory(), body, scope.app.engine.settings.limits.max_bytes)?.whole().await?;
    let upload = Upload {
        filename,
        labels,
        metadata: metadata.into(),
        replace: true,
        trash,
        precondition,
        ..Upload::new(Some(id), Content::Bytes(bytes))
    };
    let mut written = scope.run(Lane::Write, |library| library.upload(vec![upload], Action::Upload.into())).await?;
    let Uploaded { id, result } = written.value.remove(0);
    Ok(Undoable::new(Written { value: result?, change: written.change }, |applied| {
        let code = if applied.outcome == Outcome::Created { StatusCode::CREATED } else { StatusCode::OK };
        (code, Json(UploadResult::new(id, applied)))
    }))
}
