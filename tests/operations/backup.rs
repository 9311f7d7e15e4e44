//! Backups of a running server, and restores that are all or nothing.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::ledger::Ledger;
use crate::support::server::{Server, lookalike, wait_until};
use crate::tools::{assert_says, backup, restore, verify};

#[test]
fn a_backup_under_writes_holds_one_moment() {
    let (server, mut ledger, mut copy) = (Server::with_classes(10, 30), Ledger::new(), Server::stopped());
    let file = server.scratch.path().join("backup.tar");
    ledger.write_until(&server, 100, true, || drop(backup(&server, &file).unwrap()));
    restore(&file, &copy.data()).unwrap();
    verify(&copy.data()).unwrap();
    copy.run(&[]);
    ledger.check(&copy);
}

#[test]
fn a_restored_library_ranks_the_same_and_remembers_deletions() {
    let (server, mut copy) = (Server::with_classes(10, 20), Server::stopped());
    // Too few changes for a refit, so the normalisers differ from those that a new fit would give.
    (0..10).for_each(|seed| drop(server.delete(&format!("c3/{seed}.png")).ok()));
    server.patch("c0/0.png", json!({"labels": ["größe"], "metadata": {"price": 1.5}})).ok();
    server.settle();
    let file = server.scratch.path().join("backup.tar");
    assert_says(&backup(&server, &file).unwrap(), "190 images");
    assert_says(&restore(&file, &copy.data()).unwrap(), "190 images");
    copy.run(&[server.pictures().to_str().unwrap()]);
    copy.settle();
    assert_eq!(copy.get("/export").text(), server.get("/export").text());
    for descriptor in ["classic", "regions", "mth", "layout", "combined"] {
        assert_eq!(copy.ranking("c0/0.png", descriptor), server.ranking("c0/0.png", descriptor));
    }
    assert_says(&restore(&file, &copy.data()).unwrap_err(), "not empty");
}

#[test]
fn half_an_archive_or_a_changed_one_restores_nothing() {
    let (server, copy) = (Server::with_classes(2, 10), Server::stopped());
    let (whole, file) = (server.get("/backup").body, server.scratch.path().join("backup.tar"));
    let cut = [0, 100, 1024, whole.len() / 2, whole.len() - 2048].map(|length| whole[..length].to_vec());
    let changed = [10, 1600, whole.len() - 1536].map(|byte| {
        let mut bytes = whole.clone();
        bytes[byte] ^= 1;
        bytes
    });
    for bytes in cut.iter().chain(&changed) {
        fs::write(&file, bytes).unwrap();
        assert_says(&restore(&file, &copy.data()).unwrap_err(), "nothing was restored");
        assert!(!copy.data().exists());
    }
    fs::create_dir(copy.data()).unwrap();
    restore(&file, &copy.data()).unwrap_err();
    assert_eq!(copy.data().read_dir().unwrap().count(), 0);
}

#[test]
fn a_killed_restore_is_no_library_and_can_be_run_again() {
    let (server, mut copy) = (Server::with_classes(2, 10), Server::stopped());
    let (whole, file) = (server.get("/backup").body, server.scratch.path().join("backup.tar"));
    let mut command = lookalike();
    let mut child = command.args(["restore", "/dev/stdin"]).args(&copy.storage).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(&whole[..whole.len() / 2]).unwrap();
    wait_until("the restore has begun", || copy.data().join("journal.new").exists().then_some(()));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_says(&copy.try_run(&[]).unwrap_err(), "did not finish");
    fs::write(&file, whole).unwrap();
    assert_says(&restore(&file, &copy.data()).unwrap(), "20 images");
    copy.run(&[]);
}

#[test]
fn a_failed_backup_leaves_the_earlier_one() {
    let server = Server::with_classes(2, 10);
    let file = server.scratch.path().join("backup.tar");
    backup(&server, &file).unwrap();
    let earlier = fs::read(&file).unwrap();
    fs::remove_dir_all(server.data().join("originals")).unwrap();
    backup(&server, &file).unwrap_err();
    assert_eq!(fs::read(&file).unwrap(), earlier);
}
