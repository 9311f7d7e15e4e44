//! Random changes to a watched folder, with the server running, stopped and killed, against a plain model.
//!
//! `WATCH_SEEDS=20 cargo test --release --test api wandering` tries more.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::pictures::png;
use crate::support::server::Server;
use crate::support::watched::snapshot;

const OPTIONS: [&str; 1] = ["--label-from-folder"];

#[derive(Clone)]
struct Photo {
    seed: u64,
    /// What a person has labelled it with.
    label: Option<String>,
}

struct Model {
    random: Rng,
    photos: BTreeMap<String, Photo>,
    deleted: Vec<Photo>,
    /// Since the library last caught up. Nothing could recognise a file that was both saved anew and moved.
    touched: BTreeSet<String>,
    counter: u64,
}

impl Model {
    fn fresh(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    fn fresh_path(&mut self) -> String {
        let folder = self
            .random
            .choice(self.photos.keys())
            .and_then(|path| path.split_once('/'))
            .map(|(folder, _)| folder.to_owned());
        let number = self.fresh();
        format!("{}/{number}.png", folder.filter(|_| self.random.u8(..4) > 0).unwrap_or(format!("folder {number}")))
    }

    fn take(&mut self) -> Option<(String, Photo)> {
        let untouched = Vec::from_iter(self.photos.keys().filter(|&path| !self.touched.contains(path)).cloned());
        self.photos.remove_entry(&self.random.choice(untouched)?)
    }

    fn put(&mut self, path: String, photo: Photo) {
        self.touched.insert(path.clone());
        self.photos.insert(path, photo);
    }

    fn add(&mut self, server: &Server, photo: Option<Photo>) {
        let photo = photo.unwrap_or_else(|| Photo { seed: self.fresh(), label: None });
        let path = self.fresh_path();
        server.write(&path, png(photo.seed, 0));
        self.put(path, photo);
    }

    fn change(&mut self, server: &Server) -> Option<()> {
        match self.random.u8(..9) {
            0 => self.add(server, None),
            1 => {
                let photo = self.deleted.pop();
                self.add(server, photo);
            }
            2 if self.photos.len() > 5 => {
                let (path, photo) = self.take()?;
                fs::remove_file(server.file(&path)).unwrap();
                self.deleted.push(photo);
                self.touched.insert(path);
            }
            3 | 4 => {
                let (path, photo) = self.take()?;
                let seed = self.fresh();
                let written = if self.random.bool() { &path } else { ".saving" };
                server.write(written, png(seed, 0));
                server.move_file(written, &path);
                self.put(path, Photo { seed, ..photo });
            }
            5 => {
                let (path, photo) = self.take()?;
                let other = self.take().unwrap_or((path.clone(), photo.clone()));
                server.move_file(&path, ".aside");
                if other.0 != path {
                    server.move_file(&other.0, &path);
                }
                server.move_file(".aside", &other.0);
                self.put(path, other.1);
                self.put(other.0, photo);
            }
            6 => {
                let folder = format!("{}/", self.random.choice(self.photos.keys())?.split_once('/')?.0);
                if self.touched.iter().any(|path| path.starts_with(&folder)) {
                    return None;
                }
                let renamed = format!("folder {}/", self.fresh());
                server.move_file(&folder, &renamed);
                for (path, photo) in Vec::from_iter(self.photos.extract_if(.., |path, _| path.starts_with(&folder))) {
                    self.put(path.replace(&folder, &renamed), photo);
                }
            }
            kind => {
                let (path, photo) = self.take()?;
                let new = self.fresh_path();
                if kind == 7 {
                    server.move_file(&path, &new);
                } else {
                    fs::copy(server.file(&path), server.file(&new)).unwrap();
                    fs::remove_file(server.file(&path)).unwrap();
                }
                self.put(new, photo);
            }
        }
        Some(())
    }

    fn check_and_label(&mut self, server: &Server, seed: u64) {
        server.await_files(&Vec::from_iter(self.photos.keys().map(String::as_str)));
        for (path, record) in server.records() {
            let photo = self.photos.get_mut(&path).unwrap();
            let labels = record["labels"].as_array().unwrap().iter().filter_map(Value::as_str);
            let expected = photo.label.as_deref().into_iter().chain(path.split('/').next());
            assert_eq!(BTreeSet::from_iter(labels), BTreeSet::from_iter(expected), "seed {seed}: {path}");
            assert_eq!(record["metadata"]["mine"].as_str(), photo.label.as_deref(), "seed {seed}: {path}");
            let label = photo.label.get_or_insert(format!("photo {}", photo.seed));
            server.annotate(json!({"ids": [path], "add": [label]}));
            server.patch(&path, json!({"metadata": {"mine": label}})).ok();
        }
        self.touched.clear();
    }
}

fn wander(seed: u64) {
    let mut server = Server::stopped();
    let random = Rng::with_seed(seed);
    let mut model =
        Model { random, photos: BTreeMap::new(), deleted: Vec::new(), touched: BTreeSet::new(), counter: 0 };
    (0..24).for_each(|_| model.add(&server, None));
    server.watch(&OPTIONS);
    model.check_and_label(&server, seed);
    for state in ["running", "stopped", "killed"].repeat(2) {
        if state == "stopped" {
            server.kill();
        }
        for _ in 0..12 {
            model.change(&server);
        }
        let changed = snapshot(&server.pictures());
        if state == "killed" {
            std::thread::sleep(Duration::from_millis(model.random.u64(..1500)));
        }
        if state != "running" {
            server.watch(&OPTIONS);
        }
        model.check_and_label(&server, seed);
        assert!(snapshot(&server.pictures()) == changed, "seed {seed}: the folder was touched");
    }
    let fresh = Server::start(&[]);
    assert!(fresh.import(&server.pictures(), &OPTIONS).status.success());
    let facts = |server: &Server| {
        let of_one =
            |record: Value| ["id", "hash", "filename", "format", "size", "exif"].map(|key| record[key].clone());
        Vec::from_iter(server.records().into_values().map(of_one))
    };
    assert_eq!(facts(&server), facts(&fresh), "seed {seed}");
    for path in model.photos.keys().take(3) {
        let order = |server: &Server| Vec::from_iter(server.ranking(path, "mth").into_iter().map(|(id, _)| id));
        assert_eq!(order(&server), order(&fresh), "seed {seed}: {path}");
    }
}

#[test]
fn the_library_follows_the_folder_and_each_label_its_picture() {
    let seeds = std::env::var("WATCH_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    std::thread::scope(|scope| (0..seeds).for_each(|seed| drop(scope.spawn(move || wander(seed)))));
}
