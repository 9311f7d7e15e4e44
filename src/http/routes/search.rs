//! Queries, their pages and feedback.

use std::collections::BTreeMap;

use axum::response::Response;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use crate::http::Scope;
use crate::http::access::Caller;
use crate::http::extract::{Form, ImagePart, JsonBody, Params, PathSegment};
use crate::http::fields::with_paths;
use crate::http::filter_shape::FilterShape;
use crate::http::page::{self, BatchAnswer, Page};
use crate::http::problem::Problem;
use crate::http::sent_filter::SentFilter;
use crate::http::shapes::Binary;
use crate::http::vectors::{Vector, VectorShape};
use crate::http::workers::Lane;
use crate::index::Algorithm;
use crate::picture::Crop;
use crate::record::{Label, check_length};
use crate::search::{Comparison, Feedback, Lambdas, Method, Options, PAGE, Subject, check_limit};
use crate::turn;

const MAX_QUERIES: usize = 1000;
const MAX_BATCH_HITS: usize = 100_000;

/// `classic`, `regions`, `mth`, `layout`, `combined`, `neural` or one of your own; or weights, such as `{"classic": 1, "mth": 0.5}`.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a descriptor's name, or an object of names and weights")]
pub enum DescriptorChoice {
    Name(String),
    Weights(BTreeMap<String, f32>),
}

impl DescriptorChoice {
    pub fn into_comparison(self) -> Result<Comparison, Problem> {
        Ok(match self {
            Self::Name(name) => Comparison::named(&name),
            Self::Weights(weights) => {
                Comparison::weighted(weights.into_iter().map(|(name, weight)| (name.into(), weight)).collect())?
            }
        })
    }
}

/// Declares a request with its own fields and a search's options. serde's `flatten` would let misspelt ones pass.
macro_rules! with_options {
    ($name:ident { $($own:tt)* }) => {
        #[derive(Deserialize, ToSchema, IntoParams)]
        #[serde(deny_unknown_fields)]
        #[into_params(parameter_in = Query)]
        pub struct $name {
            $($own)*
            /// Hits per page.
            #[schema(minimum = 1, maximum = 1000, default = 16)]
            #[param(minimum = 1, maximum = 1000, default = 16)]
            limit: Option<usize>,
            /// By default `classic`, or `neural` once it covers the library.
            #[param(value_type = Option<String>)]
            descriptor: Option<DescriptorChoice>,
            algorithm: Option<Algorithm>,
            /// Applies before ranking. In a URL or a form, it is JSON.
            #[schema(value_type = Option<FilterShape>)]
            #[param(value_type = Option<String>)]
            filter: Option<SentFilter>,
            /// Ends the list at this distance.
            max_distance: Option<f32>,
            /// A metadata key: only the best hit for each of its values, leaving out the query image's own.
            group_by: Option<String>,
            /// `[left, top, width, height]`, as fractions of the upright picture.
            #[schema(value_type = Option<Vec<f64>>, min_items = 4, max_items = 4)]
            #[param(value_type = Option<String>)]
            crop: Option<[f64; 4]>,
            /// Moves up the images that share labels with the query's nearest labelled neighbours.
            use_labels: Option<bool>,
        }

        impl $name {
            fn take_options(&mut self, caller: Caller) -> Result<Options, Problem> {
                Ok(Options {
                    limit: self.limit,
                    comparison: self.descriptor.take().map(DescriptorChoice::into_comparison).transpose()?,
                    algorithm: self.algorithm,
                    filter: self.filter.take().map(|sent| sent.admit(caller)).transpose()?,
                    max_distance: self.max_distance,
                    group_by: self.group_by.take(),
                    crop: self.crop.map(Crop::new).transpose()?,
                    use_labels: self.use_labels,
                })
            }
        }
    };
}

