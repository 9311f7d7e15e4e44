//! The collection that a request is about: the one that its path names, or `default`.

use std::fmt;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::Extensions;
use axum::http::request::Parts;

use super::App;
use super::access::Caller;
use super::problem::Problem;
use super::shapes::encoded;
use super::workers::{Lane, Workers};
use crate::collections::{Collection, DEFAULT};
use crate::error;
use crate::library::Library;
use crate::memory::Memory;

/// What a route of a library begins with, unless it is at the root.
pub const PREFIX: &str = "/collections/{collection}";

/// The same, as it stands in links.
#[derive(Clone, Default)]
pub struct Base(Option<Arc<str>>);

impl Base {
    pub fn of(collection: &str) -> Self {
        Self(Some(format!("/collections/{}", encoded(collection)).into()))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn is_root(&self) -> bool {
        self.0.is_none()
    }
}

impl fmt::Display for Base {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// The gate adds it to every request.
#[derive(Clone)]
pub struct Target {
    /// `None` at the root.
    name: Option<Arc<str>>,
    pub collection: Option<Arc<Collection>>,
    pub workers: Arc<Workers>,
}

impl Target {
    pub(super) fn new(app: &App, path: &str) -> Self {
        let segment = path.strip_prefix("/collections/").and_then(|rest| rest.split('/').next());
        let name = segment.map(|name| percent_encoding::percent_decode_str(name).decode_utf8_lossy().into());
        let collection = app.collections.find(name.as_deref().unwrap_or(DEFAULT));
        let workers = app.shares.get_with(collection.as_ref().map(|one| one.id), || Arc::new(app.workers.share()));
        Self { name, collection, workers }
    }

    pub fn of(extensions: &Extensions) -> &Self {
        extensions.get().expect("every request has passed the gate")
    }
}

/// What the handler of a library's route works with.
pub struct Scope {
    pub(super) app: Arc<App>,
    pub library: Arc<Library>,
    pub base: Base,
    pub caller: Caller,
    pub workers: Arc<Workers>,
}

impl FromRequestParts<Arc<App>> for Scope {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let Target { name, collection, workers } = Target::of(&parts.extensions).clone();
        let caller = *parts.extensions.get().expect("every request has passed the gate");
        let base = name.as_deref().map(Base::of).unwrap_or_default();
        let library = match collection.as_ref().and_then(|collection| collection.opened()) {
            Some(library) => library,
            None => {
                let collections = app.collections.clone();
                // The very one that the key was checked against, even if its name has been used again since.
                let find = move || match collection {
                    Some(collection) => collections.library(&collection),
                    None => collections.look_up(name.as_deref().unwrap_or(DEFAULT)),
                };
                workers.run(Lane::Write, find).await??
            }
        };
        Ok(Self { app: app.clone(), library, base, caller, workers })
    }
}

impl Scope {
    pub fn memory(&self) -> &Memory {
        self.app.memory()
    }

    /// Runs a use case on the blocking pool.
    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce(&Library) -> error::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.answer(lane, |library, _| work(library)).await
    }

    /// The same, for one that writes links.
    pub async fn answer<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce(&Library, Base) -> error::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let library = self.library.clone();
        let base = self.base.clone();
        Ok(self.workers.run(lane, move || work(&library, base)).await??)
    }
}
