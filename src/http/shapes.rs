//! The JSON of answers that several routes share.

use std::collections::BTreeMap;

use axum::response::Response;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::list::{List, write_json};
use super::problem::Problem;
use crate::descriptor::Name;
use crate::edit::upload::{Applied, Outcome};
use crate::error::Result;
use crate::library::{Library, Uploaded};
use crate::record::{Filter, Label, Record};
use crate::search::{self, Method, PageHit};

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

pub fn thumbnail_url(id: &str) -> String {
    let mut url = String::with_capacity(id.len() + 32);
    url.push_str("/images/");
    url.extend(encoded(id));
    url + "/thumbnail"
}

#[derive(Serialize, ToSchema)]
pub struct Image<'a> {
    id: &'a str,
    labels: Vec<&'a str>,
    /// The labels that people said do not fit, which are never suggested for it.
    rejected: Vec<&'a str>,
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
    pub thumbnail: String,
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
            labels: record.marks.labels().map(Label::as_str).collect(),
            rejected: record.marks.rejected().map(Label::as_str).collect(),
            metadata: record.metadata.json(),
            filename: record.original.filename.as_deref(),
            format: record.original.format.name(),
            width: record.original.width,
            height: record.original.height,
            size: record.original.bytes,
            hash: record.original.hash.to_hex().as_str().to_owned(),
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
    descriptor: &'a str,
    /// For a weighted sum, each descriptor's share.
    #[serde(skip_serializing_if = "Option::is_none")]
    weights: Option<BTreeMap<&'a str, f32>>,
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
    labels: Vec<&'a str>,
    #[schema(value_type = Object)]
    metadata: &'a RawValue,
    thumbnail: String,
    /// Whether this is a copy of the query's picture.
    duplicate: bool,
    /// For a weighted sum, each descriptor's part of the distance to the query.
    #[serde(skip_serializing_if = "Option::is_none")]
    contributions: Option<BTreeMap<&'a str, f32>>,
}

#[derive(Serialize, ToSchema)]
struct SearchStats {
    images: usize,
    pending: usize,
    /// The rows whose full distance was computed for this answer.
    scored: usize,
    search_ms: f64,
}

fn by_name(values: &Option<Vec<(Name, f32)>>) -> Option<BTreeMap<&str, f32>> {
    values.as_ref().map(|values| values.iter().map(|(name, value)| (&**name, *value)).collect())
}

impl<'a> From<&'a PageHit> for Hit<'a> {
    fn from(hit: &'a PageHit) -> Self {
        Self {
            id: &hit.record.id,
            distance: hit.distance,
            labels: hit.record.marks.labels().map(Label::as_str).collect(),
            metadata: hit.record.metadata.json(),
            thumbnail: thumbnail_url(&hit.record.id),
            duplicate: hit.is_duplicate,
            contributions: by_name(&hit.contributions),
        }
    }
}

pub fn page(page: search::Page, library: &Library) -> Result<Response> {
    let status = library.status();
    let list = List {
        key: "hits",
        items: page.hits,
        held_bytes: |hit| hit.record.unshared_bytes(),
        write: |hit, out| write_json(&Hit::from(hit), out),
    };
    let envelope = Page {
        search_id: page.search_id.to_string(),
        page: page.number,
        descriptor: &page.descriptor,
        weights: by_name(&page.weights),
        method: page.method,
        exact: status.catalog.summary().exact,
        hits: Vec::new(),
        next: page.has_next.then(|| format!("/query/{}?page={}", page.search_id, page.number + 1)),
        stats: SearchStats {
            images: status.catalog.summary().images,
            pending: status.pending(),
            scored: page.scored,
            search_ms: page.elapsed.as_micros() as f64 / 1000.0,
        },
    };
    list.within(&envelope, &library.engine().memory)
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
    /// Whether the labels or metadata of an image that was there have changed. `status` speaks of the picture alone.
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