/// As `with_options`, with the fields that name a subject.
macro_rules! with_subject {
    ($name:ident { $($own:tt)* }) => {
        with_options!($name {
            $($own)*
            /// In multipart: the picture to search with. It is not stored.
            #[serde(default, rename = "image", deserialize_with = "not_in_json")]
            #[schema(value_type = Option<Binary>)]
            #[param(value_type = Option<String>)]
            _image: (),
            /// A stored image, which is left out of the hits.
            id: Option<String>,
            /// The images with this label, and then their likeliest relatives.
            label: Option<String>,
            /// Words, if the server has a model that reads them.
            text: Option<String>,
            /// With `descriptor`: a vector of your own, or one as `GET /export` gives them.
            #[schema(value_type = Option<VectorShape>)]
            #[param(value_type = Option<String>)]
            vector: Option<Vector>,
        });

        impl $name {
            fn take_subjects(&mut self, images: Vec<ImagePart>) -> Result<Vec<Subject>, Problem> {
                let label = self.label.as_deref().map(Label::new).transpose()?.map(Subject::Label);
                let pictures = images.into_iter().map(|image| Subject::Picture(image.bytes));
                let vector = self.vector.take().map(|Vector(values)| Subject::Vector(values));
                let others = [self.id.take().map(Subject::Image), label, self.text.take().map(Subject::Text), vector];
                Ok(pictures.chain(others.into_iter().flatten()).collect())
            }
        }
    };
}

pub fn not_in_json<'de, D: serde::Deserializer<'de>>(_: D) -> Result<(), D::Error> {
    Err(serde::de::Error::custom("send the picture's bytes as a multipart part or as the body, not as text or a URL"))
}

with_options!(OptionParams {});
with_subject!(QueryRequest {});
with_subject!(FeedbackRequest {
    /// The search to refine. A caller who keeps no state sends a query's own fields in its place.
    search_id: Option<String>,
    #[serde(default)]
    relevant: Vec<String>,
    /// These never come back.
    #[serde(default)]
    irrelevant: Vec<String>,
    /// By default, whichever does better for the judgements at hand.
    method: Option<Method>,
    weights: Option<Lambdas>,
    /// Whether the relevant images are left out too.
    hide_judged: Option<bool>,
});

fn only(subjects: Vec<Subject>, or_else: &str) -> Result<Subject, Problem> {
    let rule =
        || Problem::bad_request(format!("give exactly one of {or_else}a picture, `id`, `label`, `text` and `vector`"));
    subjects.into_iter().exactly_one().map_err(|_| rule())
}

async fn start(
    scope: &Scope,
    subjects: Vec<Subject>,
    options: Options,
    feedback: Option<Feedback>,
) -> Result<Response, Problem> {
    let subject = only(subjects, if feedback.is_some() { "`search_id`, " } else { "" })?;
    let is_slow = matches!(subject, Subject::Picture(_) | Subject::Text(_)) || options.crop.is_some();
    let lane = if is_slow { Lane::Compute } else { Lane::Search };
    scope.answer(lane, |library, base| page::one(library.query(subject, options, feedback)?, library, base)).await
}

/// Start a search
///
/// The subject is a multipart `image` part, a raw picture as the body, or `id`, `label`, `text` or `vector`. Options
/// can also be URL parameters.
#[utoipa::path(post, path = "/query", tag = "Search",
    request_body(content(
        (QueryRequest = "application/json"),
        (QueryRequest = "multipart/form-data"),
        (Binary = "application/octet-stream"),
    )),
    responses((status = 200, description = "The first page", body = Page)))]
pub async fn query(scope: Scope, Form(mut request, images): Form<QueryRequest>) -> Result<Response, Problem> {
    start(&scope, request.take_subjects(images)?, request.take_options(scope.caller)?, None).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BatchRequest {
    /// At most 1,000, and their limits come to at most 100,000.
    #[schema(value_type = Vec<QueryRequest>, max_items = 1000)]
    queries: Vec<Box<RawValue>>,
}

fn read_query(json: &RawValue, caller: Caller) -> Result<(Subject, Options), Problem> {
    let mut request: QueryRequest = with_paths(json)?;
    Ok((only(request.take_subjects(Vec::new())?, "")?, request.take_options(caller)?))
}

/// Start many searches, on all cores
///
/// Each query is the JSON of `POST /query`, and gets its own first page or its own problem.
#[utoipa::path(post, path = "/query/batch", tag = "Search", operation_id = "query_batch",
    request_body = BatchRequest,
    responses((status = 200, description = "A result for each query", body = BatchAnswer)))]
