//! Gathers a request's fields from its URL, its JSON or its multipart parts, so that all three are checked alike.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri, header};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::{Map, Value};

use super::App;
use super::body::JSON_BYTES;
use super::field::Field;
use super::problem::{Code, Problem};
use crate::picture::Format;

const MAX_PARTS: usize = 20_000;

#[derive(Default)]
struct Fields(BTreeMap<String, Field>);

impl Fields {
    fn from_url(uri: &Uri) -> Self {
        let mut fields = Self::default();
        for (name, text) in form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
            fields.add_text(&name, &text);
        }
        fields
    }

    fn add_text(&mut self, name: &str, text: &str) {
        if let Field::Texts(texts) = self.0.entry(name.to_owned()).or_insert(Field::Texts(Vec::new())) {
            texts.push(text.to_owned());
        }
    }

    fn add_json(&mut self, body: &[u8]) -> Result<(), Problem> {
        let object: Map<String, Value> = serde_json::from_str(&text("the body", body)?)
            .map_err(|error| Problem::bad_request(format!("the body is not a JSON object: {error}")))?;
        for (name, value) in object {
            if self.0.contains_key(&name) {
                return Err(Problem::bad_request(format!("`{name}` is given twice; give it once")));
            }
            self.0.insert(name, Field::Json(value));
        }
        Ok(())
    }

    async fn add_multipart(&mut self, body: Bytes, content_type: &str) -> Result<Vec<ImagePart>, Problem> {
        let malformed =
            |error: multer::Error| Problem::bad_request(format!("the multipart body is malformed: {error}"));
        let boundary = multer::parse_boundary(content_type).map_err(malformed)?;
        // Each part is copied out, and the copies count against the budget through the body that they keep alive.
        let whole = futures_util::stream::iter([Ok::<_, Infallible>(body.clone())]);
        let mut multipart = multer::Multipart::new(whole, boundary);
        let mut images = Vec::new();
        let mut text_bytes = 0;
        while let Some(part) = multipart.next_field().await.map_err(malformed)? {
            if part.index() == MAX_PARTS {
                return Err(Problem::new(Code::TooLarge, format!("a request takes at most {MAX_PARTS} parts")));
            }
            let name = part.name().unwrap_or_default().to_owned();
            let filename = encoded_filename(part.headers()).or_else(|| part.file_name().map(str::to_owned));
            let bytes = part.bytes().await.map_err(malformed)?;
            if name == "image" {
                images.push(ImagePart { filename, bytes: Bytes::from_owner(Copied(bytes, body.clone())) });
            } else if str::from_utf8(&bytes).is_err() && Format::sniff(&bytes).is_ok() {
                return Err(Problem::bad_request(format!("the picture is in a part named `{name}`; name it `image`")));
            } else {
                text_bytes += bytes.len();
                check_text_size("the form", text_bytes)?;
                self.add_text(&name, &text(&name, &bytes)?);
            }
        }
        Ok(images)
    }

    fn parse<T: DeserializeOwned>(self) -> Result<T, Problem> {
        serde_path_to_error::deserialize(MapDeserializer::new(self.0.into_iter())).map_err(Problem::bad_request)
    }
}

/// `filename*=UTF-8''na%C3%AFve.jpg`, which some clients send beside a plain name, or in its place.
fn encoded_filename(headers: &HeaderMap) -> Option<String> {
    let disposition = String::from_utf8_lossy(headers.get(header::CONTENT_DISPOSITION)?.as_bytes());
    let value = disposition.split(';').find_map(|parameter| parameter.trim().strip_prefix("filename*="))?;
    let [charset, _language, name] = value.splitn(3, '\'').collect::<Vec<_>>()[..] else { return None };
    let bytes: Vec<u8> = percent_encoding::percent_decode_str(name).collect();
    Some(encoding_rs::Encoding::for_label(charset.as_bytes())?.decode(&bytes).0.into_owned())
}

struct Copied(Bytes, #[expect(dead_code, reason = "held for its share of the budget")] Bytes);

impl AsRef<[u8]> for Copied {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn check_text_size(what: &str, bytes: usize) -> Result<(), Problem> {
    if bytes > JSON_BYTES {
        return Err(Problem::new(Code::TooLarge, format!("{what} is over the limit of {JSON_BYTES} bytes for text")));
    }
    Ok(())
}

fn text<'a>(what: &str, bytes: &'a [u8]) -> Result<std::borrow::Cow<'a, str>, Problem> {
    check_text_size(what, bytes.len())?;
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        _ => Err(Problem::bad_request(format!("{what} is not UTF-8 text"))),
    }
}

pub struct ImagePart {
    pub filename: Option<String>,
    pub bytes: Bytes,
}

/// One percent-decoded segment of the path.
pub struct PathSegment(pub String);

impl<S: Send + Sync> FromRequestParts<S> for PathSegment {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|_| Problem::bad_request("the path is not percent-encoded UTF-8"))?.0))
    }
}

/// Fields from the URL alone.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Fields::from_url(&parts.uri).parse().map(Self)
    }
}

/// Fields from a JSON body, whatever its Content-Type, and the URL.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let mut fields = Fields::from_url(request.uri());
        let body = app.memory.read(request.into_body(), JSON_BYTES).await?;
        // A route whose fields are all optional needs no body.
        if !body.is_empty() {
            fields.add_json(&body)?;
        }
        fields.parse().map(Self)
    }
}

/// Fields and pictures from the URL and a body that is multipart, JSON or one raw picture.
pub struct Form<T>(pub T, pub Vec<ImagePart>);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Form<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        let content_type =
            parts.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let mut fields = Fields::from_url(&parts.uri);
        let bytes = app.memory.read(body, app.memory.largest_body).await?;
        let is =
            |prefix: &str| content_type.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        let start = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(64)]).0;
        let says_json = is("application/json") && Format::sniff(&bytes).is_err();
        let images = if is("multipart/") {
            fields.add_multipart(bytes, content_type).await?
        } else if bytes.is_empty() && !is("image/") && !is("application/octet-stream") && !fields.0.is_empty() {
            Vec::new()
        } else if says_json || start.trim_start().starts_with('{') {
            fields.add_json(&bytes)?;
            Vec::new()
        } else {
            vec![ImagePart { filename: None, bytes }]
        };
        Ok(Self(fields.parse()?, images))
    }
}
