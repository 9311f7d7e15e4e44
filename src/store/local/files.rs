//! Originals and thumbnails as files, and the ways of making files durable.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use crate::record::ContentHash;
use crate::store::schema::directory::CollectionId;
use crate::store::{Blobs, Result, StoreError};

/// Room that uploads leave free, so that sled stays writable and deletions can still make more.
pub const RESERVE: u64 = 4 << 20;

pub const COLLECTIONS_FOLDER: &str = "collections";

pub struct Files {
    root: PathBuf,
    originals: PathBuf,
    thumbnails: PathBuf,
}

impl Files {
    pub fn open(root: &Path) -> Result<Self> {
        let files = Self::at(root);
        create_private_folder(&files.originals)?;
        Ok(files)
    }

    /// Creates nothing.
    pub(super) fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), originals: root.join("originals"), thumbnails: root.join("thumbnails") }
    }

    pub(super) fn originals(&self) -> &Path {
        &self.originals
    }

    pub(super) fn original_path(&self, hash: &ContentHash) -> PathBuf {
        path_in(&self.originals, hash)
    }

    /// Writes every file, and then makes them and their folders durable together.
    fn write_originals(&self, originals: &[(ContentHash, Bytes)]) -> io::Result<()> {
        let paths: Vec<PathBuf> = originals.iter().map(|(hash, _)| self.original_path(hash)).collect();
        for (path, (_, bytes)) in paths.iter().zip(originals) {
            write_file(path, bytes)?;
        }
        // One flush of the file system costs about as much as a few files' own.
        #[cfg(target_os = "linux")]
        if paths.len() > 8 {
            return Ok(rustix::fs::syncfs(File::open(&self.originals)?)?);
        }
        let with_folders: BTreeSet<&Path> = paths.iter().flat_map(|path| path.ancestors().take(3)).collect();
        with_folders.into_iter().rev().try_for_each(|path| File::open(path)?.sync_all())
    }
}

impl Blobs for Files {
    fn of_collection(&self, collection: CollectionId) -> Result<Arc<dyn Blobs>> {
        Ok(Arc::new(Self::open(&collection_folder(&self.root, collection))?))
    }

    fn erase_collection(&self, collection: CollectionId) -> Result<()> {
        Ok(erase_folder(&collection_folder(&self.root, collection))?)
    }

    fn put_originals(&self, originals: &[(ContentHash, Bytes)]) -> Result<()> {
        if !originals.is_empty() {
            need_room(&self.originals, RESERVE + originals.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>())?;
        }
        Ok(self.write_originals(originals)?)
    }

    fn has_original(&self, hash: &ContentHash) -> Result<bool> {
        Ok(self.original_path(hash).try_exists()?)
    }

    fn original(&self, hash: &ContentHash) -> Result<Option<Bytes>> {
        Ok(if_present(fs::read(self.original_path(hash)))?.map(Bytes::from))
    }

    fn put_thumbnail(&self, hash: &ContentHash, jpeg: Bytes) -> Result<()> {
        need_room(&self.originals, 2 * RESERVE)?;
        Ok(write_file(&path_in(&self.thumbnails, hash), &jpeg)?)
    }

    fn thumbnail(&self, hash: &ContentHash) -> Result<Option<Bytes>> {
        // One that lacks the end marker is still being written, or was cut short by a power cut.
        let whole = |jpeg: &Vec<u8>| jpeg.ends_with(&[0xff, 0xd9]);
        Ok(if_present(fs::read(path_in(&self.thumbnails, hash)))?.filter(whole).map(Bytes::from))
    }

    /// A file that cannot be removed does not keep the others.
    fn remove(&self, hashes: &[ContentHash]) -> Result<()> {
        let mut folders = BTreeSet::new();
        let mut result = Ok(());
        for path in hashes.iter().flat_map(|hash| [path_in(&self.thumbnails, hash), self.original_path(hash)]) {
            match remove_if_present(&path) {
                Ok(true) => folders.extend(path.parent().map(Path::to_owned)),
                Ok(false) => {}
                Err(error) => result = Err(error),
            }
        }
        folders.iter().try_for_each(|folder| File::open(folder)?.sync_all())?;
        Ok(result?)
    }
}

pub fn collection_folder(root: &Path, collection: CollectionId) -> PathBuf {
    root.join(COLLECTIONS_FOLDER).join(collection.to_string())
}

/// Durable on return.
pub fn erase_folder(path: &Path) -> io::Result<()> {
    if remove_if_present(path)? { sync_parent(path) } else { Ok(()) }
}

fn path_in(folder: &Path, hash: &ContentHash) -> PathBuf {
    let name = hash.to_hex();
    folder.join(&name[..2]).join(name.as_str())
}

fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = match if_present(File::create(path))? {
        Some(file) => file,
        None => {
            path.parent().map_or(Ok(()), |folder| private_folders().create(folder)).and_then(|()| File::create(path))?
        }
    };
    file.write_all(bytes).inspect_err(|_| drop(fs::remove_file(path)))
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Removes a file or a whole folder, and returns whether it was there.
pub fn remove_if_present(path: &Path) -> io::Result<bool> {
    let Some(found) = if_present(path.symlink_metadata())? else { return Ok(false) };
    let removed = if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    Ok(if_present(removed)?.is_some())
}

/// Copies a file or a whole folder.
pub fn copy_if_present(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_file() {
        return fs::copy(from, to).map(drop);
    }
    let Some(entries) = if_present(from.read_dir())? else { return Ok(()) };
    private_folders().create(to)?;
    for entry in entries {
        let entry = entry?;
        copy_if_present(&entry.path(), &to.join(entry.file_name()))?;
    }
    Ok(())
}

/// Originals may hold places and patients' data, so other users of the machine get no access.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    private_folders().create(path)?;
    sync_parent(path)
}

fn private_folders() -> fs::DirBuilder {
    let mut builder = fs::DirBuilder::new();
    builder.recursive(true).mode(0o700);
    builder
}

/// Makes a file's name durable.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    std::path::absolute(path)?.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

/// Refuses a write before it starts, which is cheaper to recover from than one that stops halfway.
pub fn need_room(folder: &Path, bytes: u64) -> Result<()> {
    let disk = rustix::fs::statvfs(folder).map_err(io::Error::from)?;
    let is_full = disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) <= bytes;
    if is_full { Err(StoreError::DiskFull) } else { Ok(()) }
}
