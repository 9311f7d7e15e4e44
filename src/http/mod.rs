//! The HTTP interface: parse, call one `library` method, shape the answer.

mod access;
mod body;
mod conditional;
mod connection;
mod extract;
mod field;
mod fields;
mod filter_shape;
mod gate;
mod list;
mod loans;
mod metrics;
mod page;
mod problem;
mod routes;
mod scope;
mod sent_filter;
mod server;
mod shapes;
mod undoable;
mod vectors;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tower_http::catch_panic::CatchPanicLayer;

pub use access::Access;
pub use problem::{Code, Problem};
pub use routes::import::ImportEntry;
pub use routes::openapi_yaml;
pub use scope::Base;
pub use server::{Connections, serve};
pub use shapes::{UploadAnswer, UploadResult};
pub use undoable::CHANGE;

use self::scope::Scope;
use self::workers::Workers;
use crate::collections::Collections;
use crate::engine::Engine;
use crate::memory::Memory;
use crate::store::schema::directory::CollectionId;

/// What every handler shares.
struct App {
    engine: Arc<Engine>,
    collections: Arc<Collections>,
    access: Access,
    rights: routes::Rights,
    workers: Workers,
    /// Each collection's share of them, while it is in use.
    shares: moka::sync::Cache<Option<CollectionId>, Arc<Workers>>,
    metrics: metrics::Metrics,
}

type State = axum::extract::State<Arc<App>>;

impl App {
    fn memory(&self) -> &Memory {
        &self.engine.memory
    }
}

pub fn router(collections: Arc<Collections>, access: Access) -> Router {
    let cors = access.cors();
    let engine = collections.default_library().engine().clone();
    let routes::RouteTable { router, rights } = routes::all();
    let workers = Workers::default();
    let shares = moka::sync::Cache::builder().time_to_idle(Duration::from_hours(1)).build();
    let app =
        Arc::new(App { engine, collections, access, rights, workers, shares, metrics: metrics::Metrics::default() });
    let panicked = |_| axum::response::IntoResponse::into_response(Problem::internal());
    let router = Router::from(router)
        .fallback(routes::no_route)
        .method_not_allowed_fallback(routes::wrong_method)
        .layer((axum::middleware::from_fn_with_state(app.clone(), gate::gate), CatchPanicLayer::custom(panicked)))
        .with_state(app);
    match cors {
        Some(cors) => router.layer(cors),
        None => router,
    }
}

fn not_found(detail: impl ToString) -> Problem {
    Problem::new(Code::NotFound, detail)
}
