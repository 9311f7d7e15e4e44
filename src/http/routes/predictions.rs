//! Labelling a whole collection from a few answers.

use axum::Json;
use axum::http::Uri;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::labels::LabelCount;
use super::search::DescriptorChoice;
use crate::http::extract::{JsonBody, Params};
use crate::http::filter_shape::FilterShape;
use crate::http::problem::Problem;
use crate::http::sent_filter::SentFilter;
use crate::http::shapes::{encoded, thumbnail_url};
use crate::http::undoable::Undoable;
use crate::http::workers::Lane;
use crate::http::{Base, Scope};
use crate::labelling;
use crate::library::{Choice, Place, Question, Queue};
use crate::record::{Label, check_length};
use crate::search::{MAX_JUDGEMENTS, PAGE, check_limit};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PredictionParams {
    /// `ask`: the pictures whose labels would teach the most. `sure`: all that have none of the classes, the surest first.
    /// `suspect`: labelled ones that seem to belong to another class.
    #[param(inline)]
    queue: Queue,
    #[param(minimum = 1, maximum = 1000, default = 16)]
    limit: Option<usize>,
    /// The classes, which exclude each other; by default all labels. Repeat it, or give a JSON array.
    labels: Option<Vec<String>>,
    /// A filter as JSON, for the pictures to list. Labels are learnt from the whole library.
    #[param(value_type = Option<String>)]
    filter: Option<SentFilter>,
    /// By default `combined`, or `neural` once it covers the library.
    #[param(value_type = Option<String>)]
    descriptor: Option<DescriptorChoice>,
    /// For `sure` and `suspect`: only the pictures that seem to be of this class.
    label: Option<String>,
    /// For `sure` and `suspect`: ends the list there.
    #[param(minimum = 0, maximum = 1)]
    min_confidence: Option<f32>,
    /// Where the page starts. `next` sets it.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Predictions {
    images: Vec<Prediction>,
    #[schema(required)]
    next: Option<String>,
    /// On all pages. Not for `ask`.
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<usize>,
    /// The same for each class.
    #[serde(skip_serializing_if = "Option::is_none")]
    classes: Option<Vec<LabelCount>>,
    /// How many images were learnt from.
    examples: usize,
    /// How many matching pictures have none of the classes.
    open: usize,
    /// How many of those have a confidence of 0.9 or more: an estimate for `ask`, and absent for `suspect`.
    #[serde(skip_serializing_if = "Option::is_none")]
    sure: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Prediction {
    id: String,
    /// The likeliest class; for a suspect, the likeliest other one. Null while there is none.
    #[schema(required, value_type = Option<String>)]
    label: Option<Label>,
    /// The chance that this is right, from 0 to 1.
    confidence: f32,
    thumbnail: String,
}

impl Prediction {
    fn new(labelling::Prediction { image, label, confidence }: labelling::Prediction, base: &Base) -> Self {
        Self { id: image.id.to_string(), label, confidence, thumbnail: thumbnail_url(base, &image.id) }
    }
}

fn question(
    scope: &Scope,
    labels: Option<Vec<String>>,
    filter: Option<SentFilter>,
    descriptor: Option<DescriptorChoice>,
) -> Result<Question, Problem> {
    Ok(Question {
        labels: labels.as_deref().map(Label::list).transpose()?,
        filter: SentFilter::admit_any(filter, scope.caller)?,
        comparison: descriptor.map(DescriptorChoice::into_comparison).transpose()?,
    })
}

fn choice(label: Option<String>, min_confidence: f32) -> Result<Choice, Problem> {
    Ok(Choice { label: label.as_deref().map(Label::new).transpose()?, min_confidence })
}

fn parse_place(text: &str) -> Result<Place, Problem> {
    let place = match text.split_once(':') {
        Some((confidence, id)) => confidence.parse().ok().map(|confidence| Place::Entry { confidence, id: id.into() }),
        None => text.parse().ok().map(Place::Count),
    };
    place.ok_or_else(|| Problem::bad_request("`after` must be as `next` gave it"))
}

/// The same request, from another place on.
fn next_url(base: &Base, uri: &Uri, last: Place) -> String {
    let after = match last {
        Place::Count(count) => count.to_string(),
        Place::Entry { confidence, id } => format!("{confidence}:{id}"),
    };
    let others = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).filter(|(name, _)| name != "after");
    let others: String = others.map(|(name, value)| format!("{name}={}&", encoded(&value))).collect();
    format!("{base}/predictions?{others}after={}", encoded(&after))
}

/// What to label next, what the labels so far predict, or which of them seem wrong
#[utoipa::path(get, path = "/predictions", tag = "Labels", operation_id = "list_predictions", params(PredictionParams),
    responses((status = 200, description = "A page of the queue", body = Predictions)))]
pub async fn list(
    scope: Scope,
    uri: Uri,
    Params(params): Params<PredictionParams>,
) -> Result<Json<Predictions>, Problem> {
    let limit = check_limit(params.limit.unwrap_or(PAGE))?;
    let after = params.after.as_deref().map(parse_place).transpose()?;
    let question = question(&scope, params.labels, params.filter, params.descriptor)?;
    let choice = choice(params.label, params.min_confidence.unwrap_or(0.0))?;
    let found = scope
        .run(Lane::Compute, move |library| library.predictions(params.queue, &question, &choice, after, limit))
        .await?;
    let (total, classes) = found.counts.unzip();
    Ok(Json(Predictions {
        images: found.page.into_iter().map(|one| Prediction::new(one, &scope.base)).collect(),
        next: found.last.map(|last| next_url(&scope.base, &uri, last)),
        total,
        classes: classes.map(|all| all.into_iter().map(|(label, count)| LabelCount { label, count }).collect()),
        examples: found.examples,
        open: found.open,
        sure: found.sure,
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AcceptRequest {
    #[schema(minimum = 0, maximum = 1, example = 0.9)]
    min_confidence: f32,
    /// The classes, which exclude each other; by default all labels.
    labels: Option<Vec<String>>,
    #[schema(value_type = Option<FilterShape>)]
    filter: Option<SentFilter>,
    descriptor: Option<DescriptorChoice>,
    /// Only the pictures that seem to be of this class.
    label: Option<String>,
    /// Only these pictures.
    #[schema(max_items = 10000)]
    ids: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub struct Accepted {
    accepted: usize,
}

/// Give each picture of the `sure` queue its label, if its confidence is high enough
///
/// That is one change. The labels are marked as predicted, and nothing is learnt from them until a person gives them too.
#[utoipa::path(post, path = "/predictions/accept", tag = "Labels", operation_id = "accept_predictions",
    request_body = AcceptRequest, responses((status = 200, description = "How many were labelled", body = Accepted)))]
pub async fn accept(
    scope: Scope,
    JsonBody(request): JsonBody<AcceptRequest>,
) -> Result<Undoable<Json<Accepted>>, Problem> {
    check_length("the list of ids", request.ids.as_ref().map_or(0, Vec::len), MAX_JUDGEMENTS, "entries")?;
    let question = question(&scope, request.labels, request.filter, request.descriptor)?;
    let choice = choice(request.label, request.min_confidence)?;
    let written = scope.run(Lane::Compute, move |library| library.accept(&question, &choice, request.ids)).await?;
    Ok(Undoable::new(written, |accepted| Json(Accepted { accepted })))
}
