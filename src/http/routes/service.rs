//! The state of the service: statistics, metrics and probes.

use axum::Json;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use crate::descriptor::CallerMetric;
use crate::http::access::{Caller, Right};
use crate::http::problem::{Code, Problem};
use crate::http::{Scope, State};
use crate::library::FolderState;
use crate::simd::Cpu;

#[derive(Serialize, ToSchema)]
pub struct Stats {
    images: usize,
    /// The sum of `work`; 0 when rankings and copies have settled.
    pending: usize,
    work: Work,
    descriptors: Vec<DescriptorStats>,
    default_descriptor: String,
    #[schema(required)]
    model: Option<ModelStats>,
    /// Whether `POST /match` works.
    matching: bool,
    /// Null unless this server watches a folder for the collection.
    #[schema(required)]
    watched_folder: Option<FolderState>,
    limits: LimitStats,
    /// Whether the caller's key is a read key.
    read_only: bool,
    /// The instruction set that searches use.
    cpu: &'static str,
    version: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Work {
    /// Imports that the server itself is running, and changes in a watched folder that it is taking in.
    imports: usize,
    refits: usize,
    /// Images that still lack a descriptor.
    recomputing: usize,
    /// Images that have yet to be checked for copies.
    comparing: usize,
}

#[derive(Serialize, ToSchema)]
struct DescriptorStats {
    name: String,
    dimensions: usize,
    /// Present for your own descriptors.
    #[serde(skip_serializing_if = "Option::is_none")]
    metric: Option<CallerMetric>,
    /// How many images have it.
    images: usize,
    /// The mean distance between two images of the library.
    typical_distance: f32,
}

#[derive(Serialize, ToSchema)]
struct ModelStats {
    name: String,
    /// Whether queries by text work.
    text: bool,
}

#[derive(Serialize, ToSchema)]
struct LimitStats {
    max_bytes: usize,
    max_pixels: u64,
    /// What `--memory` allows the server, in bytes.
    memory: u64,
}

/// The library's size, descriptors and background work
#[utoipa::path(get, path = "/stats", tag = "Service", responses((status = 200, description = "The state now", body = Stats)))]
pub async fn stats(scope: Scope) -> Json<Stats> {
    let library = &scope.library;
    let status = library.status();
    let summary = status.catalog.summary();
    let fit = status.catalog.fit();
    let descriptors = fit.columns().iter().enumerate().map(|(place, column)| DescriptorStats {
        name: column.descriptor.name.to_string(),
        dimensions: column.descriptor.dimensions,
        metric: column.descriptor.caller_metric(),
        images: summary.images - summary.missing[place],
        typical_distance: fit.typical_distance(place),
    });
    let model = library.engine().extractor.model.as_ref();
    let limits = library.engine().settings.limits;
    Json(Stats {
        images: summary.images,
        pending: status.pending(),
        work: Work {
            imports: status.imports,
            refits: status.refitting.into(),
            recomputing: status.recomputing,
            comparing: status.comparing,
        },
        descriptors: descriptors.collect(),
        default_descriptor: library.default_comparison().name().to_owned(),
        model: model.map(|model| ModelStats { name: model.name().to_owned(), text: model.reads_text() }),
        matching: library.engine().settings.matching,
        watched_folder: library.folder_state(),
        limits: LimitStats { max_bytes: limits.max_bytes, max_pixels: limits.max_pixels, memory: scope.memory().total },
        read_only: scope.caller.right() == Right::Read,
        cpu: Cpu::chosen().name(),
        version: env!("CARGO_PKG_VERSION"),
    })
}

/// Metrics for Prometheus
///
/// Those of the whole server are only at the root, and only for its own keys.
#[utoipa::path(get, path = "/metrics", tag = "Service",
    responses((status = 200, description = "OpenMetrics text",
        content((String = "application/openmetrics-text"), (String = "text/plain")))))]
pub async fn metrics(scope: Scope) -> impl IntoResponse {
    let is_for_server = scope.base.is_root() && matches!(scope.caller, Caller::Owner | Caller::Reader);
    let server = is_for_server.then(|| (&scope.app.metrics, scope.memory()));
    (
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        crate::http::metrics::render(&scope.library.status(), server),
    )
}

#[derive(Serialize, ToSchema)]
pub struct Probe {
    status: &'static str,
}

impl Probe {
    pub const OK: Self = Self { status: "ok" };
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "Service", responses((status = 200, description = "It is", body = Probe)))]
pub async fn healthz() -> Json<Probe> {
    Json(Probe::OK)
}

/// Whether the library is loaded and its store answers
#[utoipa::path(get, path = "/readyz", tag = "Service", responses((status = 200, description = "It is", body = Probe)))]
pub async fn readyz(app: State) -> Result<Json<Probe>, Problem> {
    if app.collections.default_library().is_ready() {
        Ok(healthz().await)
    } else {
        Err(Problem::new(Code::Unavailable, "the store does not answer, or the library is being loaded again"))
    }
}
