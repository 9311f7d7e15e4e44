//! An image's JSON object, kept as text: a parsed one would take several times the memory.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Invalid, Scalar, check_length};

const MAX_BYTES: usize = 64 * 1024;
const MAX_DEPTH: usize = 32;

/// Compact JSON with sorted keys; empty text for an empty object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metadata(Box<str>);

impl Metadata {
    pub fn new(object: Map<String, Value>) -> Result<Self, Invalid> {
        if object.is_empty() {
            return Ok(Self::default());
        }
        let object = Value::Object(object);
        check_length("metadata", depth(&object), MAX_DEPTH, "levels of nesting")?;
        let text = object.to_string();
        if text.len() > MAX_BYTES {
            return Err(Invalid::MetadataTooLarge { found: text.len(), limit: MAX_BYTES });
        }
        Ok(Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        if self.0.is_empty() { "{}" } else { &self.0 }
    }

    pub fn json(&self) -> &RawValue {
        self.parse()
    }

    pub fn to_map(&self) -> Map<String, Value> {
        self.parse()
    }

    /// One key's value, without building the others.
    pub fn get(&self, key: &str) -> Option<Value> {
        #[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
        let fields: BTreeMap<Key, &RawValue> = self.parse();
        fields.into_iter().find(|(name, _)| name.0 == key).and_then(|(_, value)| serde_json::from_str(value.get()).ok())
    }

    /// A name for a key's value that is equal exactly when the values are; `None` if it is absent or null.
    pub fn group(&self, key: &str) -> Option<String> {
        Self::group_of(&self.get(key)?)
    }

    pub fn group_of(value: &Value) -> Option<String> {
        (!value.is_null()).then(|| Scalar::new(value).map_or_else(|| value.to_string(), |scalar| format!("{scalar:?}")))
    }

    fn parse<'a, T: Deserialize<'a>>(&'a self) -> T {
        serde_json::from_str(self.as_str()).expect("metadata was written as a JSON object")
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
