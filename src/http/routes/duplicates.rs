//! Groups of copies, and what a person decides about them.

use std::time::{Duration, Instant};

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::edit::duplicates::Conflict;
use crate::http::Scope;
use crate::http::extract::{JsonBody, Params};
use crate::http::list::{List, write_json};
use crate::http::problem::Problem;
use crate::http::sent_filter::SentFilter;
use crate::http::shapes::{Image, encoded, filter_parameter};
use crate::http::undoable::Undoable;
use crate::http::workers::Lane;
use crate::library::Kinship;
use crate::search::{PAGE, check_limit};

const DEFAULT_WAIT_SECONDS: u16 = 600;
const POLL: Duration = Duration::from_millis(10);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DuplicatesParams {
    /// Groups per page.
    #[param(minimum = 1, maximum = 1000, default = 16)]
    limit: Option<usize>,
    /// Starts after the group whose first id is this. `next` sets it.
    after: Option<String>,
    /// Groups edited copies too, as `POST /match` finds them. The first such request starts the search for them.
    #[serde(default)]
    #[param(required = false)]
    edited: bool,
    /// A filter as JSON. It keeps the groups that have a matching member.
    #[param(value_type = Option<String>)]
    filter: Option<SentFilter>,
    /// The most seconds to wait for images that are still being compared.
    #[param(maximum = 65535, default = 600)]
    wait: Option<u16>,
}

#[derive(Serialize, ToSchema)]
pub struct Duplicates {
    /// Each lists its best copy first: the most pixels, and then the least damaged.
    #[schema(value_type = Vec<Vec<String>>)]
    groups: Vec<Vec<Box<str>>>,
    #[schema(required)]
    next: Option<String>,
    /// The number of groups, on all pages.
    total: usize,
    /// About how many images have not been compared yet.
    pending: usize,
}

/// Groups of duplicates: the same picture in another size, format or quality
///
/// Each member has been compared with its group's first, pixel by pixel.
#[utoipa::path(get, path = "/duplicates", tag = "Copies", operation_id = "duplicates", params(DuplicatesParams),
    responses((status = 200, description = "A page of groups", body = Duplicates)))]
pub async fn list(scope: Scope, Params(params): Params<DuplicatesParams>) -> Result<Response, Problem> {
    let limit = check_limit(params.limit.unwrap_or(PAGE))?;
    let kinship = if params.edited { Kinship::EditedToo } else { Kinship::Duplicates };
    let filter = SentFilter::admit_any(params.filter, scope.caller)?;
    let mut same_again = filter_parameter(&filter);
    same_again.extend(params.edited.then_some("&edited=true"));
    same_again.extend(params.wait.map(|wait| format!("&wait={wait}")));

    let pending = wait_for_comparisons(&scope, kinship, params.wait.unwrap_or(DEFAULT_WAIT_SECONDS)).await?;
    let all = scope.run(Lane::Compute, move |library| library.filtered_groups(kinship, &filter)).await?;
    let after = params.after.unwrap_or_default();
    let rest = &all[all.partition_point(|group| *group[0] <= *after)..];
    let next = (rest.len() > limit)
        .then(|| format!("{}/duplicates?limit={limit}&after={}{same_again}", scope.base, encoded(&rest[limit - 1][0])));
    let list = List::<Vec<Box<str>>, _> {
        key: "groups",
        items: rest.iter().take(limit).cloned().collect(),
        held_bytes: |group| group.iter().map(|id| size_of_val(id) + id.len()).sum(),
        write: write_json,
    };
    Ok(list.within(&Duplicates { groups: Vec::new(), next, total: all.len(), pending }, scope.memory())?)
}

/// Waits only for the images that were there when it began, and holds no thread. Returns how many of them are left.
async fn wait_for_comparisons(scope: &Scope, kinship: Kinship, seconds: u16) -> Result<usize, Problem> {
    let deadline = Instant::now() + Duration::from_secs(seconds.into());
    let goal = scope.run(Lane::Write, move |library| library.start_grouping(kinship)).await?;
    loop {
        let left = scope.library.left_until(goal);
        if left == 0 || Instant::now() >= deadline || scope.library.is_grouping_stuck() {
            return Ok(left);
        }
        tokio::time::sleep(POLL).await;
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MergeRequest {
    keep: String,
    /// Its duplicates. The list may name the kept image too.
    #[schema(max_items = 1000)]
    ids: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct MergeAnswer<'a> {
    kept: Image<'a>,
    trashed: Vec<String>,
    conflicts: Vec<MergeConflict>,
}

/// What a trashed copy said, where the kept image says otherwise. It has a `key` or a `label`.
#[derive(Serialize, ToSchema)]
struct MergeConflict {
    /// The trashed copy.
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    /// A metadata value; for a label, `given` or `rejected`.
    kept: Value,
    dropped: Value,
}

impl From<Conflict> for MergeConflict {
    fn from(conflict: Conflict) -> Self {
        let verdict = |is_given| Value::from(if is_given { "given" } else { "rejected" });
        match conflict {
            Conflict::Value { id, key, kept, dropped } => Self { id, key: Some(key), label: None, kept, dropped },
            Conflict::Label { id, label, is_kept } => {
                let label = Some(label.as_str().to_owned());
                Self { id, key: None, label, kept: verdict(is_kept), dropped: verdict(!is_kept) }
            }
        }
    }
}

/// Keep one of some duplicates
///
/// The others' labels, rejections and metadata pass to it, and they go to the trash. Where they conflict, the kept image
/// wins, and then the earlier in `ids`. If any is not its duplicate, the answer is 409 and nothing changes.
#[utoipa::path(post, path = "/duplicates/merge", tag = "Copies", operation_id = "merge_duplicates",
    request_body = MergeRequest, responses((status = 200, description = "What was done", body = MergeAnswer)))]
pub async fn merge(scope: Scope, JsonBody(request): JsonBody<MergeRequest>) -> Result<Undoable<Response>, Problem> {
    let caller = scope.caller;
    scope
        .answer(Lane::Write, move |library, base| {
            let mut written = library.merge_duplicates(request.keep, request.ids)?;
            library.spell_rejections(std::slice::from_mut(&mut written.value.kept))?;
            Ok(Undoable::new(written, |merged| {
                let conflicts = merged.conflicts.into_iter().map(MergeConflict::from).collect();
                Json(MergeAnswer { kept: Image::new(&merged.kept, &base, caller), trashed: merged.trashed, conflicts })
                    .into_response()
            }))
        })
        .await
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Dismissed {
    #[schema(min_items = 2, max_items = 10000)]
    ids: Vec<String>,
}

/// Say that no two of some images are copies
///
/// They are then never in one group, nor marked as each other's duplicates, for as long as they keep their pictures.
#[utoipa::path(post, path = "/duplicates/dismiss", tag = "Copies", operation_id = "dismiss_duplicates",
    request_body = Dismissed, responses((status = 200, description = "The same ids", body = Dismissed)))]
pub async fn dismiss(
    scope: Scope,
    JsonBody(request): JsonBody<Dismissed>,
) -> Result<Undoable<Json<Dismissed>>, Problem> {
    let ids = request.ids.clone();
    Ok(Undoable::new(scope.run(Lane::Write, |library| library.dismiss_duplicates(ids)).await?, |()| Json(request)))
}
