//! Records, vectors and image files at rest. The only module that names sled, PostgreSQL or S3.

pub mod archive;
pub mod bucket;
mod change;
mod error;
pub mod local;
mod network;
pub mod postgres;

use std::sync::Arc;

use bytes::Bytes;

pub use change::{Change, Image, Setting, Vector, decode, encode};
pub use error::{Result, StoreError};

use crate::record::ContentHash;

/// The version of everything stored. See migrations/README.md.
pub const FORMAT: u32 = 1;

/// Where one library lives.
#[derive(Clone)]
pub struct Storage {
    pub records: Arc<dyn Records>,
    pub blobs: Arc<dyn Blobs>,
}

/// Every method blocks.
pub trait Records: Send + Sync {
    /// Takes the library's one write lock, until the transaction is committed or dropped.
    fn begin(&self) -> Result<Box<dyn Transaction + '_>>;

    /// What other servers have committed since the last call, or since opening.
    fn news(&self) -> Result<Vec<Change>> {
        Ok(Vec::new())
    }

    fn images(&self, ids: &[&str]) -> Result<Vec<Option<Image>>>;

    /// For each id that was deleted and not used again, the picture that it held.
    fn deleted(&self, ids: &[&str]) -> Result<Vec<Option<ContentHash>>>;

    fn setting(&self, setting: Setting) -> Result<Option<Vec<u8>>>;

    /// Up to `limit` images whose ids follow `after`, in the byte order of their ids.
    fn page(&self, after: &str, limit: usize) -> Result<Vec<Image>>;

    /// The whole library at one moment, as the changes that would build it.
    fn dump(&self, visit: &mut dyn FnMut(Change) -> Result<()>) -> Result<()>;

    /// Runs `work` while no other server removes an original.
    fn keeping_originals(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        work()
    }

    /// Present when other servers may be asked to continue a search.
    fn shared_searches(&self) -> Option<&dyn SharedSearches> {
        None
    }
}

pub trait Transaction {
    /// Stores all of the changes, in order, or none. They are durable on return.
    fn commit(self: Box<Self>, changes: &[Change]) -> Result<()>;

    /// False while any server is inside [`Records::keeping_originals`]. An error means that the lock may be lost.
    fn may_remove_originals(&mut self) -> Result<bool> {
        Ok(true)
    }
}

pub trait SharedSearches {
    /// A state replaces only one of less `progress`.
    fn save(&self, id: u128, progress: usize, state: &[u8], keep_for: std::time::Duration) -> Result<()>;
    fn load(&self, id: u128) -> Result<Option<Vec<u8>>>;
}

/// Files, named by the hash of the original and never by an id. Every method blocks.
pub trait Blobs: Send + Sync {
    /// Durable on return.
    fn put_originals(&self, originals: &[(ContentHash, Bytes)]) -> Result<()>;
    fn has_original(&self, hash: &ContentHash) -> Result<bool>;
    fn original(&self, hash: &ContentHash) -> Result<Option<Bytes>>;
    /// A thumbnail can be made again, so it need not be durable.
    fn put_thumbnail(&self, hash: &ContentHash, jpeg: Bytes) -> Result<()>;
    fn thumbnail(&self, hash: &ContentHash) -> Result<Option<Bytes>>;
    /// Removes an original and its thumbnail, if they are there.
    fn remove(&self, hash: &ContentHash) -> Result<()>;
}

/// Every image, a page at a time. Writes made meanwhile may or may not be seen.
pub fn pages(records: &dyn Records) -> impl Iterator<Item = Result<Vec<Image>>> + Send {
    const PAGE: usize = 512;
    let mut after = Some(Box::<str>::default());
    std::iter::from_fn(move || {
        let page = records.page(&after.take()?, PAGE);
        after = page.as_ref().ok().and_then(|page| page.get(PAGE - 1)).map(|last| last.record.id.clone());
        Some(page)
    })
}
