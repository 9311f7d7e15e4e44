//! The unit of storage. Journal, sled, PostgreSQL and backups all hold these types in postcard's encoding, so a
//! change to any of them needs a migration.

use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Result, StoreError};
use crate::descriptor::Kind;
use crate::record::{ContentHash, Record};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Put(Image),
    /// Remembered, so that an import does not bring the picture back.
    Delete {
        id: Box<str>,
        hash: ContentHash,
    },
    Set(Setting, Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Setting {
    /// The normalisers, so that a restart ranks as before.
    Fit,
    /// The model that the library last ran with.
    Model,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub record: Arc<Record>,
    pub vectors: Vec<Vector>,
}

/// A raw descriptor, as little-endian `f16`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vector {
    pub kind: Kind,
    /// The descriptor's version or, for a model, the identity of its weights.
    pub version: u32,
    #[serde(with = "serde_bytes")]
    halves: Vec<u8>,
}

impl Vector {
    pub fn new(kind: Kind, version: u32, values: &[f32]) -> Self {
        let mut halves = vec![f16::ZERO; values.len()];
        halves.convert_from_f32_slice(values);
        Self { kind, version, halves: halves.into_iter().flat_map(f16::to_le_bytes).collect() }
    }

    pub fn values(&self) -> Vec<f32> {
        let halves: Vec<f16> = self.halves.as_chunks().0.iter().map(|&pair| f16::from_le_bytes(pair)).collect();
        halves.to_f32_vec()
    }
}

pub fn encode(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(2048)).expect("stored types can be encoded")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| StoreError::damaged(format!("a record cannot be read ({error})")))
}
