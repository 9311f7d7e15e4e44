//! A library in one folder: sled for look-ups, a journal as the second copy, and a file per original.
//!
//! A write is committed once it is in the journal. sled remembers how far into the journal it has come and catches up
//! from there, which covers a crash, a full disk and a lost sled folder alike.

mod aside;
mod blocks;
mod entries;
mod files;
mod folder;
mod frames;
mod inspection;
mod journal;
mod opening;
mod pieces;
mod preview;
mod restore;
mod salvage;
mod site;
mod table_file;
#[cfg(test)]
mod tests;
mod tree;
mod upgrade;
mod verify;

use std::path::Path;
use std::sync::Arc;

pub use files::{COLLECTIONS_FOLDER, Files};
pub use folder::holds_library;
pub use restore::restore;
pub use site::LocalSite;
pub use verify::{Report, verify};

use self::entries::LocalEntries;
use self::folder::Folder;
use super::{Result, Storage};

/// Opens the library in `path`, or starts one.
pub fn open(path: &Path) -> Result<Storage> {
    let folder = Folder::open_or_create(path)?;
    let blobs = Arc::new(Files::open(path)?);
    Ok(Storage { entries: Arc::new(LocalEntries::open(folder)?), blobs })
}
