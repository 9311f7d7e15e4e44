//! Lists the files below a folder, on all cores, and opens none of them.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::file::{File, Sidecar};
use super::left_out::LeftOut;
use crate::record::Stamp;
use crate::record::id::composed;
use crate::store::local::holds_library;

/// A larger folder's entries are shared among the cores.
const ENTRIES_FOR_A_CORE: usize = 512;

#[derive(Default)]
pub struct Walk {
    /// In the order of their paths.
    pub files: Vec<File>,
    pub unreadable: Vec<Unreadable>,
    /// A folder counts as one.
    pub left_out: usize,
}

pub struct Unreadable {
    pub path: String,
    pub cause: io::Error,
}

struct Folder {
    path: String,
    /// Its device and inode.
    place: (u64, u64),
    is_link: bool,
    is_behind_link: bool,
}

enum Entry {
    File(File),
    Folder(Folder),
    Unreadable(Unreadable),
    LeftOut,
}

/// Links are followed last, so that a folder that can be reached twice is found under its real path.
pub fn walk(root: &Path, left_out: &LeftOut) -> Result<Walk> {
    ensure!(root.is_dir(), "{} is not a folder", root.display());
    ensure!(
        !holds_library(root),
        "{} is a data folder; give it to --data, and import a folder of pictures",
        root.display()
    );
    root.read_dir().with_context(|| format!("cannot read {}", root.display()))?;
    let metadata = root.metadata()?;
    let mut walk = Walk::default();
    let mut visited = HashSet::new();
    let mut level = vec![Folder {
        path: String::new(),
        place: (metadata.dev(), metadata.ino()),
        is_link: false,
        is_behind_link: false,
    }];
    let mut links: Vec<Folder> = Vec::new();
    loop {
        if level.is_empty() {
            // The first by name is last.
            let Some(link) = links.pop() else { break };
            level.extend(Some(link).filter(|link| !leads_to_excluded(root, &link.path, left_out)));
        }
        // Some network file systems give many folders one inode, so that counts only behind a link.
        level.retain(|folder| visited.insert(folder.place) || !folder.is_behind_link);
        let entries: Vec<Vec<Entry>> = level.par_drain(..).map(|folder| list(root, &folder, left_out)).collect();
        for entry in entries.into_iter().flatten() {
            match entry {
                Entry::File(file) => walk.files.push(file),
                Entry::Folder(folder) if folder.is_link => links.push(folder),
                Entry::Folder(folder) => level.push(folder),
                Entry::Unreadable(unreadable) => walk.unreadable.push(unreadable),
                Entry::LeftOut => walk.left_out += 1,
            }
        }
        links.sort_by(|one, other| other.path.cmp(&one.path));
    }
    walk.files.par_sort_unstable_by(|one, other| one.path.cmp(&other.path));
    mark_twins(&mut walk.files);
    Ok(walk)
}

fn leads_to_excluded(root: &Path, link: &str, left_out: &LeftOut) -> bool {
    let (Ok(real_root), Ok(target)) = (root.canonicalize(), root.join(link).canonicalize()) else { return false };
    let within = target.strip_prefix(real_root).into_iter().flat_map(Path::ancestors);
    within.filter_map(Path::to_str).any(|path| !path.is_empty() && left_out.is_excluded(path))
}

fn list(root: &Path, folder: &Folder, left_out: &LeftOut) -> Vec<Entry> {
    let path = root.join(&folder.path);
    if holds_library(&path) {
        return Vec::new();
    }
    let listed: Vec<fs::DirEntry> = match path.read_dir().and_then(Iterator::collect) {
        Ok(listed) => listed,
        Err(cause) => return vec![Entry::Unreadable(Unreadable { path: folder.path.clone(), cause })],
    };
    let listed = listed.into_par_iter().with_min_len(ENTRIES_FOR_A_CORE);
    let mut entries: Vec<Entry> = listed.filter_map(|entry| examine(&entry, folder, left_out)).collect();
    attach_sidecars(&mut entries);
    entries
}

/// `None` for a pipe, a socket or a device.
fn examine(entry: &fs::DirEntry, within: &Folder, left_out: &LeftOut) -> Option<Entry> {
    let name = entry.file_name();
    let separator = if within.path.is_empty() { "" } else { "/" };
    let path = [&within.path, separator, &name.to_string_lossy()].concat();
    let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
    let metadata = if is_link { entry.path().metadata() } else { entry.metadata() };
    if left_out.covers(&path, metadata.as_ref().is_ok_and(fs::Metadata::is_dir)) {
        return Some(Entry::LeftOut);
    }
    let misnamed = || io::Error::new(ErrorKind::InvalidFilename, "the name is not UTF-8; rename it");
    match metadata.and_then(|metadata| name.to_str().map(|_| metadata).ok_or_else(misnamed)) {
        Err(cause) => Some(Entry::Unreadable(Unreadable { path, cause })),
        Ok(metadata) if metadata.is_dir() => Some(Entry::Folder(Folder {
            path,
            place: (metadata.dev(), metadata.ino()),
            is_link,
            is_behind_link: is_link || within.is_behind_link,
        })),
        Ok(metadata) => metadata
            .is_file()
            .then(|| Entry::File(File { path, stamp: Stamp::of(&metadata), sidecar: None, has_twin: false })),
    }
}

/// `a.jpg.xmp`, or else `a.xmp`.
fn attach_sidecars(entries: &mut [Entry]) {
    let mut files = Vec::new();
    let mut sidecars = HashMap::new();
    for entry in entries {
        let Entry::File(file) = entry else { continue };
        match file.path.rsplit_once('.') {
            Some((stem, ending)) if ending.eq_ignore_ascii_case("xmp") => {
                sidecars.insert(composed(stem), Sidecar { path: file.path.clone(), stamp: file.stamp });
            }
            _ => files.push(file),
        }
    }
    if sidecars.is_empty() {
        return;
    }
    for file in files {
        let path = composed(&file.path);
        let stem = path.rsplit_once('.').map_or(&*path, |(stem, _)| stem);
        file.sidecar = sidecars.get(&path).or_else(|| sidecars.get(stem)).cloned().map(Box::new);
    }
}

fn mark_twins(files: &mut [File]) {
    let accented = files.iter_mut().filter(|file| !file.path.is_ascii());
    for twins in accented.into_group_map_by(|file| composed(&file.path)).into_values().filter(|all| all.len() > 1) {
        twins.into_iter().for_each(|file| file.has_twin = true);
    }
}
