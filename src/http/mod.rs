//! The HTTP interface: parse, call one `library` method, shape the answer.

mod access;
mod body;
mod conditional;
mod connection;
mod extract;
mod field;
mod fields;
mod gate;
mod list;
mod loans;
mod metrics;
mod problem;
mod routes;
mod server;
mod shapes;
mod undoable;
mod workers;

use std::sync::Arc;

use axum::Router;
use tower_http::catch_panic::CatchPanicLayer;

pub use access::Access;
pub use problem::{Code, Problem};
pub use routes::import::ImportEntry;
pub use routes::openapi_yaml;
pub use server::{Connections, serve};
pub use shapes::{UploadAnswer, UploadResult};
pub use undoable::CHANGE;

use self::workers::{Lane, Workers};
use crate::engine::Engine;
use crate::error;
use crate::library::Library;
use crate::memory::Memory;

/// What every handler shares.
struct App {
    engine: Arc<Engine>,
    library: Arc<Library>,
    access: Access,
    rights: routes::Rights,
    workers: Workers,
    metrics: metrics::Metrics,
}

type State = axum::extract::State<Arc<App>>;

impl App {
    fn memory(&self) -> &Memory {
        &self.engine.memory
    }

    /// Runs a use case on the blocking pool.
    async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce(&Library) -> error::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let library = self.library.clone();
        Ok(self.workers.run(lane, move || work(&library)).await??)
    }
}

pub fn router(library: Arc<Library>, access: Access) -> Router {
    let cors = access.cors();
    let engine = library.engine().clone();
    let routes::RouteTable { router, rights } = routes::all();
    let workers = Workers::default();
    let app = Arc::new(App { engine, library, access, rights, workers, metrics: metrics::Metrics::default() });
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
