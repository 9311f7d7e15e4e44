//! Where a picture lies in the watched folder, and how its file looked when it was read.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatchedFile {
    /// Below the folder, as the disk spells it.
    pub path: Box<str>,
    pub stamp: Stamp,
    /// A digest of its sidecar's stamp.
    pub sidecar: Option<u64>,
}

/// What tells, without reading a file, that it is as it was. Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    /// `None` where the file system does not say.
    pub born: Option<i64>,
    pub bytes: u64,
    pub modified: i64,
    /// A program can set `modified` back, but not this.
    pub changed: i64,
}

impl Stamp {
    pub fn of(metadata: &fs::Metadata) -> Self {
        let nanoseconds = |seconds: i64, more: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(more);
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self {
            inode: metadata.ino(),
            born: born.map(|age| age.as_nanos() as i64).filter(|&born| born != 0),
            bytes: metadata.len(),
            modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Names one file through moves and edits. An inode alone is soon used again.
    pub fn identity(&self) -> Option<(u64, i64)> {
        Some((self.inode, self.born?))
    }

    /// Some file systems number their files anew at each mount.
    pub fn without_identity(self) -> Self {
        Self { inode: 0, born: None, ..self }
    }
}
