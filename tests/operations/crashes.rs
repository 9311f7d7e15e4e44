//! `kill -9` at any moment.

use std::collections::BTreeMap;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::ledger::Ledger;
use crate::support::pictures::write_classes;
use crate::support::server::{Server, wait_until};
use crate::tools::{Wire, kill_while_starting, signal, verify};

const IMPORTED: u64 = 300;

/// `KILL_ROUNDS=100` makes it thorough.
#[test]
fn no_answered_write_is_lost_to_a_kill() {
    let rounds = std::env::var("KILL_ROUNDS").map_or(10, |rounds| rounds.parse().unwrap());
    let (mut server, mut ledger) = (Server::with_classes(10, IMPORTED / 10), Ledger::new());
    let (folder, model) = (server.pictures(), server.scratch.path().join("model"));
    let (mut random, mut interrupted) = (fastrand::Rng::with_seed(8), BTreeMap::<&str, u32>::new());
    for round in 0..rounds {
        let work = ["imports", "refits", "recomputing", "writes", "compaction"][round as usize % 5];
        match work {
            "imports" => {
                redraw(&folder, round);
                server.run(&[folder.to_str().unwrap(), "--replace", "--model", "none"]);
            }
            "recomputing" => {
                std::fs::create_dir_all(&model).unwrap();
                crate::tiny_model::write_dinov2(&model, round);
                server.run(&["--model", model.to_str().unwrap()]);
            }
            _ => {}
        }
        let writes =
            if matches!(work, "imports" | "recomputing") { random.usize(1..12) } else { random.usize(20..200) };
        ledger.write_until(&server, writes, false, || {
            if work == "refits" {
                wait_until("a refit runs", || {
                    server.post("/refit", json!({})).ok();
                    (server.get("/stats").ok()["work"]["refits"] == 1).then_some(())
                });
            }
            let stats = server.get("/stats").ok();
            let _compaction = (work == "compaction").then(|| {
                let started = std::time::Instant::now();
                server.post("/compact", json!({})).ok();
                let whole = started.elapsed();
                let wire = Wire::request(&server, "POST /compact", 0);
                std::thread::sleep(whole.mul_f32(random.f32()));
                wire
            });
            std::thread::sleep(Duration::from_micros(random.u64(..3000)));
            signal(&server, Signal::KILL);
            for kind in ["imports", "refits", "recomputing"] {
                *interrupted.entry(kind).or_default() += u32::from(stats["work"][kind] != 0);
            }
        });
        server.kill();
        kill_while_starting(&server, Duration::from_millis(random.u64(..40)));
        server.run(&["--model", "none"]);
        ledger.check(&server);
    }
    server.run(&[folder.to_str().unwrap(), "--replace", "--model", model.to_str().unwrap()]);
    server.settle();
    assert_eq!(server.ranking("c0/0.png", "neural").len() as u64 + 1, server.get("/stats").ok()["images"]);
    server.kill();
    println!("{rounds} kills, {} answered writes, kills during {interrupted:?}", ledger.answered);
    println!("{}", verify(&server.data()).unwrap());
}

/// Gives every id another picture: a byte after its end is enough.
fn redraw(folder: &std::path::Path, round: u64) {
    write_classes(folder, 10, IMPORTED / 10);
    for file in walkdir::WalkDir::new(folder).min_depth(2) {
        let path = file.unwrap().into_path();
        std::fs::write(&path, [std::fs::read(&path).unwrap(), round.to_le_bytes().into()].concat()).unwrap();
    }
}

#[test]
fn the_journal_is_compacted_and_keeps_everything() {
    let mut server = Server::with_classes(10, 50);
    let ids = crate::support::server::ids(&server.joined(server.get("/images?limit=1000").ok(), "images"));
    server.delete(&ids[0]).ok();
    let (journal, mut shrank) = (server.data().join("journal"), false);
    for round in 0..50 {
        let before = journal.metadata().unwrap().len();
        server.post("/annotate", json!({"ids": ids[1..], "add": [format!("round {round}")]})).ok();
        shrank |= journal.metadata().unwrap().len() < before;
    }
    assert!(shrank);
    let export = server.get("/export").text();
    server.kill();
    verify(&server.data()).unwrap();
    std::fs::remove_dir_all(server.data().join("sled")).unwrap();
    server.run(&[server.pictures().to_str().unwrap()]);
    server.settle();
    assert_eq!(server.get("/export").text(), export);
}
