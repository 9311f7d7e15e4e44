//! A server's collections and keys. They are entries of the collection `default`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::record::Time;
use crate::store::{Key, Part, Slot};

/// Random, so that a name that is used again gets a store of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CollectionId(pub u64);

impl CollectionId {
    pub const DEFAULT: Self = Self(0);

    /// PostgreSQL's numbers have a sign.
    pub fn random() -> Self {
        Self(fastrand::u64(1..1 << 63))
    }

    pub fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().map(Self).filter(|&id| id != Self::DEFAULT)
    }
}

impl fmt::Display for CollectionId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyAccess {
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiKey {
    pub id: u64,
    /// A key is 256 random bits, so a quick hash is as hard to reverse as a slow one.
    pub hash: blake3::Hash,
    pub collection: CollectionId,
    pub access: KeyAccess,
    pub name: String,
    pub created: Time,
}

/// Its name.
pub fn collection(id: CollectionId) -> Slot<String> {
    Slot::new(Part::Collection, &[&id.0.to_be_bytes()])
}

/// A store that no name leads to, and the time from which it may be erased for the last time.
pub fn doomed(id: CollectionId) -> Slot<Time> {
    Slot::new(Part::Doomed, &[&id.0.to_be_bytes()])
}

pub fn api_key(id: u64) -> Slot<ApiKey> {
    Slot::new(Part::ApiKey, &[&id.to_be_bytes()])
}

/// Random, and new whenever any of the above changes.
pub fn stamp() -> Slot<u64> {
    Slot::new(Part::DirectoryStamp, &[])
}

pub fn holds(key: &Key) -> bool {
    [Part::Collection, Part::Doomed, Part::ApiKey, Part::DirectoryStamp].into_iter().any(|part| key.is(part))
}
