//! Whether a picture, or a part of it, is in the library.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::search::not_in_json;
use crate::http::extract::Form;
use crate::http::filter_shape::FilterShape;
use crate::http::problem::Problem;
use crate::http::sent_filter::SentFilter;
use crate::http::shapes::{Binary, thumbnail_url};
use crate::http::workers::Lane;
use crate::http::{Base, Scope};
use crate::library::{self, MatchOptions, MatchSubject};
use crate::picture::Crop;
use crate::search::check_limit;

const DEFAULT_LIMIT: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MatchRequest {
    /// In multipart: the picture to look for. It is not stored.
    #[serde(default, rename = "image", deserialize_with = "not_in_json")]
    #[schema(value_type = Option<Binary>)]
    _image: (),
    /// A stored image, which is left out of the matches.
    id: Option<String>,
    /// In a URL or a form, it is JSON.
    #[schema(value_type = Option<FilterShape>)]
    filter: Option<SentFilter>,
    /// `[left, top, width, height]`, as fractions of the upright picture: looks for this part alone.
    #[schema(value_type = Option<Vec<f64>>, min_items = 4, max_items = 4)]
    crop: Option<[f64; 4]>,
    /// The most matches to give.
    #[schema(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct Matches {
    /// The best first. An empty list means no.
    matches: Vec<Match>,
    /// Always null: matches come in one page, up to `limit`.
    #[schema(required)]
    next: Option<String>,
    /// About how many images are still being prepared, as after an upgrade. Their edited copies are not found yet.
    pending: usize,
}

#[derive(Serialize, ToSchema)]
struct Match {
    id: String,
    kind: MatchKind,
    /// How much of the detail in the shared part is the same in both, from 0 to 1.
    score: f32,
    mirrored: bool,
    /// Four `[x, y]` points round the shared part, as fractions of the whole upright query.
    #[schema(value_type = Vec<Vec<f32>>)]
    query_corners: [[f32; 2]; 4],
    /// The same points in the stored picture, clockwise from its top left.
    #[schema(value_type = Vec<Vec<f32>>)]
    image_corners: [[f32; 2]; 4],
    thumbnail: String,
}

/// A `duplicate` could be deleted with nothing lost but quality. An `edited` one shares the picture or a part of it.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum MatchKind {
    Duplicate,
    Edited,
}

impl Match {
    fn new(library::Match { record, is_duplicate, shared }: library::Match, base: &Base) -> Self {
        Self {
            id: record.id.to_string(),
            kind: if is_duplicate { MatchKind::Duplicate } else { MatchKind::Edited },
            score: shared.score,
            mirrored: shared.is_mirrored,
            query_corners: shared.query_corners,
            image_corners: shared.image_corners,
            thumbnail: thumbnail_url(base, &record.id),
        }
    }
}

/// Find a picture's copies, also cropped, turned, mirrored, framed, written on or recoloured
///
/// The subject is a multipart `image` part, a raw picture as the body, or `id`. Options can also be URL parameters.
#[utoipa::path(post, path = "/match", tag = "Copies", operation_id = "match",
    request_body(content(
        (MatchRequest = "application/json"),
        (MatchRequest = "multipart/form-data"),
        (Binary = "application/octet-stream"),
    )),
    responses((status = 200, description = "The matches", body = Matches)))]
pub async fn find(scope: Scope, Form(request, images): Form<MatchRequest>) -> Result<Json<Matches>, Problem> {
    let pictures = images.into_iter().map(|image| MatchSubject::Picture(image.bytes));
    let subjects: Vec<MatchSubject> = pictures.chain(request.id.map(MatchSubject::Image)).collect();
    let Ok([subject]) = <[MatchSubject; 1]>::try_from(subjects) else {
        return Err(Problem::bad_request("give exactly one of a picture and `id`"));
    };
    let options = MatchOptions {
        crop: request.crop.map(Crop::new).transpose()?,
        filter: SentFilter::admit_any(request.filter, scope.caller)?,
        limit: check_limit(request.limit.unwrap_or(DEFAULT_LIMIT))?,
    };
    let found = scope.run(Lane::Compute, move |library| library.find_matches(subject, options)).await?;
    Ok(Json(Matches {
        matches: found.matches.into_iter().map(|one| Match::new(one, &scope.base)).collect(),
        next: None,
        pending: found.pending,
    }))
}
