//! Flipped bits and lost files: each is named, and repaired from the other copy.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::pictures::png;
use crate::support::server::Server;
use crate::tools::{assert_says, flip, length, repair, verify};

const SLED_SEGMENT: usize = 512 << 10;

/// A stopped library, with a copy of its records to start each trial from.
struct Subject {
    server: Server,
    export: String,
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl Subject {
    fn new(images: u64) -> Self {
        let mut server = Server::with_classes(10, images / 10);
        for class in 0..10 {
            server.patch(&format!("c{class}/1.png"), json!({"labels": ["kept"], "metadata": {"class": class}})).ok();
        }
        server.delete("c0/2.png").ok();
        let export = server.get("/export").text();
        server.kill();
        let all =
            walkdir::WalkDir::new(server.data()).into_iter().filter_entry(|entry| entry.file_name() != "originals");
        let files = all.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
        Self { files: files.map(|path| (path.clone(), fs::read(path).unwrap())).collect(), server, export }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.server.data().join(name)
    }

    /// Returns whether the server refused to start. If it starts, it must have everything.
    fn survives(&mut self, damage: impl FnOnce()) -> bool {
        fs::remove_dir_all(self.path("sled")).unwrap();
        for (path, bytes) in &self.files {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        damage();
        let refusal = self.server.try_run(&[]).err();
        if let Some(log) = &refusal {
            assert_says(log, "verify --repair");
            assert!(!log.contains("panicked"), "{log}");
            assert_says(&verify(&self.server.data()).unwrap_err(), "--repair");
            repair(&self.server.data()).unwrap();
            self.server.run(&[]);
        }
        assert!(self.server.get("/export").text() == self.export, "the library has changed");
        self.server.kill();
        refusal.is_some()
    }
}

#[test]
fn a_flipped_bit_in_sled_never_shrinks_the_library() {
    let (mut subject, mut random) = (Subject::new(1000), fastrand::Rng::with_seed(1));
    let file = subject.path("sled/db");
    // Damage to a segment's head makes sled skip the segment without a word.
    let segments = (0..length(&file) - SLED_SEGMENT).step_by(SLED_SEGMENT);
    let places: Vec<usize> = segments.flat_map(|start| [start + 9, start + random.usize(..SLED_SEGMENT)]).collect();
    assert!(places.into_iter().filter(|&byte| subject.survives(|| flip(&file, byte))).count() > 0);
    let settings = subject.path("sled/conf");
    subject.survives(|| flip(&settings, 3));
}

#[test]
fn a_flipped_bit_in_the_journal_is_named_and_repaired() {
    let mut subject = Subject::new(100);
    let file = subject.path("journal");
    let end = length(&file);
    for byte in [0, 5, 14, 20, 25, 29, end / 2, end - 1] {
        assert!(subject.survives(|| flip(&file, byte)), "byte {byte} went unnoticed");
    }
}

#[test]
fn either_copy_can_be_lost() {
    let mut subject = Subject::new(100);
    let [sled, journal, format] = ["sled", "journal", "lookalike-format"].map(|name| subject.path(name));
    let resize =
        |path: &Path, to: usize| fs::File::options().write(true).open(path).unwrap().set_len(to as u64).unwrap();
    assert!(!subject.survives(|| fs::remove_dir_all(&sled).unwrap()));
    subject.survives(|| resize(&sled.join("db"), 0));
    subject.survives(|| resize(&sled.join("db"), 100_000));
    assert!(subject.survives(|| fs::remove_file(&journal).unwrap()));
    assert!(subject.survives(|| resize(&journal, length(&journal) / 2)));
    assert!(subject.survives(|| fs::remove_file(&format).unwrap()));
    // What a power cut leaves of a write that was never answered.
    assert!(!subject.survives(|| resize(&journal, length(&journal) + 500)));
}

#[test]
fn what_sled_was_writing_when_a_start_was_killed_is_no_damage() {
    let mut subject = Subject::new(100);
    let sled = subject.path("sled");
    assert!(!subject.survives(|| fs::write(sled.join("snap.00000000FFFFFFFF.generating"), []).unwrap()));
    assert!(!subject.survives(|| {
        let settings = fs::read(sled.join("conf")).unwrap();
        fs::remove_dir_all(&sled).unwrap();
        fs::create_dir(&sled).unwrap();
        fs::write(sled.join("conf"), &settings[..settings.len() - 4]).unwrap();
    }));
}

#[test]
fn with_both_copies_damaged_the_rest_is_salvaged_and_the_loss_is_stated() {
    let Subject { mut server, .. } = Subject::new(100);
    fs::remove_dir_all(server.data().join("sled")).unwrap();
    flip(&server.data().join("journal"), 100);
    assert_says(&server.try_run(&[]).unwrap_err(), "checksum");
    assert_says(&repair(&server.data()).unwrap(), "some may be lost");
    assert!(server.data().join("journal.damaged-1").exists());
    server.run(&[]);
    assert_eq!(server.get("/labels").ok()["labels"], json!([{"label": "kept", "count": 10}]));
}

#[test]
fn a_damaged_original_is_named_and_can_be_uploaded_again() {
    let (mut server, picture) = (Server::start(&[]), png(1, 1));
    server.put("a", &picture).ok();
    server.patch("a", json!({"labels": ["kept"]})).ok();
    let name = blake3::hash(&picture).to_hex();
    flip(&server.data().join("originals").join(&name[..2]).join(name.as_str()), 60);
    server.call("GET", "/images/a/file", &[("x-request-id", "mine")], &[]).refused(500, "verify --repair");
    assert!(server.log().lines().any(|line| line.contains("mine") && line.contains("missing or changed")));
    server.kill();
    assert_says(&repair(&server.data()).unwrap_err(), "the original of a");
    server.run(&[]);
    server.put("a", &picture).ok();
    assert_eq!(server.get("/images/a/file").body, picture);
    assert_eq!(server.get("/images/a").ok()["labels"], json!(["kept"]));
    server.kill();
    verify(&server.data()).unwrap();
}
