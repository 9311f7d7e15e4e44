//! The JSON of answers that several routes share.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::access::Caller;
use super::problem::Problem;
use super::scope::Base;
use crate::edit::upload::{Applied, Outcome};
use crate::facts::Facts;
use crate::library::Uploaded;
use crate::record::{Filter, Label, Record};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn encoded(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}

/// For the end of a `next`.
pub fn filter_parameter(filter: &Filter) -> String {
    if filter.is_empty() {
        String::new()
    } else {
        format!("&filter={}", encoded(&serde_json::to_string(filter).unwrap_or_default()))
    }
}

pub fn thumbnail_url(base: &Base, id: &str) -> String {
    let mut url = String::with_capacity(base.as_str().len() + id.len() + 32);
    url.push_str(base.as_str());
    url.push_str("/images/");
    url.extend(encoded(id));
    url + "/thumbnail"
}

#[derive(Serialize, ToSchema)]
pub struct Image<'a> {
    id: &'a str,
    labels: Vec<&'a str>,
    /// Those of them that were accepted as predictions, and that no person has given since.
    predicted: Vec<&'a str>,
    /// The labels that people said do not fit, which are never suggested for it.
    rejected: Vec<&'a str>,
    #[schema(value_type = Object)]
    metadata: &'a RawValue,
    /// What the file says about the photo. Absent for a read key.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    exif: Option<Facts>,
    #[schema(required)]
    filename: Option<&'a str>,
    #[schema(example = "jpeg")]
    format: &'static str,
    /// Of the upright picture, in pixels.
    width: u32,
    height: u32,
    /// Of the original, in bytes.
    size: u64,
    /// The BLAKE3 hash of the original, in hex.
    hash: String,
    pub thumbnail: String,
    /// What labelled neighbours suggest. Only in `GET /images/{id}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggested_labels: Option<Vec<SuggestedLabel>>,
}

#[derive(Serialize, ToSchema)]
pub struct SuggestedLabel {
    #[schema(value_type = String)]
    pub label: Label,
    /// The classifier's score for the label, from 0.25 to 1.
    pub confidence: f32,
}

impl<'a> Image<'a> {
    pub fn new(record: &'a Record, base: &Base, caller: Caller) -> Self {
        Self {
            id: &record.id,
            labels: record.marks.labels().map(Label::as_str).collect(),
            predicted: record.marks.predicted().map(Label::as_str).collect(),
            rejected: record.marks.rejected().map(Label::as_str).collect(),
            metadata: record.metadata.json(),
            exif: caller.sees_exif().then(|| Facts::stored(&record.original.exif())),
            filename: record.original.filename.as_deref(),
            format: record.original.format.name(),
            width: record.original.width,
            height: record.original.height,
            size: record.original.bytes,
            hash: record.original.hash.to_hex().as_str().to_owned(),
            thumbnail: thumbnail_url(base, &record.id),
            suggested_labels: None,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UploadAnswer {
    /// In the order of the request.
    pub images: Vec<UploadResult>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UploadResult {
    pub id: String,
    /// `deleted` and `needed` occur only in `POST /import`.
    pub status: Outcome,
    /// Whether the labels, metadata, `exif` or vectors of an image that was there have changed. `status` speaks of the picture alone.
    pub updated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Problem>,
}

impl UploadResult {
    pub fn new(id: String, Applied { outcome, updated }: Applied) -> Self {
        Self { id, status: outcome, updated, error: None }
    }
}

impl From<Vec<Uploaded>> for UploadAnswer {
    fn from(uploaded: Vec<Uploaded>) -> Self {
        let result = |Uploaded { id, result }| match result {
            Ok(applied) => UploadResult::new(id, applied),
            Err(error) => UploadResult { error: Some(error.into()), ..UploadResult::new(id, Outcome::Failed.into()) },
        };
        Self { images: uploaded.into_iter().map(result).collect() }
    }
}

/// A file's bytes, in any format that the service reads.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Binary(#[expect(dead_code, reason = "describes a body in the contract")] Vec<u8>);
