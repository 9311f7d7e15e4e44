//! What every request passes through: its id, the access check, safe headers, metrics and the log.

use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::problem::Fault;
use super::scope::{PREFIX, Target};
use super::{State, loans};

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
/// Routes that are polled or come by the dozen, and are logged only when they fail.
const QUIET_ROUTES: [&str; 6] =
    ["/healthz", "/readyz", "/metrics", "/stats", "/static/{*path}", "/images/{id}/thumbnail"];

pub async fn gate(app: State, mut request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let uri = request.uri().clone();
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map(MatchedPath::as_str);
    let id = request_id(&request);
    let target = Target::new(&app, uri.path());
    let collection = target.collection.as_ref().map(|collection| collection.id);
    let needed = app.rights.needed(&method, route);
    let caller = app.access.identify(needed, request.headers(), &app.collections);
    // Any key may be told that a path leads nowhere.
    let allowed = caller.and_then(|caller| route.map_or(Ok(()), |_| caller.check(needed, collection)).map(|()| caller));
    let mut response = match allowed {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            request.extensions_mut().insert(target);
            loans::during(next.run(request)).await
        }
        Err(problem) => problem.into_response(),
    };
    let status = response.status().as_u16();
    let elapsed = started.elapsed();
    app.metrics.observe(route, &method, status, elapsed);
    let request_id = id.to_str().unwrap_or_default();
    let path = uri.path();
    let micros = elapsed.as_micros() as u64;
    if let Some(Fault(cause)) = response.extensions().get() {
        tracing::error!(request_id, %method, path, status, micros, cause);
    } else if status >= 400 || !route.is_some_and(|route| QUIET_ROUTES.contains(&route.trim_start_matches(PREFIX))) {
        tracing::info!(request_id, %method, path, status, micros);
    }
    let headers = response.headers_mut();
    headers.insert(REQUEST_ID, id);
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    if app.access.forbids_embedding() {
        headers.insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
    }
    response
}

/// The caller's own id if it is plain enough for a log, or a new one.
fn request_id(request: &Request) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        (1..=128).contains(&id.len())
            && id.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(byte))
    };
    request.headers().get(REQUEST_ID).filter(is_plain).cloned().unwrap_or_else(|| HeaderValue::from(fastrand::u64(..)))
}
