//! Finds the files below a folder, and tells pictures from the rest by their first bytes.

use std::fs;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use itertools::Itertools;
use walkdir::WalkDir;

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
        let describe =
            |error: walkdir::Error| (error.path().unwrap_or(folder).display().to_string(), error.to_string());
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
    pub fn read(&self, max_bytes: usize) -> Result<Read> {
        let mut file = fs::File::open(&self.path)?;
        let mut bytes = Vec::with_capacity(SNIFF_BYTES);
        file.by_ref().take(SNIFF_BYTES as u64).read_to_end(&mut bytes)?;
        match Format::sniff(&bytes) {
            Err(PictureError::NotAPicture { .. }) if !self.is_named_as_picture() => return Ok(Read::Other),
            Err(error) => bail!(error),
            Ok(_) if self.bytes > max_bytes as u64 => {
                bail!(PictureError::TooManyBytes { found: self.bytes as usize, limit: max_bytes })
            }
            Ok(_) => {}
        }
        file.read_to_end(&mut bytes)?;
        Ok(Read::Picture(bytes.into()))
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
