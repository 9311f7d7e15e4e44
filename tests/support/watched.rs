//! A server that watches a folder of pictures, and the ways of changing and observing that folder.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::server::{Server, wait_until};

impl Server {
    /// Starts it, or starts it again, on its folder of pictures.
    pub fn watch(&mut self, options: &[&str]) {
        let folder = self.pictures();
        self.run(&[&["--watch", folder.to_str().unwrap()], options].concat());
    }

    /// Its folder is created if need be.
    pub fn file(&self, path: &str) -> PathBuf {
        let path = self.pictures().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.file(path), bytes).unwrap();
    }

    pub fn move_file(&self, from: &str, to: &str) {
        fs::rename(self.file(from), self.file(to)).unwrap();
    }

    pub fn records(&self) -> BTreeMap<String, Value> {
        let all = self.joined(self.get("/images?limit=1000").ok(), "images");
        all.into_iter().map(|record| (record["id"].as_str().unwrap().to_owned(), record)).collect()
    }

    /// Waits until the library has exactly these images, each with its file's bytes, and nothing is pending.
    #[track_caller]
    pub fn await_files(&self, paths: &[&str]) {
        let hash = |path: &str| Value::from(blake3::hash(&fs::read(self.file(path)).unwrap()).to_string());
        let expected = BTreeMap::from_iter(paths.iter().map(|&path| (path.to_owned(), hash(path))));
        let held = || BTreeMap::from_iter(self.records().into_iter().map(|(id, record)| (id, record["hash"].clone())));
        wait_until(&format!("the library has {paths:?}"), || (held() == expected).then_some(()));
        self.settle();
    }
}

/// Everything in a folder, with the time of its last change of any kind, and its bytes.
pub fn snapshot(folder: &Path) -> BTreeMap<PathBuf, (i64, i64, Vec<u8>)> {
    let describe = |entry: walkdir::DirEntry| {
        let metadata = entry.path().symlink_metadata().unwrap();
        let bytes = fs::read(entry.path()).unwrap_or_default();
        (entry.into_path(), (metadata.ctime(), metadata.ctime_nsec(), bytes))
    };
    walkdir::WalkDir::new(folder).into_iter().map(|entry| describe(entry.unwrap())).collect()
}
