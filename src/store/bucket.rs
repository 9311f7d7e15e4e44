//! Originals and thumbnails that several servers share: in an S3 bucket, or in a folder that all of them mount.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig};
use reqwest::Url;

use super::local::{COLLECTIONS_FOLDER, Files};
use super::network::{causes, wait, within};
use super::schema::directory::CollectionId;
use super::{Blobs, Result, StoreError};
use crate::record::ContentHash;

const SERVICE: &str = "the bucket";
const PARALLEL_REQUESTS: usize = 32;
const LISTED_AT_ONCE: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(10);
/// An upload gets time for this rate on top, in bytes a second.
const SLOWEST_RATE: u64 = 256 << 10;
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(400);
/// For a provider that asks to slow down. The pauses between them come to a few seconds.
const RETRIES: usize = 6;

/// Opens `s3://bucket/prefix`, with the `AWS_*` variables, or `file:///folder`.
pub fn open(url: &str) -> Result<Arc<dyn Blobs>> {
    let malformed = || bad_option("write s3://bucket/prefix or file:///folder, with credentials in AWS_* variables");
    let url = Url::parse(url).ok().filter(|url| url.username().is_empty() && url.password().is_none());
    match url.ok_or_else(malformed)? {
        url if url.scheme() == "s3" => Ok(Arc::new(Bucket::open(&url)?)),
        url if url.scheme() == "file" => Ok(Arc::new(Files::open(&url.to_file_path().map_err(|()| malformed())?)?)),
        _ => Err(malformed()),
    }
}

struct Bucket {
    client: AmazonS3,
    prefix: Path,
}

impl Bucket {
    fn open(url: &Url) -> Result<Self> {
        crate::tls::install_provider();
        let client = AmazonS3Builder::from_env()
            .with_bucket_name(url.host_str().ok_or_else(|| bad_option("it names no bucket"))?)
            // Plain HTTP is used only if AWS_ENDPOINT_URL asks for it.
            .with_allow_http(true)
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "1h")
            .with_retry(RetryConfig { max_retries: RETRIES, retry_timeout: PATIENCE, ..RetryConfig::default() })
            // Not every provider has the request that deletes many at once.
            .with_disable_bulk_delete(true)
            .build()
            .map_err(bad_option)?;
        let prefix = Path::from_url_path(url.path()).map_err(bad_option)?;
        // A missing bucket would later look like missing files. Nothing lies below this name, so the listing is short.
        let nothing: Path = prefix.parts().chain(["nothing".into()]).collect();
        wait(within(SERVICE, PATIENCE, async {
            client.list_with_delimiter(Some(&nothing)).await.map_err(|error| bad_option(causes(&error)))
        }))?;
        Ok(Self { client, prefix })
    }

    /// The same names as in a data folder, so that files can be copied between the two.
    fn path(&self, folder: &str, hash: &ContentHash) -> Path {
        let name = hash.to_hex();
        self.prefix.parts().chain([folder, &name[..2], &name].map(Into::into)).collect()
    }

    fn prefix_of(&self, collection: CollectionId) -> Path {
        self.prefix.parts().chain([COLLECTIONS_FOLDER.into(), collection.to_string().into()]).collect()
    }

    fn delete(&self, paths: impl IntoIterator<Item = Path>) -> Result<()> {
        let removals = stream::iter(paths).map(async |path| present(self.client.delete(&path)).await.map(drop));
        wait(removals.buffer_unordered(PARALLEL_REQUESTS).try_collect())
    }

    fn put(&self, folder: &str, files: &[(ContentHash, Bytes)]) -> Result<()> {
        let bytes: u64 = files.iter().map(|(_, bytes)| bytes.len() as u64).sum();
        let limit = PATIENCE + Duration::from_secs(bytes / SLOWEST_RATE);
        let puts = stream::iter(files).map(|(hash, bytes)| {
            within(SERVICE, limit, async {
                self.client.put(&self.path(folder, hash), bytes.clone().into()).await.map(drop).map_err(away)
            })
        });
        wait(puts.buffer_unordered(PARALLEL_REQUESTS).try_collect())
    }

    fn get(&self, folder: &str, hash: &ContentHash) -> Result<Option<Bytes>> {
        let Some(found) = if_present(self.client.get(&self.path(folder, hash)))? else { return Ok(None) };
        wait(within(SERVICE, DOWNLOAD_PATIENCE, async { found.bytes().await.map(Some).map_err(away) }))
    }
}

impl Blobs for Bucket {
    fn of_collection(&self, collection: CollectionId) -> Result<Arc<dyn Blobs>> {
        Ok(Arc::new(Self { client: self.client.clone(), prefix: self.prefix_of(collection) }))
    }

    fn erase_collection(&self, collection: CollectionId) -> Result<()> {
        let prefix = self.prefix_of(collection);
        loop {
            let listed =
                self.client.list(Some(&prefix)).take(LISTED_AT_ONCE).map_ok(|file| file.location).map_err(away);
            let paths: Vec<Path> = wait(within(SERVICE, PATIENCE, listed.try_collect()))?;
            let is_last = paths.len() < LISTED_AT_ONCE;
            self.delete(paths)?;
            if is_last {
                return Ok(());
            }
        }
    }

    fn put_originals(&self, originals: &[(ContentHash, Bytes)]) -> Result<()> {
        self.put("originals", originals)
    }

    fn puts_atomically(&self) -> bool {
        true
    }

    fn has_original(&self, hash: &ContentHash) -> Result<bool> {
        Ok(if_present(self.client.head(&self.path("originals", hash)))?.is_some())
    }

    fn original(&self, hash: &ContentHash) -> Result<Option<Bytes>> {
        self.get("originals", hash)
    }

    fn put_thumbnail(&self, hash: &ContentHash, jpeg: Bytes) -> Result<()> {
        self.put("thumbnails", &[(*hash, jpeg)])
    }

    fn thumbnail(&self, hash: &ContentHash) -> Result<Option<Bytes>> {
        self.get("thumbnails", hash)
    }

    fn remove(&self, hashes: &[ContentHash]) -> Result<()> {
        let paths = hashes.iter().flat_map(|hash| ["thumbnails", "originals"].map(|folder| self.path(folder, hash)));
        self.delete(paths)
    }
}

fn if_present<T>(request: impl Future<Output = object_store::Result<T>>) -> Result<Option<T>> {
    wait(present(request))
}

async fn present<T>(request: impl Future<Output = object_store::Result<T>>) -> Result<Option<T>> {
    let answer = async {
        match request.await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => other.map(Some).map_err(away),
        }
    };
    within(SERVICE, PATIENCE, answer).await
}

fn away(error: object_store::Error) -> StoreError {
    // The provider's words name the bucket, the account and its keys, so only the log gets them.
    tracing::warn!(cause = causes(&error), "a request to the bucket failed");
    match error {
        object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. } => {
            StoreError::Refused { service: SERVICE }
        }
        _ => StoreError::Unavailable { service: SERVICE, cause: "the server's log has the cause".into() },
    }
}

fn bad_option(cause: impl ToString) -> StoreError {
    StoreError::BadOption { option: "--blobs", cause: cause.to_string() }
}
