//! Who may call what: keys, and the guard of a keyless server against other sites' pages.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};

use super::problem::{Code, Problem};
use crate::collections::Collections;
use crate::store::schema::directory::{CollectionId, KeyAccess};

/// Not `Debug`, so that keys cannot reach a log.
#[derive(Clone, Default)]
pub struct Access {
    pub api_key: Option<String>,
    pub read_key: Option<String>,
    /// Origins whose pages may call the API.
    pub origins: Vec<String>,
    /// With `Some`, a keyless server answers only to addresses, `localhost` and these names.
    pub hosts: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    Public,
    Read,
    Write,
    /// Over collections and keys.
    Admin,
}

/// Whose key a request carries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// On a route that is open to all.
    Anyone,
    /// With `--api-key`, or at a server that has none.
    Owner,
    /// With `--read-key`, which opens `default`.
    Reader,
    Customer(CollectionId, KeyAccess),
}

impl Caller {
    pub fn right(self) -> Right {
        match self {
            Self::Anyone => Right::Public,
            Self::Owner => Right::Admin,
            Self::Reader | Self::Customer(_, KeyAccess::Read) => Right::Read,
            Self::Customer(_, KeyAccess::Write) => Right::Write,
        }
    }

    /// Only those who may fetch originals, in which it is written.
    pub fn sees_exif(self) -> bool {
        self.right() >= Right::Write
    }

    pub fn check_sees_exif(self) -> Result<(), Problem> {
        let refusal = "a read key cannot filter or sort by `exif`; use a write key, or the server's --api-key";
        if self.sees_exif() { Ok(()) } else { Err(Problem::new(Code::Forbidden, refusal)) }
    }

    /// The refusal is the same whether or not the collection exists.
    pub(super) fn check(self, needed: Right, collection: Option<CollectionId>) -> Result<(), Problem> {
        let own = match self {
            Self::Anyone | Self::Owner => collection,
            Self::Reader => Some(CollectionId::DEFAULT),
            Self::Customer(own, _) => Some(own),
        };
        let refusal = match needed {
            _ if own == collection && needed <= self.right() => return Ok(()),
            Right::Admin => "only the server's --api-key can do this",
            _ if own != collection => "the key is for another collection; use the routes below its /collections/NAME",
            _ => "a read key cannot do this; use a write key, or the server's --api-key",
        };
        Err(Problem::new(Code::Forbidden, refusal))
    }
}

impl Access {
    pub(super) fn identify(&self, needed: Right, headers: &HeaderMap, stored: &Collections) -> Result<Caller, Problem> {
        if needed == Right::Public {
            return Ok(Caller::Anyone);
        }
        if self.api_key.is_none() {
            return self.check_host(headers).and_then(|()| self.check_site(headers)).map(|()| Caller::Owner);
        }
        let token = text(headers, "authorization").and_then(|value| value.split_once(' '));
        let token = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        let token =
            token.ok_or_else(|| Problem::new(Code::Unauthorized, "send the header `Authorization: Bearer KEY`"))?;
        // Comparing hashes hides the key's length too.
        let digest = |key: &str| *blake3::hash(key.as_bytes()).as_bytes();
        let is = |key: &Option<String>| key.as_deref().is_some_and(|key| digest(key).ct_eq(&digest(token)).into());
        match (is(&self.api_key), is(&self.read_key), stored.key(token)) {
            (true, _, _) => Ok(Caller::Owner),
            (_, true, _) => Ok(Caller::Reader),
            (_, _, Some((collection, access))) => Ok(Caller::Customer(collection, access)),
            _ => Err(Problem::new(Code::Unauthorized, "the key is not one of this server's")),
        }
    }

    /// A page that points its own name at this machine (DNS rebinding) still sends that name.
    fn check_host(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let (Some(allowed), Some(host)) = (&self.hosts, headers.get(header::HOST)) else { return Ok(()) };
        let name =
            Authority::try_from(host.as_bytes()).map(|host| host.host().to_ascii_lowercase()).unwrap_or_default();
        let is_local = name == "localhost"
            || name.ends_with(".localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        if is_local || allowed.iter().any(|allowed| allowed.eq_ignore_ascii_case(&name)) {
            return Ok(());
        }
        Err(Problem::new(
            Code::Forbidden,
            format!("a server without a key does not answer to {name:?}; set --api-key or --allow-host"),
        ))
    }

    fn check_site(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let origin = text(headers, "origin");
        let is_own = match text(headers, "sec-fetch-site") {
            Some(site) => matches!(site, "same-origin" | "none"),
            None => origin.is_none_or(|origin| {
                origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, "host"))
            }),
        };
        // An <img> sends no Origin, only a Referer.
        let source = origin.or_else(|| text(headers, "referer")).unwrap_or_default();
        let is_from = |allowed: &String| {
            source.strip_prefix(allowed).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        if is_own || self.origins.iter().any(|allowed| allowed == "*" || is_from(allowed)) {
            return Ok(());
        }
        Err(Problem::new(
            Code::Forbidden,
            "pages of other sites may not call this server; allow one with --cors-origin",
        ))
    }

    /// Browsers name a request's site only to some addresses: an `<img>` that points at 0.0.0.0 passes `check_site`.
    pub(super) fn forbids_embedding(&self) -> bool {
        self.api_key.is_none() && self.hosts.is_some() && self.origins.is_empty()
    }

    pub(super) fn cors(&self) -> Option<CorsLayer> {
        let origins = match self.origins.iter().any(|origin| origin == "*") {
            true => AllowOrigin::any(),
            false => AllowOrigin::list(self.origins.iter().filter_map(|origin| HeaderValue::from_str(origin).ok())),
        };
        let layer = CorsLayer::new().allow_origin(origins).allow_methods(AllowMethods::mirror_request());
        let layer = layer.allow_headers(AllowHeaders::mirror_request()).expose_headers([
            header::ETAG,
            header::RETRY_AFTER,
            header::CONTENT_DISPOSITION,
            super::gate::REQUEST_ID,
            super::undoable::CHANGE,
        ]);
        (!self.origins.is_empty()).then_some(layer)
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}
