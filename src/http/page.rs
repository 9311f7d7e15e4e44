//! The JSON of a search's page, alone or in a batch.

use std::collections::BTreeMap;

use axum::response::Response;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::list::{List, around_list, write_json};
use super::problem::Problem;
use super::scope::Base;
use super::shapes::thumbnail_url;
use crate::descriptor::Name;
use crate::error::Result;
use crate::library::{Library, Status};
use crate::record::Label;
use crate::search::{self, Method, PageHit};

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

impl<'a> Hit<'a> {
    fn new(hit: &'a PageHit, base: &Base) -> Self {
        Self {
            id: &hit.record.id,
            distance: hit.distance,
            labels: hit.record.marks.labels().map(Label::as_str).collect(),
            metadata: hit.record.metadata.json(),
            thumbnail: thumbnail_url(base, &hit.record.id),
            duplicate: hit.is_duplicate,
            contributions: by_name(&hit.contributions),
        }
    }
}

impl<'a> Page<'a> {
    fn without_hits(page: &'a search::Page, status: &Status, base: &Base) -> Self {
        Self {
            search_id: page.search_id.to_string(),
            page: page.number,
            descriptor: &page.descriptor,
            weights: by_name(&page.weights),
            method: page.method,
            exact: status.catalog.summary().exact,
            hits: Vec::new(),
            next: page.has_next.then(|| format!("{base}/query/{}?page={}", page.search_id, page.number + 1)),
            stats: SearchStats {
                images: status.catalog.summary().images,
                pending: status.pending(),
                scored: page.scored,
                search_ms: page.elapsed.as_nanos() as f64 / 1e6,
            },
        }
    }
}

pub fn one(mut page: search::Page, library: &Library, base: Base) -> Result<Response> {
    let items = std::mem::take(&mut page.hits);
    let envelope = Page::without_hits(&page, &library.status(), &base);
    let write = move |hit: &PageHit, out: &mut _| write_json(&Hit::new(hit, &base), out);
    let list = List { key: "hits", items, held_bytes: |hit| hit.record.unshared_bytes(), write };
    list.within(&envelope, &library.engine().memory)
}

#[derive(Serialize, ToSchema)]
pub struct BatchAnswer<'a> {
    /// In the order of the queries.
    results: Vec<BatchResult<'a>>,
}

/// A problem has a `status`, and a page has none.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "describes in the contract what `several` writes piece by piece")]
enum BatchResult<'a> {
    Page(Page<'a>),
    Problem(Problem),
}

/// A hit, with the start of its page if it is the first, and the end if it is the last.
#[derive(Default)]
struct Piece {
    before: Vec<u8>,
    hit: Option<PageHit>,
    after: Vec<u8>,
}

pub fn several(results: Vec<Result<search::Page, Problem>>, library: &Library, base: Base) -> Result<Response> {
    let status = library.status();
    let items = results.into_iter().flat_map(|result| pieces(result, &status, &base)).collect();
    let write = move |piece: &Piece, out: &mut Vec<u8>| {
        out.extend(&piece.before);
        piece.hit.iter().for_each(|hit| write_json(&Hit::new(hit, &base), out));
        out.extend(&piece.after);
    };
    let held_bytes = |piece: &Piece| {
        piece.before.capacity() + piece.after.len() + piece.hit.as_ref().map_or(0, |hit| hit.record.unshared_bytes())
    };
    let list = List { key: "results", items, held_bytes, write };
    list.within(&BatchAnswer { results: Vec::new() }, &library.engine().memory)
}

fn pieces(result: Result<search::Page, Problem>, status: &Status, base: &Base) -> Vec<Piece> {
    let mut pieces = vec![Piece::default()];
    match result {
        Err(problem) => write_json(&problem, &mut pieces[0].before),
        Ok(page) => {
            let (before, after) = around_list("hits", &Page::without_hits(&page, status, base), Vec::new());
            if !page.hits.is_empty() {
                pieces = page.hits.into_iter().map(|hit| Piece { hit: Some(hit), ..Piece::default() }).collect();
            }
            let last = pieces.len() - 1;
            pieces[0].before = before;
            pieces[last].after = after;
        }
    }
    pieces
}
