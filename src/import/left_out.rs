//! The files and folders that an import does not look at.

use std::path::Path;

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::record::id::composed;

/// What Windows, macOS, Linux, and Synology's and QNAP's systems keep among people's files.
const SYSTEM_NAMES: [&str; 14] = [
    "$RECYCLE.BIN",
    "RECYCLER",
    "System Volume Information",
    "Thumbs.db",
    "desktop.ini",
    "__MACOSX",
    "Network Trash Folder",
    "Temporary Items",
    "lost+found",
    "@eaDir",
    "#recycle",
    "#snapshot",
    "@Recycle",
    "@Recently-Snapshot",
];
/// Files on their way, and editors' and exiftool's earlier versions.
const FILE_ENDINGS: [&str; 7] = [".part", ".partial", ".crdownload", ".tmp", "_exiftool_tmp", "~", "_original"];
/// Lightroom's previews.
const FOLDER_ENDINGS: [&str; 1] = [".lrdata"];

#[derive(Clone)]
pub struct LeftOut {
    excluded: GlobSet,
    takes_hidden: bool,
}

impl LeftOut {
    /// A pattern with a `/` in it starts at the folder, and any other matches a name at any depth.
    pub fn new(folder: &Path, patterns: &[String], takes_hidden: bool) -> Result<Self> {
        let mut excluded = GlobSetBuilder::new();
        for typed in patterns {
            let starts = [Some(folder.to_owned()), std::path::absolute(folder).ok(), folder.canonicalize().ok()];
            let mut starts = starts.iter().flatten().filter(|_| typed.starts_with('/'));
            let within = starts.find_map(|start| Path::new(typed).strip_prefix(start).ok()?.to_str());
            let pattern = match within.unwrap_or(typed).trim_end_matches('/') {
                name if within.is_none() && !name.contains('/') => format!("**/{name}"),
                path => path.trim_start_matches("./").trim_start_matches('/').to_owned(),
            };
            let glob = GlobBuilder::new(&composed(&pattern)).literal_separator(true).build();
            excluded.add(glob.with_context(|| format!("--exclude {typed:?} is no pattern"))?);
        }
        Ok(Self { excluded: excluded.build()?, takes_hidden })
    }

    /// Takes a path below the folder, and says nothing of the folders that it lies in.
    pub fn covers(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        (!self.takes_hidden && is_hidden(name, is_folder)) || self.is_excluded(path)
    }

    pub fn is_excluded(&self, path: &str) -> bool {
        !self.excluded.is_empty() && self.excluded.is_match(composed(path))
    }
}

fn is_hidden(name: &str, is_folder: bool) -> bool {
    let endings: &[&str] = if is_folder { &FOLDER_ENDINGS } else { &FILE_ENDINGS };
    name.starts_with('.')
        || SYSTEM_NAMES.iter().any(|system| name.eq_ignore_ascii_case(system))
        || endings.iter().any(|ending| name.ends_with(ending))
}
