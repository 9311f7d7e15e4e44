//! The JSON of answers that several routes share.

use std::collections::BTreeMap;

use axum::Json;
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::problem::Problem;
use crate::descriptor::Kind;
use crate::library::search::{self, Method};
use crate::library::{self, Outcome};
use crate::record::{Label, Record};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn encoded(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}

fn thumbnail_url(id: &str) -> String {
    ["/images/"].into_iter().chain(encoded(id)).chain(["/thumbnail"]).collect()
}

#[derive(Serialize, ToSchema)]
pub struct Image<'a> {
    id: &'a str,
    #[schema(value_type = Vec<String>)]
    labels: &'a [Label],
    #[schema(value_type = Object)]
    metadata: &'a RawValue,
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
    thumbnail: String,
    /// What labelled neighbours suggest. Only in `GET /images/{id}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggested_labels: Option<Vec<SuggestedLabel>>,
}

#[derive(Serialize, ToSchema)]
pub struct SuggestedLabel {
    #[schema(value_type = String)]
    pub label: Label,
    /// The label's share of the neighbours' votes, from 0 to 1.
    pub confidence: f32,
}

impl<'a> From<&'a Record> for Image<'a> {
    fn from(record: &'a Record) -> Self {
        Self {
            id: &record.id,
            labels: &record.labels,
            metadata: record.metadata.json(),
            filename: record.filename.as_deref(),
            format: record.format.name(),
            width: record.width,
            height: record.height,
            size: record.bytes,
            hash: record.hash.to_string(),
            thumbnail: thumbnail_url(&record.id),
            suggested_labels: None,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Page<'a> {
    search_id: String,
    page: usize,
    /// `combined` for any weighted sum.
    descriptor: &'static str,
    /// For a weighted sum, each descriptor's share.
    #[serde(skip_serializing_if = "Option::is_none")]
    weights: Option<BTreeMap<&'static str, f32>>,
    /// How judgements or labels shaped this search, if they did.
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<Method>,
    /// False when an approximate index proposed the candidates.
    exact: bool,
    hits: Vec<Hit<'a>>,
    #[schema(required)]
    next: Option<String>,
    stats: SearchStats,
}

#[derive(Serialize, ToSchema)]
struct Hit<'a> {
    id: &'a str,
    distance: f32,
    #[schema(value_type = Vec<String>)]
    labels: &'a [Label],
    #[schema(value_type = Object)]
    metadata: &'a RawValue,
    thumbnail: String,
    /// Whether this is a copy of the query's picture.
    duplicate: bool,
    /// For a weighted sum, each descriptor's part of the distance to the query.
    #[serde(skip_serializing_if = "Option::is_none")]
    contributions: Option<BTreeMap<&'static str, f32>>,
}

#[derive(Serialize, ToSchema)]
struct SearchStats {
    images: usize,
    pending: usize,
    /// The rows whose full distance was computed for this answer.
    scored: usize,
    search_ms: f64,
}

pub fn page(page: &search::Page) -> Response {
    let by_name = |values: &Option<Vec<(Kind, f32)>>| {
        values.as_ref().map(|values| values.iter().map(|(kind, value)| (kind.name(), *value)).collect())
    };
    let hits = page.hits.iter().map(|hit| Hit {
        id: &hit.record.id,
        distance: hit.distance,
        labels: &hit.record.labels,
        metadata: hit.record.metadata.json(),
        thumbnail: thumbnail_url(&hit.record.id),
        duplicate: hit.is_duplicate,
        contributions: by_name(&hit.contributions),
    });
    Json(Page {
        search_id: page.search_id.to_string(),
        page: page.number,
        descriptor: page.descriptor,
        weights: by_name(&page.weights),
        method: page.method,
        exact: page.status.summary.exact,
        hits: hits.collect(),
        next: page.has_next.then(|| format!("/query/{}?page={}", page.search_id, page.number + 1)),
        stats: SearchStats {
            images: page.status.summary.images,
            pending: page.status.pending(),
            scored: page.scored,
            search_ms: page.elapsed.as_micros() as f64 / 1000.0,
        },
    })
    .into_response()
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Problem>,
}

impl From<Vec<(String, library::Result<Outcome>)>> for UploadAnswer {
    fn from(results: Vec<(String, library::Result<Outcome>)>) -> Self {
        let result = |(id, outcome): (String, library::Result<Outcome>)| match outcome {
            Ok(status) => UploadResult { id, status, error: None },
            Err(error) => UploadResult { id, status: Outcome::Failed, error: Some(error.into()) },
        };
        Self { images: results.into_iter().map(result).collect() }
    }
}

/// A file's bytes, in any format that the service reads.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Binary(#[expect(dead_code, reason = "describes a body in the contract")] Vec<u8>);

/// All parts must hold. A metadata condition is a value, `{"in": [...]}`, or a range of `gt`, `gte`, `lt` and `lte`.
#[derive(Deserialize, ToSchema)]
#[schema(as = Filter, example = json!({"labels": ["shoe"], "metadata": {"price": {"gte": 5, "lt": 20}}}))]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "describes `record::Filter` in the contract")]
pub struct FilterShape {
    #[serde(default)]
    labels: Vec<String>,
    #[serde(default)]
    not_labels: Vec<String>,
    #[serde(default)]
    metadata: BTreeMap<String, serde_json::Value>,
}
