//! An image's JSON object, kept as text: a parsed one would take several times the memory.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Invalid, Scalar, check_length};

const MAX_BYTES: usize = 64 * 1024;
const MAX_DEPTH: usize = 32;

/// Compact JSON with sorted keys; `None` for an empty object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metadata(Option<Arc<str>>);

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct FieldName<'a>(#[serde(borrow)] Cow<'a, str>);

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
        Ok(Self(Some(text.into())))
    }

    /// Text that was checked before it was stored.
    pub fn stored(text: &str) -> Self {
        Self((!text.is_empty()).then(|| text.into()))
    }

    pub fn bytes(&self) -> usize {
        self.0.as_deref().map_or(0, str::len)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn as_str(&self) -> &str {
        self.0.as_deref().unwrap_or("{}")
    }

    pub fn json(&self) -> &RawValue {
        self.parse()
    }

    pub fn to_map(&self) -> Map<String, Value> {
        self.parse()
    }

    /// Each key with its value as JSON text, without building the values.
    pub fn fields(&self) -> BTreeMap<Cow<'_, str>, &str> {
        let fields: BTreeMap<FieldName, &RawValue> = self.parse();
        fields.into_iter().map(|(key, value)| (key.0, value.get())).collect()
    }

    /// Sets each key, or removes it for `None`, and leaves the others.
    pub fn with(&self, changes: impl IntoIterator<Item = (String, Option<Value>)>) -> Result<Self, Invalid> {
        let mut changes = changes.into_iter().peekable();
        if changes.peek().is_none() {
            return Ok(self.clone());
        }
        let mut object = self.to_map();
        for (key, value) in changes {
            match value {
                Some(value) => object.insert(key, value),
                None => object.remove(&key),
            };
        }
        Self::new(object)
    }

    /// A name for a key's value that is equal exactly when the values are; `None` if it is absent or null.
    pub fn group(&self, key: &str) -> Option<String> {
        let fields: BTreeMap<FieldName, &RawValue> = self.parse();
        let (_, value) = fields.into_iter().find(|(name, _)| name.0 == key)?;
        Self::group_of(&serde_json::from_str(value.get()).ok()?)
    }

    pub fn group_of(value: &Value) -> Option<String> {
        match Scalar::new(value) {
            Some(Scalar::Null) => None,
            Some(scalar) => Some(scalar.sortable_after("")),
            None => Some(value.to_string()),
        }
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
