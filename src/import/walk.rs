//! Finds the files below a folder, and tells pictures from the rest by their first bytes.

use std::fs;
use std::io::Read as _;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use itertools::Itertools;
use rustix::fs::OFlags;
use walkdir::WalkDir;

use crate::memory::Loan;
use crate::picture::{Format, PictureError, SNIFF_BYTES};
use crate::store::local::holds_library;

/// A file with one of these endings was meant to be a picture, so it is reported when it is none.
const PICTURE_ENDINGS: [&str; 13] =
    ["jpg", "jpeg", "png", "webp", "gif", "tif", "tiff", "bmp", "heic", "heif", "avif", "jxl", "dcm"];

pub struct File {
    path: PathBuf,
    /// The path below the folder, with `/`.
    pub id: String,
    pub bytes: u64,
}

pub enum Read {
    Picture(Bytes),
    Other,
}

/// The files in order, and each name that cannot be read with the cause. Data folders are left out.
#[expect(clippy::type_complexity, reason = "two plain lists")]
pub fn files(folder: &Path) -> Result<(Vec<File>, Vec<(String, String)>)> {
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    ensure!(
        !holds_library(folder),
        "{} is a data folder; give it to --data, and import a folder of pictures",
        folder.display()
    );
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| !(entry.file_type().is_dir() && holds_library(entry.path())));
    let files = entries.filter_ok(|entry| entry.file_type().is_file()).map(|entry| {
        let describe = |error: walkdir::Error| {
            let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
            (error.path().unwrap_or(folder).display().to_string(), cause)
        };
        let entry = entry.map_err(describe)?;
        let below = entry.path().strip_prefix(folder).unwrap_or(entry.path());
        let id = below
            .to_str()
            .ok_or_else(|| (below.display().to_string(), "the name is not UTF-8; rename it".to_owned()))?;
        Ok(File { id: id.to_owned(), bytes: entry.metadata().map_err(describe)?.len(), path: entry.into_path() })
    });
    Ok(files.partition_result())
}

impl File {
    /// `room` is asked once it is known to be a picture.
    pub fn read(&self, max_bytes: usize, room: impl FnOnce() -> Result<Option<Loan>>) -> Result<Read> {
        // Since the walk it may have grown, or become a pipe, whose opening would otherwise wait for a writer.
        let mut file =
            fs::File::options().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open(&self.path)?;
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "it is no longer a plain file");
        let mut bytes = Vec::with_capacity(SNIFF_BYTES);
        file.by_ref().take(SNIFF_BYTES as u64).read_to_end(&mut bytes)?;
        match Format::sniff(&bytes) {
            Err(PictureError::NotAPicture { .. }) if !self.is_named_as_picture() => return Ok(Read::Other),
            Err(error) => bail!(error),
            Ok(_) if metadata.len() > max_bytes as u64 => {
                bail!(PictureError::TooManyBytes { found: metadata.len() as usize, limit: max_bytes })
            }
            Ok(_) => {}
        }
        let room = room()?;
        bytes.reserve((metadata.len() as usize).saturating_sub(bytes.len()));
        file.take(max_bytes as u64).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= max_bytes, "it has grown past the limit of {max_bytes} bytes while it was read");
        Ok(Read::Picture(match room {
            Some(room) => room.attach(bytes),
            None => bytes.into(),
        }))
    }

    /// macOS leaves a `._name.jpg` beside each picture on foreign disks, so hidden files do not count.
    fn is_named_as_picture(&self) -> bool {
        let is_hidden = self.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !is_hidden
            && self
                .path
                .extension()
                .is_some_and(|ending| PICTURE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changed_since_the_walk_is_named_and_neither_awaited_nor_read_whole() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["grown.gif", "pipe.gif"] {
            fs::write(folder.path().join(name), "GIF89a").unwrap();
        }
        std::os::unix::fs::symlink("nowhere", folder.path().join("broken")).unwrap();
        let (found, unreadable) = files(folder.path()).unwrap();
        assert!(unreadable[0].1.contains("No such file"), "{unreadable:?}");
        fs::File::options().write(true).open(&found[0].path).unwrap().set_len(1 << 30).unwrap();
        fs::remove_file(&found[1].path).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(&found[1].path).status().unwrap().success());
        let causes = found.iter().map(|file| file.read(1000, || Ok(None)).err().unwrap().to_string()).collect_vec();
        assert_eq!(causes[0], PictureError::TooManyBytes { found: 1 << 30, limit: 1000 }.to_string());
        assert!(causes[1].contains("plain file"));
    }
}
