//! The ways in which a route takes its fields and pictures from a request.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use bytes::Bytes;
use futures_util::stream;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::App;
use super::body::{FRAMING_BYTES, Intake, JSON_BYTES};
use super::fields::Fields;
use super::problem::{Code, Problem};
use crate::picture::Format;

const MAX_PARTS: usize = 20_000;

pub struct ImagePart {
    pub filename: Option<String>,
    pub bytes: Bytes,
}

/// The last parameter of the path, percent-decoded.
pub struct PathSegment(pub String);

impl<S: Send + Sync> FromRequestParts<S> for PathSegment {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let all = RawPathParams::from_request_parts(parts, state).await.ok();
        let last = all.and_then(|all| Some(all.iter().last()?.1.to_owned()));
        last.map(Self).ok_or_else(|| Problem::bad_request("the path is not percent-encoded UTF-8"))
    }
}

/// Fields from the URL alone.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned + Send + 'static> FromRequestParts<Arc<App>> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        Fields::from_url(&parts.uri)?.parse(app, parts).await.map(Self)
    }
}

/// Refuses every parameter: one that was meant to narrow a request must not be passed over.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

/// Fields from a JSON body, whatever its Content-Type, and the URL.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned + Send + 'static> FromRequest<Arc<App>> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        let mut fields = Fields::from_url(&parts.uri)?;
        let body = Intake::new(app.memory(), body, JSON_BYTES)?.whole().await?;
        // A route whose fields are all optional needs no body.
        if !body.is_empty() {
            fields.set_json(body)?;
        }
        fields.parse(app, &parts).await.map(Self)
    }
}

/// Fields and pictures from the URL and a body that is multipart, JSON or one raw picture.
pub struct Form<T>(pub T, pub Vec<ImagePart>);

impl<T: DeserializeOwned + Send + 'static> FromRequest<Arc<App>> for Form<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        let content_type =
            parts.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is =
            |prefix: &str| content_type.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        let mut fields = Fields::from_url(&parts.uri)?;
        let limit = app.engine.settings.limits.max_bytes.saturating_add(FRAMING_BYTES);
        let mut intake = Intake::new(app.memory(), body, limit)?;
        if is("multipart/") {
            let images = read_parts(&mut intake, content_type, &mut fields).await?;
            intake.finish();
            return Ok(Self(fields.parse(app, &parts).await?, images));
        }
        let bytes = intake.whole().await?;
        let start = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(64)]).0;
        let says_json = is("application/json") && Format::sniff(&bytes).is_err();
        let images = if bytes.is_empty() && !is("image/") && !is("application/octet-stream") && !fields.is_empty() {
            Vec::new()
        } else if says_json || start.trim_start().starts_with('{') {
            fields.set_json(bytes)?;
            Vec::new()
        } else {
            vec![ImagePart { filename: None, bytes }]
        };
        Ok(Self(fields.parse(app, &parts).await?, images))
    }
}

async fn read_parts(intake: &mut Intake, content_type: &str, fields: &mut Fields) -> Result<Vec<ImagePart>, Problem> {
    let boundary = multer::parse_boundary(content_type).map_err(unreadable)?;
    let frames = stream::try_unfold(intake, |intake| async move {
        Ok::<_, Problem>(intake.next().await?.map(|data| (data, intake)))
    });
    let mut multipart = multer::Multipart::new(frames, boundary);
    let mut images = Vec::new();
    while let Some(part) = multipart.next_field().await.map_err(unreadable)? {
        if part.index() == MAX_PARTS {
            return Err(Problem::new(Code::TooLarge, format!("a request takes at most {MAX_PARTS} parts")));
        }
        let name = part.name().unwrap_or_default().to_owned();
        let filename = encoded_filename(part.headers()).or_else(|| part.file_name().map(str::to_owned));
        let bytes = part.bytes().await.map_err(unreadable)?;
        if name == "image" {
            images.push(ImagePart { filename, bytes });
        } else if str::from_utf8(&bytes).is_err() && Format::sniff(&bytes).is_ok() {
            return Err(Problem::bad_request(format!("the picture is in a part named `{name}`; name it `image`")));
        } else {
            fields.add_part(&name, &bytes)?;
        }
    }
    Ok(images)
}

fn unreadable(error: multer::Error) -> Problem {
    let own = if let multer::Error::StreamReadFailed(cause) = &error { cause.downcast_ref().cloned() } else { None };
    own.unwrap_or_else(|| Problem::bad_request(format!("the multipart body is malformed: {error}")))
}

/// `filename*=UTF-8''na%C3%AFve.jpg`, which some clients send beside a plain name, or in its place.
fn encoded_filename(headers: &HeaderMap) -> Option<String> {
    let disposition = String::from_utf8_lossy(headers.get(header::CONTENT_DISPOSITION)?.as_bytes());
    let value = disposition.split(';').find_map(|parameter| parameter.trim().strip_prefix("filename*="))?;
    let [charset, _language, name] = value.splitn(3, '\'').collect::<Vec<_>>()[..] else { return None };
    let bytes: Vec<u8> = percent_encoding::percent_decode_str(name).collect();
    Some(encoding_rs::Encoding::for_label(charset.as_bytes())?.decode(&bytes).0.into_owned())
}
