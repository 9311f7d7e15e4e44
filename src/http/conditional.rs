//! `If-Match` and `If-None-Match` on a write. Their tags are those of `GET /images/{id}/file`: the hash in quotes.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, header};

use super::problem::Problem;
use crate::record::{ContentHash, Pictures, Precondition};

/// The tags in all headers of this name.
pub fn tags<'a>(headers: &'a HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'a str> + use<'a> {
    let lists = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(|tag| tag.trim().trim_start_matches("W/"))
}

pub struct Conditional(pub Precondition);

impl<S: Sync> FromRequestParts<S> for Conditional {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let headers = &parts.headers;
        let pictures = |name: HeaderName| {
            let hashes = tags(headers, &name).filter_map(|tag| ContentHash::from_hex(tag.trim_matches('"')).ok());
            let is_any = tags(headers, &name).any(|tag| tag == "*");
            headers.contains_key(&name).then(|| if is_any { Pictures::Any } else { Pictures::OneOf(hashes.collect()) })
        };
        Ok(Self(Precondition { is: pictures(header::IF_MATCH), is_not: pictures(header::IF_NONE_MATCH) }))
    }
}
