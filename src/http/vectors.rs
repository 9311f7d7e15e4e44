//! A caller's vector on the wire: a list of numbers, or their bytes in base64.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

use crate::edit::vectors::GivenVectors;

pub struct Vector(pub Vec<f32>);

/// 32-bit numbers: a list, or the base64 of their little-endian bytes, which is shorter and quicker.
#[derive(Serialize, ToSchema)]
#[schema(as = Vector)]
#[serde(untagged)]
#[expect(dead_code, reason = "describes `Vector` in the contract")]
pub enum VectorShape {
    Numbers(Vec<f32>),
    Base64(String),
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "describes `Vectors` in the contract")]
enum VectorOrNull {
    Vector(VectorShape),
    Null,
}

/// A vector for each of your own descriptors, by its name. Null removes one.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(value_type = BTreeMap<String, VectorOrNull>)]
#[serde(transparent)]
pub struct Vectors(BTreeMap<String, Option<Vector>>);

impl Vectors {
    pub fn new(given: &GivenVectors) -> Self {
        Self(given.iter().map(|(name, values)| (name.clone(), values.clone().map(Vector))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_given(self) -> GivenVectors {
        self.0.into_iter().map(|(name, vector)| (name, vector.map(|Vector(values)| values))).collect()
    }
}

impl Serialize for Vector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = Vec::from_iter(self.0.iter().map(|value| value.to_le_bytes()));
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes.as_flattened()))
    }
}

impl<'de> Deserialize<'de> for Vector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherForm)
    }
}

struct EitherForm;

impl<'de> Visitor<'de> for EitherForm {
    type Value = Vector;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of numbers, or the base64 of their bytes")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, numbers: A) -> Result<Vector, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(numbers)).map(Vector)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Vector, E> {
        let bytes = BASE64_STANDARD.decode(text).map_err(|error| E::custom(format!("is not base64: {error}")))?;
        let (numbers, []) = bytes.as_chunks() else { return Err(E::custom("must have four bytes for each number")) };
        Ok(Vector(numbers.iter().copied().map(f32::from_le_bytes).collect()))
    }
}
