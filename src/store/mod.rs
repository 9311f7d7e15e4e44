//! What is at rest. The only module that names sled, PostgreSQL or S3.
//!
//! A back end is an ordered map from keys to bytes, changed by atomic commits, and a place for files. [`schema`] gives
//! the keys and bytes their meaning, once for all back ends.

pub mod archive;
pub mod bucket;
mod error;
mod format1;
pub mod images;
mod key;
pub mod local;
mod network;
pub mod postgres;
pub mod schema;
pub mod unpack;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

pub use error::{Result, StoreError};
pub use key::{Change, Key, KeyRange, Part, Slot, decode, encode};

use self::schema::directory::CollectionId;
use crate::index::Shelf;
use crate::record::ContentHash;

/// The version of everything stored. See migrations/README.md.
pub const FORMAT: u32 = 2;

/// Where one library lives.
#[derive(Clone)]
pub struct Storage {
    pub entries: Arc<dyn Entries>,
    pub blobs: Arc<dyn Blobs>,
}

/// Where the collections beside `default` live. Every method blocks.
pub trait Site: Send + Sync {
    fn create(&self, collection: CollectionId) -> Result<()>;
    fn open(&self, collection: CollectionId) -> Result<Storage>;
    /// All of it, where it is there.
    fn erase(&self, collection: CollectionId) -> Result<()>;
}

/// Is shown each key with its value.
pub type Visitor<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<()>;

/// Every method blocks.
pub trait Reader {
    fn get_bytes(&self, keys: &[&Key]) -> Result<Vec<Option<Vec<u8>>>>;

    /// Visits up to `limit` entries, in the order of their keys.
    fn scan(&self, range: &KeyRange, limit: usize, visit: Visitor) -> Result<()>;
}

/// A library's entries. Every method blocks.
pub trait Entries: Reader + Send + Sync {
    /// Up to `limit` keys, from the end of the range backwards. It is not for marks, which a back end may pack.
    fn last_keys(&self, range: &KeyRange, limit: usize) -> Result<Vec<Key>>;

    /// Takes the library's one write lock, until the transaction is committed or dropped.
    fn begin(&self) -> Result<Box<dyn Transaction + '_>>;

    /// Visits every entry as it was at one moment, in any order.
    fn dump(&self, visit: Visitor) -> Result<()>;

    /// Wipes out what is left of replaced and removed entries. After an `erasure`, what repairs set aside goes too.
    fn compact(&self, erasure: bool) -> Result<()>;

    /// Present when a table may be kept in a file.
    fn table_files(&self) -> Option<&dyn TableFiles> {
        None
    }

    /// Present when several servers may share the library.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }
}

/// Where a large table is kept from one start to the next. Every method blocks.
pub trait TableFiles {
    /// Its arrays, and the wanted changes since it was begun. `None` if there is none that can be trusted.
    fn saved(&self, is_wanted: &dyn Fn(&Key) -> bool) -> Option<(Vec<Bytes>, Vec<Change>)>;

    /// Begins one of the library as it is from now on, if the disk has room to spare for so many bytes.
    fn draft(&self, bytes: u64) -> Result<Box<dyn TableDraft + '_>>;

    /// A store with a saved table, or a small collection's, is not checked when it is opened, but now, or at its first write.
    fn check_store(&self) -> Result<()>;

    /// Checks as much as it takes to trust what is read.
    fn check_reads(&self) -> Result<()>;

    /// Whether that check has failed.
    fn is_store_damaged(&self) -> bool;
}

/// Its file goes when it is dropped, and its arrays stay for as long as they are held.
pub trait TableDraft: Shelf {
    fn save(self: Box<Self>) -> Result<()>;
}

pub trait Transaction {
    /// Stores all of the changes or none. Each key occurs once. They are durable on return.
    fn commit(self: Box<Self>, changes: &[Change]) -> Result<()>;

    /// False while another server is making a backup. An error means that the lock may be lost.
    fn may_remove_originals(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// Whether the database itself knows of an image that needs this file, whatever a server's table says.
    fn knows_picture(&mut self, _: &ContentHash) -> Result<bool> {
        Ok(false)
    }
}

/// What servers that share a library need of each other.
pub trait Cluster {
    /// What the others have committed since the last call, or since opening.
    fn latest(&self) -> Result<Latest>;

    /// Whether [`Self::latest`] has something new to say or, for a caller that is not ready, may answer again. One query
    /// tells that for all collections.
    fn is_worth_asking(&self, is_ready: bool) -> bool;

    /// Whether the database failed to answer when it was last asked for changes.
    fn is_away(&self) -> bool;

    /// Runs `work` while no other server removes an original.
    fn keeping_originals(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    /// Adds a part with these of a search's hits. It replaces only a shorter one with the same start.
    fn save_search(&self, id: u128, hits: Range<usize>, state: &[u8], keep_for: Duration) -> Result<()>;
    /// The parts that end at `end` or later, in the order of their starts.
    fn load_search(&self, id: u128, end: usize) -> Result<Vec<Vec<u8>>>;
    fn expire_searches(&self) -> Result<()>;
    /// The parts of up to `limit` searches whose ids follow `after`.
    fn list_searches(&self, after: Option<u128>, limit: usize) -> Result<Vec<(u128, Vec<u8>)>>;
    fn remove_searches(&self, ids: &[u128]) -> Result<()>;
}

pub enum Latest {
    Changes(Vec<Change>),
    /// The database has lost commits that this server saw, as after a restore or a failover.
    Diverged,
}

/// Files, named by the hash of the original and never by an id. Every method blocks.
pub trait Blobs: Send + Sync {
    /// Durable on return.
    fn put_originals(&self, originals: &[(ContentHash, Bytes)]) -> Result<()>;
    /// Whether a file may be put without the write lock: a reader then sees all of the old one or all of the new.
    fn puts_atomically(&self) -> bool {
        false
    }
    fn has_original(&self, hash: &ContentHash) -> Result<bool>;
    fn original(&self, hash: &ContentHash) -> Result<Option<Bytes>>;
    /// A thumbnail can be made again, so it need not be durable.
    fn put_thumbnail(&self, hash: &ContentHash, jpeg: Bytes) -> Result<()>;
    fn thumbnail(&self, hash: &ContentHash) -> Result<Option<Bytes>>;
    /// Removes these originals and their thumbnails, where they are there. Durable on return.
    fn remove(&self, hashes: &[ContentHash]) -> Result<()>;
    /// A collection's own, which shares no file with these.
    fn of_collection(&self, collection: CollectionId) -> Result<Arc<dyn Blobs>>;
    fn erase_collection(&self, collection: CollectionId) -> Result<()>;
}
