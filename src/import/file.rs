//! Reads a file that a walk has found, and tells pictures from the rest by their first bytes.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;

use crate::facts::Facts;
use crate::memory::Loan;
use crate::picture::{Format, PictureError, SNIFF_BYTES};
use crate::plain_file;
use crate::record::{ContentHash, Metadata, Stamp, WatchedFile};
use crate::store::encode;

/// A file with one of these endings was meant to be a picture, so it is reported when it is none.
const PICTURE_ENDINGS: &str =
    "jpg jpeg png webp gif tif tiff bmp heic heif avif jxl dcm dng cr2 cr3 nef arw raf orf rw2";
const LARGEST_SIDECAR: u64 = 16 << 20;

pub struct File {
    /// Below the folder, with `/`.
    pub path: String,
    pub stamp: Stamp,
    pub sidecar: Option<Box<Sidecar>>,
    /// Another file's path differs only in how it spells accents.
    pub has_twin: bool,
}

#[derive(Clone)]
pub struct Sidecar {
    pub path: String,
    pub stamp: Stamp,
}

impl File {
    /// `None` if it is no picture. `room` is asked once it is known to be one.
    pub fn read(
        &self,
        folder: &Path,
        max_bytes: usize,
        room: impl FnOnce() -> Result<Option<Loan>>,
    ) -> Result<Option<Bytes>> {
        let mut file = plain_file::open(&folder.join(&self.path))?;
        // It may have grown since the walk.
        let length = file.metadata()?.len() as usize;
        let mut bytes = Vec::with_capacity(SNIFF_BYTES);
        file.by_ref().take(SNIFF_BYTES as u64).read_to_end(&mut bytes)?;
        match Format::sniff(&bytes) {
            Err(PictureError::NotAPicture { .. }) if !self.is_named_as_picture() => return Ok(None),
            Err(error) => bail!(error),
            Ok(_) if length > max_bytes => bail!(PictureError::TooManyBytes { found: length, limit: max_bytes }),
            Ok(_) => {}
        }
        let room = room()?;
        bytes.reserve(length.saturating_sub(bytes.len()));
        file.take(max_bytes as u64).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= max_bytes, "it has grown past the limit of {max_bytes} bytes while it was read");
        Ok(Some(match room {
            Some(room) => room.attach(bytes),
            None => bytes.into(),
        }))
    }

    /// `None` if it cannot be read, or is no longer as the walk found it.
    pub fn hash(&self, folder: &Path) -> Option<ContentHash> {
        let file = plain_file::open(&folder.join(&self.path)).ok()?;
        let hash = blake3::Hasher::new().update_reader(file.take(self.stamp.bytes)).ok()?.finalize();
        self.is_unchanged(folder).then_some(hash)
    }

    pub fn is_unchanged(&self, folder: &Path) -> bool {
        let now = folder.join(&self.path).metadata().map(|metadata| Stamp::of(&metadata));
        now.is_ok_and(|now| now.without_identity() == self.stamp.without_identity())
    }

    /// Empty without a sidecar, and `None` if it cannot be read.
    pub fn sidecar_facts(&self, folder: &Path) -> Option<Metadata> {
        let Some(sidecar) = &self.sidecar else { return Some(Metadata::default()) };
        let read = || -> io::Result<Metadata> {
            let mut bytes = Vec::new();
            plain_file::open(&folder.join(&sidecar.path))?.take(LARGEST_SIDECAR).read_to_end(&mut bytes)?;
            Ok(Facts::in_sidecar(&bytes).into_metadata())
        };
        read().inspect_err(|error| tracing::warn!(path = sidecar.path, %error, "a sidecar cannot be read")).ok()
    }

    pub fn sidecar_digest(&self) -> Option<u64> {
        let digest = blake3::hash(&encode(&self.sidecar.as_ref()?.stamp.without_identity()));
        Some(u64::from_le_bytes(digest.as_bytes().as_chunks().0[0]))
    }

    pub fn as_watched(&self) -> WatchedFile {
        WatchedFile { path: self.path.as_str().into(), stamp: self.stamp, sidecar: self.sidecar_digest() }
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// macOS leaves a `._name.jpg` beside each picture on foreign disks, so hidden files do not count.
    pub fn is_named_as_picture(&self) -> bool {
        let ending = self.name().rsplit_once('.').filter(|_| !self.name().starts_with('.'));
        ending.is_some_and(|(_, ending)| PICTURE_ENDINGS.split(' ').any(|known| ending.eq_ignore_ascii_case(known)))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use itertools::Itertools;

    use super::super::{LeftOut, walk};
    use super::*;

    #[test]
    fn a_file_that_changed_since_the_walk_is_named_and_neither_awaited_nor_read_whole() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path();
        let [grown, pipe] = ["grown.gif", "pipe.gif"].map(|name| folder.join(name));
        for path in [&grown, &pipe] {
            fs::write(path, "GIF89a").unwrap();
        }
        std::os::unix::fs::symlink("nowhere", folder.join("broken")).unwrap();
        let found = walk(folder, &LeftOut::new(folder, &[], false).unwrap()).unwrap();
        assert_eq!(found.unreadable[0].cause.kind(), io::ErrorKind::NotFound);
        fs::File::options().write(true).open(grown).unwrap().set_len(1 << 30).unwrap();
        fs::remove_file(&pipe).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(pipe).status().unwrap().success());
        let causes =
            found.files.iter().map(|file| file.read(folder, 1000, || Ok(None)).unwrap_err().to_string()).collect_vec();
        assert_eq!(causes[0], PictureError::TooManyBytes { found: 1 << 30, limit: 1000 }.to_string());
        assert!(causes[1].contains("plain file"));
        assert!(found.files.iter().all(|file| file.hash(folder).is_none()));
    }
}
