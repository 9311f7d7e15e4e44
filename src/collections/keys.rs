//! Keys that open one collection.

use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use itertools::Itertools;
use ring::rand::{SystemRandom, generate};

use super::Collections;
use crate::edit::directory as edit;
use crate::error::{Error, Result};
use crate::record::{Time, check_length};
use crate::store::StoreError;
use crate::store::schema::directory::{ApiKey, CollectionId, KeyAccess};

/// Lets people, and scanners for leaked secrets, tell what it is.
const PREFIX: &str = "lk_";
const MAX_NAME_BYTES: usize = 256;

pub struct NewKey {
    pub stored: ApiKey,
    pub secret: String,
}

impl Collections {
    pub fn add_key(&self, collection: String, access: KeyAccess, name: String) -> Result<NewKey> {
        check_length("`name`", name.len(), MAX_NAME_BYTES, "bytes")?;
        self.refresh()?;
        let random = generate::<[u8; 32]>(&SystemRandom::new());
        let random = random.map_err(|_| StoreError::Io { cause: "the system gives no random numbers".into() })?;
        let secret = format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(random.expose()));
        let stored = ApiKey {
            id: fastrand::u64(..),
            hash: blake3::hash(secret.as_bytes()),
            collection: self.find(&collection).ok_or_else(|| Error::no_collection(&collection))?.id,
            access,
            name,
            created: Time::now(),
        };
        let key = stored.clone();
        self.edit(move |batch| edit::add_key(batch, &key, &collection))?;
        Ok(NewKey { stored, secret })
    }

    pub fn revoke_key(&self, id: u64) -> Result<()> {
        self.edit(move |batch| edit::remove_key(batch, id))
    }

    /// The oldest first, each with its collection's name.
    pub fn keys(&self) -> Vec<(ApiKey, Arc<str>)> {
        let directory = self.directory.load();
        let names: hashbrown::HashMap<_, _> = directory.by_name.values().map(|one| (one.id, &one.name)).collect();
        let keys = directory.keys.values().sorted_by_key(|key| (key.created, key.id));
        keys.filter_map(|key| Some((key.clone(), (*names.get(&key.collection)?).clone()))).collect()
    }

    /// Looking up its hash takes a time that tells nothing about any key.
    pub fn key(&self, secret: &str) -> Option<(CollectionId, KeyAccess)> {
        self.directory.load().keys.get(&blake3::hash(secret.as_bytes())).map(|key| (key.collection, key.access))
    }
}
