//! What `lookalike import` speaks: many pictures with their own ids and metadata, sent only if the library lacks them.

use axum::Json;
use axum::http::StatusCode;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::upload::MAX_IMAGES;
use crate::edit::upload::{Content, Upload};
use crate::edit::{Cause, Statement};
use crate::error::Error;
use crate::facts::Facts;
use crate::http::Scope;
use crate::http::extract::Form;
use crate::http::problem::Problem;
use crate::http::shapes::{Binary, UploadAnswer};
use crate::http::undoable::Undoable;
use crate::http::vectors::Vectors;
use crate::http::workers::Lane;
use crate::record::{ContentHash, Label, Precondition, Source, check_length};

const MAX_SOURCES: usize = 4;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportRequest {
    /// At most 1,000.
    #[schema(max_items = 1000)]
    pub entries: Vec<ImportEntry>,
    /// Any text. Requests with the same `run` make one change in the history, which one undo takes back.
    pub run: Option<String>,
    /// In multipart: no pictures, or one for each entry, in order.
    #[serde(default, rename = "image")]
    #[schema(value_type = Option<Vec<Binary>>)]
    _image: (),
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportEntry {
    pub id: String,
    /// With `sources`, an id that spells its accents otherwise names the same image, unless this is set.
    #[serde(default)]
    exact_id: bool,
    /// The picture's BLAKE3 hash in hex. Without it and without a picture, the entry is for an image that exists.
    pub hash: Option<String>,
    pub filename: Option<String>,
    /// What an `.xmp` file beside the picture says. It counts before what the picture says, and replaces what an earlier
    /// entry gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    sidecar: Option<Facts>,
    /// Added to the image's labels.
    #[serde(default)]
    pub labels: Vec<String>,
    /// Set on the image; keys that it does not name stay.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vectors::is_empty")]
    vectors: Vectors,
    /// What folders and sheets say about the image. Only what each has changed since it last spoke is applied, and a
    /// picture that a person has put in place of this one stays.
    #[schema(max_items = 4)]
    pub sources: Option<Vec<ImportSource>>,
    /// Whether an id that holds another picture takes this one.
    #[serde(default)]
    pub replace: bool,
    /// Whether the picture that gives way is kept in the trash.
    #[serde(default)]
    pub trash: bool,
    /// Whether to bring back a deleted picture, add labels that the image has rejected, and apply all that `sources` say.
    #[serde(default)]
    pub restore: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportSource {
    /// The same each time that this source speaks.
    name: String,
    /// All of its labels for the image. One that it gave earlier and no longer gives is removed.
    labels: Option<Vec<String>>,
    /// Those of them that are only predicted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    predicted: Vec<String>,
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: Map<String, Value>,
    /// Keys that it leaves empty. A value that it gave earlier is removed.
    #[serde(default)]
    blank: Vec<String>,
}

impl ImportEntry {
    /// Names the picture by its hash, and leaves its bytes to be sent apart.
    pub fn announcing(upload: &Upload) -> Self {
        let spell = |labels: &[Label]| labels.iter().map(|label| label.as_str().to_owned()).collect();
        let source = |statement: &Statement| ImportSource {
            name: statement.source.clone(),
            labels: statement.labels.as_deref().map(spell),
            predicted: spell(&statement.predicted),
            metadata: statement.metadata.clone(),
            blank: statement.blank.clone(),
        };
        Self {
            id: upload.id.clone().unwrap_or_default(),
            hash: upload.content.hash().map(|hash| hash.to_string()),
            exact_id: upload.is_id_exact,
            filename: upload.filename.clone(),
            sidecar: upload.sidecar.as_ref().map(Facts::stored),
            labels: spell(&upload.labels),
            metadata: (*upload.metadata).clone(),
            vectors: Vectors::new(&upload.vectors),
            sources: upload.statements.as_ref().map(|statements| statements.iter().map(source).collect()),
            replace: upload.replace,
            trash: upload.trash,
            restore: upload.restore,
        }
    }

    fn into_upload(self, picture: Option<Bytes>) -> Result<Upload, Error> {
        let Self { id, exact_id, hash, filename, sidecar, labels, metadata, vectors, sources, replace, trash, restore } =
            self;
        let hash = hash.map(ContentHash::from_hex).transpose();
        let hash = hash.map_err(|_| Error::impossible("hash", "must be 64 hex digits"))?;
        let content = picture.map(Content::Bytes).or(hash.map(Content::Hash)).unwrap_or(Content::None);
        check_length("an entry", sources.as_ref().map_or(0, Vec::len), MAX_SOURCES, "sources")?;
        let statements = sources.map(|all| all.into_iter().map(ImportSource::into_statement).collect()).transpose()?;
        let labels = Label::list(&labels)?.into();
        Ok(Upload {
            id: Some(id),
            is_id_exact: exact_id,
            content,
            filename,
            sidecar: sidecar.map(Facts::into_metadata),
            file: None,
            labels,
            metadata: metadata.into(),
            vectors: vectors.into_given().into(),
            statements,
            replace,
            trash,
            restore,
            precondition: Precondition::default(),
        })
    }
}

impl ImportSource {
    fn into_statement(self) -> Result<Statement, Error> {
        let labels = self.labels.as_deref().map(Label::list).transpose()?;
        let predicted = Label::list(&self.predicted)?;
        Ok(Statement { source: self.name, labels, predicted, metadata: self.metadata, blank: self.blank })
    }
}

/// Add or update many images under ids of your own
///
/// Send the entries with their hashes first. Labels, metadata and vectors are applied to the pictures that are there, and the
/// others answer `needed`; send those again as multipart, with their pictures.
#[utoipa::path(post, path = "/import", tag = "Transfer",
    request_body(content((ImportRequest = "application/json"), (ImportRequest = "multipart/form-data"))),
    responses((status = 200, description = "A result for each entry", body = UploadAnswer)))]
pub async fn import(
    scope: Scope,
    Form(request, images): Form<ImportRequest>,
) -> Result<Undoable<Json<UploadAnswer>>, Problem> {
    check_length("the request", request.entries.len(), MAX_IMAGES, "entries")?;
    if !images.is_empty() && images.len() != request.entries.len() {
        return Err(Problem::bad_request("send no `image` part, or one for each entry"));
    }
    let follows_sources = request.entries.iter().any(|entry| entry.sources.is_some());
    let source = if follows_sources { Source::Import } else { Source::Person };
    let cause = Cause::import(source, request.run.as_deref());
    let mut pictures = images.into_iter().map(|image| image.bytes);
    let uploads =
        request.entries.into_iter().map(|entry| entry.into_upload(pictures.next())).collect::<Result<_, _>>()?;
    let written = scope.run(Lane::Write, move |library| library.upload(uploads, cause)).await?;
    Ok(Undoable::new(written, |uploaded| Json(uploaded.into())))
}

/// Fit the normalisers to the library as it is now
///
/// This happens by itself once a quarter of the library has changed. `pending` in `GET /stats` is 0 when it is done.
#[utoipa::path(post, path = "/refit", tag = "Transfer", responses((status = 202, description = "It runs in the background")))]
pub async fn refit(scope: Scope) -> StatusCode {
    scope.library.refit();
    StatusCode::ACCEPTED
}
