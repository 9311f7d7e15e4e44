//! Keeps what a start or a repair would otherwise destroy, under a name that says so.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::files::{remove_if_present, sync_parent};

const DAMAGED: &str = "damaged-";
const CUT: &str = "cut-";
/// Holds originals that belong to no image.
pub const UNUSED_FOLDER: &str = "unused";

/// Renames a file or a folder, if it is there.
pub fn move_aside(path: &Path) -> io::Result<()> {
    if !path.exists() {
        return Ok(());
    }
    fs::rename(path, free_name(path, DAMAGED))?;
    sync_parent(path)
}

/// Gives a file a second name, so that it can then be replaced in one step.
pub fn link_aside(path: &Path) -> io::Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let name = free_name(path, DAMAGED);
    // Some file systems have no hard links.
    fs::hard_link(path, &name).or_else(|_| fs::copy(path, &name).and_then(|_| File::open(&name)?.sync_all()))?;
    sync_parent(path)
}

/// Copies the bytes that are about to be cut off a file, and returns where to.
pub fn copy_aside(path: &Path, bytes: Range<u64>) -> io::Result<PathBuf> {
    let name = free_name(path, CUT);
    let mut from = File::open(path)?;
    from.seek(SeekFrom::Start(bytes.start))?;
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(&name)?;
    io::copy(&mut from.take(bytes.end - bytes.start), &mut copy)?;
    copy.sync_all()?;
    sync_parent(&name)?;
    Ok(name)
}

/// All that was set aside in a data folder.
pub fn list(folder: &Path) -> Vec<PathBuf> {
    let is_aside = |path: &PathBuf| {
        let ending = path.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
        ending.starts_with(DAMAGED) || ending.starts_with(CUT)
    };
    let below = |folder: &Path, depth| {
        let entries = walkdir::WalkDir::new(folder).min_depth(depth).max_depth(depth).into_iter().flatten();
        entries.map(walkdir::DirEntry::into_path)
    };
    let is_ours = |path: &PathBuf| path.file_stem().is_some_and(|stem| stem == "journal" || stem == "sled");
    let mut paths: Vec<PathBuf> = below(folder, 1).filter(is_aside).filter(is_ours).collect();
    paths.extend(below(&folder.join("originals"), 2).filter(is_aside));
    paths.extend(Some(folder.join(UNUSED_FOLDER)).filter(|unused| unused.exists()));
    paths.sort();
    paths
}

/// Nobody can tell what is in a damaged file, so an erasure takes all of them.
pub fn erase(folder: &Path) -> io::Result<()> {
    for path in list(folder) {
        tracing::warn!(path = %path.display(), "removing what was set aside, since it may hold erased data");
        remove_if_present(&path)?;
        sync_parent(&path)?;
    }
    Ok(())
}

fn free_name(path: &Path, kind: &str) -> PathBuf {
    let mut names = (1..).map(|number| path.with_extension(format!("{kind}{number}")));
    names.find(|name| !name.exists()).expect("the names never end")
}
