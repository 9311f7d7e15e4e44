//! A request's fields from its URL, its JSON and its multipart parts, so that all three are checked alike.

use std::borrow::Cow;
use std::collections::BTreeMap;

use axum::http::Uri;
use axum::http::request::Parts;
use bytes::Bytes;
use serde::de::value::MapDeserializer;
use serde::de::{Deserialize, DeserializeOwned, Deserializer};
use serde_json::value::RawValue;

use super::App;
use super::body::JSON_BYTES;
use super::field::Field;
use super::loans::{self, FREE_BYTES};
use super::problem::{Code, Problem};
use super::scope::Target;
use super::workers::Lane;
use crate::memory::footprint;

const MAX_NAMES: usize = 100;
/// Text up to this length cannot come to much when it is parsed.
const UNCOUNTED_BYTES: usize = 512;
/// Longer text is parsed on the blocking pool.
const QUICK_BYTES: usize = 32 << 10;

/// Not parsed yet.
#[derive(Default)]
pub struct Fields {
    texts: BTreeMap<String, Vec<String>>,
    json: Option<Bytes>,
    text_bytes: usize,
}

impl Fields {
    pub fn from_url(uri: &Uri) -> Result<Self, Problem> {
        let mut fields = Self::default();
        for (name, text) in form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
            fields.add_text(&name, text.into_owned())?;
        }
        Ok(fields)
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn add_part(&mut self, name: &str, bytes: &[u8]) -> Result<(), Problem> {
        check_text_size("the form", self.text_bytes + bytes.len())?;
        self.add_text(name, text(name, bytes)?.into_owned())
    }

    fn add_text(&mut self, name: &str, text: String) -> Result<(), Problem> {
        self.text_bytes += text.len() + 1;
        self.texts.entry(name.to_owned()).or_default().push(text);
        if self.texts.len() > MAX_NAMES {
            return Err(Problem::bad_request(format!("no route takes more than {MAX_NAMES} different fields")));
        }
        Ok(())
    }

    pub fn set_json(&mut self, body: Bytes) -> Result<(), Problem> {
        check_text_size("the body", body.len())?;
        self.text_bytes += body.len();
        self.json = Some(body);
        Ok(())
    }

    /// First borrows the memory that the result will take.
    pub async fn parse<T: DeserializeOwned + Send + 'static>(self, app: &App, request: &Parts) -> Result<T, Problem> {
        if self.text_bytes <= UNCOUNTED_BYTES {
            return self.deserialize();
        }
        let workers = &Target::of(&request.extensions).workers;
        let is_quick = self.text_bytes <= QUICK_BYTES;
        let measure = move || self.footprint().map(|footprint| (self, footprint));
        let (fields, footprint) = if is_quick { measure() } else { workers.run(Lane::Parse, measure).await? }?;
        if footprint > FREE_BYTES {
            loans::hold(app.memory().requests.borrow(footprint).await?);
        }
        if is_quick { fields.deserialize() } else { workers.run(Lane::Parse, move || fields.deserialize()).await? }
    }

    fn footprint(&self) -> Result<u64, Problem> {
        let body = self.json.as_ref().map(|body| text("the body", body)).transpose()?;
        let of_texts =
            self.texts.values().flatten().map(|text| footprint::of_json(text.as_bytes()).max(footprint::of_text(text)));
        Ok(body.map_or(0, |body| footprint::of_json(body.as_bytes())) + of_texts.sum::<u64>())
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let json = self.json.as_ref().map(|body| text("the body", body)).transpose()?;
        let object = json.as_deref().map(serde_json::from_str::<BTreeMap<String, &RawValue>>);
        let object = object.transpose().map_err(no_object)?.unwrap_or_default();
        if let Some(name) = self.texts.keys().find(|&name| object.contains_key(name)) {
            return Err(Problem::bad_request(format!("`{name}` is given twice; give it once")));
        }
        let texts = self.texts.iter().map(|(name, texts)| (name.as_str(), Field::Texts(texts)));
        let values = object.iter().map(|(name, value)| (name.as_str(), Field::Json(value)));
        with_paths(MapDeserializer::new(texts.chain(values)))
    }
}

/// An error names the field that it is about.
pub fn with_paths<'de, T: Deserialize<'de>>(
    json: impl Deserializer<'de, Error = serde_json::Error>,
) -> Result<T, Problem> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        // The line and column would be those within one field.
        let place = format!(" at line {} column {}", error.inner().line(), error.inner().column());
        Problem::bad_request(error.to_string().trim_end_matches(&place))
    })
}

fn no_object(error: serde_json::Error) -> Problem {
    Problem::bad_request(format!("the body is not a JSON object: {error}"))
}

fn check_text_size(what: &str, bytes: usize) -> Result<(), Problem> {
    if bytes > JSON_BYTES {
        return Err(Problem::new(Code::TooLarge, format!("{what} is over the limit of {JSON_BYTES} bytes for text")));
    }
    Ok(())
}

fn text<'a>(what: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Problem> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        _ => Err(Problem::bad_request(format!("{what} is not UTF-8 text"))),
    }
}
