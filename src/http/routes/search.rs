//! Queries, their pages and feedback.

use std::collections::BTreeMap;

use axum::response::Response;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::http::State;
use crate::http::extract::{Form, ImagePart, Params, PathSegment};
use crate::http::problem::Problem;
use crate::http::shapes::{self, Binary, FilterShape, Page};
use crate::http::workers::Lane;
use crate::index::Algorithm;
use crate::picture::Crop;
use crate::record::{Filter, Label};
use crate::search::{Comparison, Feedback, Lambdas, Method, Options, Subject};

/// `classic`, `regions`, `mth`, `layout`, `combined` or `neural`; or weights, such as `{"classic": 1, "mth": 0.5}`.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a descriptor's name, or an object of names and weights")]
pub enum DescriptorChoice {
    Name(String),
    Weights(BTreeMap<String, f32>),
}

impl DescriptorChoice {
    fn into_comparison(self) -> Result<Comparison, Problem> {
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
            filter: Option<Filter>,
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
            fn take_options(&mut self) -> Result<Options, Problem> {
                Ok(Options {
                    limit: self.limit,
                    comparison: self.descriptor.take().map(DescriptorChoice::into_comparison).transpose()?,
                    algorithm: self.algorithm,
                    filter: self.filter.take(),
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
        });

        impl $name {
            fn take_subjects(&mut self, images: Vec<ImagePart>) -> Result<Vec<Subject>, Problem> {
                let label = self.label.as_deref().map(Label::new).transpose()?.map(Subject::Label);
                let pictures = images.into_iter().map(|image| Subject::Picture(image.bytes));
                Ok(pictures.chain(self.id.take().map(Subject::Image)).chain(label).chain(self.text.take().map(Subject::Text)).collect())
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

async fn start(
    app: &State,
    subjects: Vec<Subject>,
    options: Options,
    feedback: Option<Feedback>,
) -> Result<Response, Problem> {
    let Ok([subject]) = <[Subject; 1]>::try_from(subjects) else {
        let or_search = if feedback.is_some() { "`search_id`, " } else { "" };
        return Err(Problem::bad_request(format!(
            "give exactly one of {or_search}a picture, `id`, `label` and `text`"
        )));
    };
    let is_slow = matches!(subject, Subject::Picture(_) | Subject::Text(_)) || options.crop.is_some();
    let lane = if is_slow { Lane::Compute } else { Lane::Search };
    app.run(lane, |library| shapes::page(library.query(subject, options, feedback)?, library)).await
}

/// Start a search
///
/// The subject is a multipart `image` part, a raw picture as the body, or `id`, `label` or `text`. Options can also be
/// URL parameters.
#[utoipa::path(post, path = "/query", tag = "Search",
    request_body(content(
        (QueryRequest = "application/json", example = json!({"id": "cats/1.jpg"})),
        (QueryRequest = "multipart/form-data"),
        (Binary = "application/octet-stream"),
    )),
    responses((status = 200, description = "The first page", body = Page)))]
pub async fn query(app: State, Form(mut request, images): Form<QueryRequest>) -> Result<Response, Problem> {
    start(&app, request.take_subjects(images)?, request.take_options()?, None).await
}

/// Search by a stored image, as a plain GET
#[utoipa::path(get, path = "/images/{id}/similar", tag = "Search", params(("id" = String, Path), OptionParams),
    responses((status = 200, description = "The first page", body = Page)))]
pub async fn similar(
    app: State,
    PathSegment(id): PathSegment,
    Params(mut params): Params<OptionParams>,
) -> Result<Response, Problem> {
    start(&app, vec![Subject::Image(id)], params.take_options()?, None).await
}

/// The images most likely to deserve a label
///
/// Those that have it or have rejected it are left out. The descriptor is by default `combined`, or `neural` once it
/// covers the library.
#[utoipa::path(get, path = "/labels/{label}/suggestions", tag = "Labels", params(("label" = String, Path), OptionParams),
    responses((status = 200, description = "The first page", body = Page)))]
pub async fn suggestions(
    app: State,
    PathSegment(label): PathSegment,
    Params(mut params): Params<OptionParams>,
) -> Result<Response, Problem> {
    start(&app, vec![Subject::Suggestions(Label::new(&label)?)], params.take_options()?, None).await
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
    app: State,
    PathSegment(search): PathSegment,
    Params(params): Params<PageParams>,
) -> Result<Response, Problem> {
    let search = search.parse()?;
    app.run(Lane::Search, move |library| shapes::page(library.page(search, params.page.unwrap_or(1))?, library)).await
}

/// Refine a search with judgements
///
/// Starts a new search that carries all judgements so far; the last one of an image counts. The earlier search stays
/// valid, so going back is undo. Options that are given replace the earlier ones.
#[utoipa::path(post, path = "/feedback", tag = "Search",
    request_body(content(
        (FeedbackRequest = "application/json", example = json!({"id": "cats/1.jpg", "relevant": ["cats/2.jpg"]})),
        (FeedbackRequest = "multipart/form-data"),
    )),
    responses((status = 200, description = "The new search's first page", body = Page)))]
pub async fn feedback(app: State, Form(mut request, images): Form<FeedbackRequest>) -> Result<Response, Problem> {
    let subjects = request.take_subjects(images)?;
    let options = request.take_options()?;
    let FeedbackRequest { search_id, relevant, irrelevant, method, weights, hide_judged, .. } = request;
    let feedback = Feedback { relevant, irrelevant, method, weights, hide_judged };
    let Some(search) = search_id else { return start(&app, subjects, options, Some(feedback)).await };
    if !subjects.is_empty() {
        return Err(Problem::bad_request("give `search_id` or a query's subject, not both"));
    }
    let search = search.parse()?;
    app.run(Lane::Search, move |library| shapes::page(library.refine(search, options, feedback)?, library)).await
}
