//! A power cut and a full disk, on file systems of the tests' own.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::ledger::Ledger;
use crate::support::pictures::{png, write_classes};
use crate::support::server::{Server, wait_until};
use crate::tools::{outcome, signal, verify};

/// An ext4 image on a loop device. The image holds only what the file system has sent to its "disk".
struct Disk(TempDir);

impl Disk {
    fn new(size: &str) -> Self {
        Self::mount(|image| {
            Command::new("mkfs.ext4").args(["-q", "-m", "0", "-b", "4096"]).arg(image).arg(size).status()
        })
    }

    fn after_power_cut(&self) -> Self {
        Self::mount(|image| Command::new("cp").arg(self.0.path().join("image")).arg(image).status())
    }

    fn mount(make: impl FnOnce(PathBuf) -> std::io::Result<std::process::ExitStatus>) -> Self {
        let disk = Self(TempDir::new().unwrap());
        let image = disk.0.path().join("image");
        assert!(make(image.clone()).unwrap().success());
        std::fs::create_dir(disk.root()).unwrap();
        outcome(Command::new("mount").args(["-o", "loop,commit=600"]).arg(image).arg(disk.root())).unwrap();
        disk
    }

    fn root(&self) -> PathBuf {
        self.0.path().join("root")
    }

    fn data(&self) -> PathBuf {
        self.root().join("data")
    }

    fn serve(&self, server: &mut Server) {
        server.storage = vec!["--data".into(), self.data().to_str().unwrap().into()];
        server.run(&[]);
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(self.root()).status();
    }
}

#[test]
#[ignore = "needs root, to mount a disk image"]
fn no_answered_write_is_lost_to_a_power_cut() {
    let (mut disk, mut server, mut ledger) = (Disk::new("128M"), Server::stopped(), Ledger::new());
    disk.serve(&mut server);
    for (round, writes) in (0..).zip([1, 300, 30, 1, 100, 10]) {
        write_classes(&server.pictures(), round, 40);
        assert!(round == 0 || server.import(&server.pictures(), &[]).status.success());
        ledger.write_until(&server, writes, false, || signal(&server, Signal::KILL));
        server.kill();
        disk = disk.after_power_cut();
        disk.serve(&mut server);
        ledger.check(&server);
        assert_eq!(server.get("/export").text().matches(".png").count() as u64, round * 40);
    }
    server.kill();
    verify(&disk.data()).unwrap();
}

#[test]
#[ignore = "needs root, to mount a disk image"]
fn a_full_disk_refuses_writes_until_there_is_room() {
    let (disk, mut server) = (Disk::new("48M"), Server::stopped());
    disk.serve(&mut server);
    write_classes(&server.pictures(), 4, 25);
    assert!(server.import(&server.pictures(), &[]).status.success());
    server.settle();

    let large = |seed| [png(9, seed), vec![0; 1 << 20]].concat();
    let mut answers = (0..100).map(|seed| (seed, server.put(&format!("large {seed}"), &large(seed))));
    let (stored, refusal) = answers.find(|(_, answer)| answer.status != 201).unwrap();
    refusal.refused(507, "disk is full");
    assert_eq!(server.get("/stats").ok()["images"], 100 + stored);
    disk.serve(&mut server);
    (0..stored).for_each(|seed| drop(server.delete(&format!("large {seed}")).ok()));
    server.put("large 0", &large(0)).ok();

    // Another program takes the last byte, while writes are under way.
    let (filler, mut note) = (disk.root().join("filler"), 0);
    for _ in 0..5 {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut file = std::fs::File::create(&filler).unwrap();
                [1 << 20, 1 << 12].into_iter().for_each(|size| while file.write_all(&vec![1; size]).is_ok() {});
            });
            let patch =
                |note: u32| server.patch("c0/0.png", json!({"metadata": {"note": note, "pad": "x".repeat(50_000)}}));
            let refusal = loop {
                match patch(note + 1) {
                    answer if answer.status == 200 => note += 1,
                    refusal => break refusal,
                }
            };
            refusal.refused(507, "disk is full");
        });
        assert_eq!(server.ranking("c0/1.png", "classic").len(), 100);
        assert_eq!(server.get("/images/c0%2F2.png/thumbnail").status, 200);
        assert_eq!(server.get("/images/c0%2F0.png").ok()["metadata"]["note"].as_u64().unwrap_or(0), u64::from(note));
        std::fs::remove_file(&filler).unwrap();
        wait_until("writes resume", || (server.put("again", &png(8, note.into())).status < 300).then_some(()));
        server.delete("again").ok();
    }
    let export = server.get("/export").text();
    disk.serve(&mut server);
    assert_eq!(server.get("/export").text(), export);
    server.kill();
    verify(&disk.data()).unwrap();
}
