//! Tells a caller which change takes a write back.

use axum::http::{HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};

use crate::library::Written;

pub const CHANGE: HeaderName = HeaderName::from_static("lookalike-change");

pub struct Undoable<R>(Written<R>);

impl<R> Undoable<R> {
    pub fn new<T>(written: Written<T>, answer: impl FnOnce(T) -> R) -> Self {
        Self(Written { value: answer(written.value), change: written.change })
    }
}

impl<R: IntoResponse> IntoResponse for Undoable<R> {
    fn into_response(self) -> Response {
        let Written { value, change } = self.0;
        let mut response = value.into_response();
        if let Some(change) = change {
            response.headers_mut().insert(CHANGE, HeaderValue::from(change.0));
        }
        response
    }
}