pub async fn batch(scope: Scope, JsonBody(request): JsonBody<BatchRequest>) -> Result<Response, Problem> {
    check_length("the batch", request.queries.len(), MAX_QUERIES, "queries")?;
    let caller = scope.caller;
    scope
        .answer(Lane::Search, move |library, base| {
            let queries = turn::on_all_cores(request.queries, |json| read_query(&json, caller))?;
            let limits =
                queries.iter().flatten().filter_map(|(_, options)| check_limit(options.limit.unwrap_or(PAGE)).ok());
            check_length("the batch", limits.sum(), MAX_BATCH_HITS, "hits in its limits")?;
            let results = turn::on_all_cores(queries, |query| {
                let (subject, options) = query?;
                Ok(library.query(subject, options, None)?)
            })?;
            page::several(results, library, base)
        })
        .await
}

/// Search by a stored image, as a plain GET
#[utoipa::path(get, path = "/images/{id}/similar", tag = "Search", params(("id" = String, Path), OptionParams),
    responses((status = 200, description = "The first page", body = Page)))]
pub async fn similar(
    scope: Scope,
    PathSegment(id): PathSegment,
    Params(mut params): Params<OptionParams>,
) -> Result<Response, Problem> {
    start(&scope, vec![Subject::Image(id)], params.take_options(scope.caller)?, None).await
}

/// The images most likely to deserve a label
///
/// Those that have it or have rejected it are left out. The descriptor is by default `combined`, or `neural` once it
/// covers the library.
#[utoipa::path(get, path = "/labels/{label}/suggestions", tag = "Labels", params(("label" = String, Path), OptionParams),
    responses((status = 200, description = "The first page", body = Page)))]
pub async fn suggestions(
    scope: Scope,
    PathSegment(label): PathSegment,
    Params(mut params): Params<OptionParams>,
) -> Result<Response, Problem> {
    start(&scope, vec![Subject::Suggestions(Label::new(&label)?)], params.take_options(scope.caller)?, None).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageParams {
    #[param(minimum = 1, default = 1)]
    page: Option<usize>,
}

/// A page of a search
///
/// Pages continue one ranking, whatever was written meanwhile. A deletion makes a served page shorter and shifts nothing.
#[utoipa::path(get, path = "/query/{search_id}", tag = "Search", params(("search_id" = String, Path), PageParams),
    responses((status = 200, description = "The page; past the end it has no hits", body = Page)))]
pub async fn page(
    scope: Scope,
    PathSegment(search): PathSegment,
    Params(params): Params<PageParams>,
) -> Result<Response, Problem> {
    let search = search.parse()?;
    scope
        .answer(Lane::Search, move |library, base| {
            page::one(library.page(search, params.page.unwrap_or(1))?, library, base)
        })
        .await
}

/// Refine a search with judgements
///
/// Starts a new search that carries all judgements so far; the last one of an image counts. The earlier search stays
/// valid, so going back is undo. Options that are given replace the earlier ones.
#[utoipa::path(post, path = "/feedback", tag = "Search",
    request_body(content(
        (FeedbackRequest = "application/json"),
        (FeedbackRequest = "multipart/form-data"),
    )),
    responses((status = 200, description = "The new search's first page", body = Page)))]
pub async fn feedback(scope: Scope, Form(mut request, images): Form<FeedbackRequest>) -> Result<Response, Problem> {
    let subjects = request.take_subjects(images)?;
    let options = request.take_options(scope.caller)?;
    let FeedbackRequest { search_id, relevant, irrelevant, method, weights, hide_judged, .. } = request;
    let feedback = Feedback { relevant, irrelevant, method, weights, hide_judged };
    let Some(search) = search_id else { return start(&scope, subjects, options, Some(feedback)).await };
    if !subjects.is_empty() {
        return Err(Problem::bad_request("give `search_id` or a query's subject, not both"));
    }
    let search = search.parse()?;
    scope
        .answer(Lane::Search, move |library, base| page::one(library.refine(search, options, feedback)?, library, base))
        .await
}
