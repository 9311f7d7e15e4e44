//! A folder of format 1, killed while it is migrated, or damaged beforehand.

use std::fs;
use std::time::{Duration, Instant};

use crate::support::frozen::{assert_answers_as_released, unpack_folder};
use crate::support::server::Server;
use crate::tools::{assert_says, flip, kill_while_starting, repair, snapshot, verify};

fn frozen() -> Server {
    let server = Server::on_sled();
    unpack_folder(server.scratch.path());
    server
}

#[test]
fn a_migration_can_be_killed_at_any_moment() {
    let mut server = frozen();
    let started = Instant::now();
    server.run(&[]);
    let whole = started.elapsed();
    for step in 0..30 {
        let mut server = frozen();
        let after = whole.mul_f32(step as f32 / 30.0);
        kill_while_starting(&server, after);
        kill_while_starting(&server, after / 2 + Duration::from_millis(1));
        verify(&server.data()).unwrap();
        server.run(&[]);
        assert_answers_as_released(&server);
    }
}

#[test]
fn verify_reads_an_older_format_and_leaves_it_alone() {
    let server = frozen();
    let before = snapshot(&server.data());
    assert_says(&verify(&server.data()).unwrap(), "68 images, 0 problems");
    assert!(snapshot(&server.data()) == before);
}

#[test]
fn either_old_copy_is_enough() {
    let damages: [fn(&std::path::Path); 5] = [
        |data| fs::remove_dir_all(data.join("sled")).unwrap(),
        |data| fs::remove_file(data.join("journal")).unwrap(),
        |data| flip(&data.join("journal"), 5),
        |data| flip(&data.join("journal"), 5000),
        |data| flip(&data.join("journal"), data.join("journal").metadata().unwrap().len() as usize - 1),
    ];
    for damage in damages {
        let mut server = frozen();
        damage(&server.data());
        server.run(&[]);
        assert_answers_as_released(&server);
    }
}

#[test]
fn with_both_old_copies_damaged_only_a_repair_migrates() {
    let mut server = frozen();
    fs::remove_dir_all(server.data().join("sled")).unwrap();
    flip(&server.data().join("journal"), 100);
    let journal = fs::read(server.data().join("journal")).unwrap();
    assert_says(&server.try_run(&[]).unwrap_err(), "verify --repair");
    assert_says(&verify(&server.data()).unwrap_err(), "damaged");
    assert_says(&repair(&server.data()).unwrap(), "some may be lost");
    assert!(fs::read(server.data().join("journal.damaged-1")).unwrap() == journal);
    server.run(&[]);
    assert!(server.get("/stats").ok()["images"].as_u64() > Some(60));
}

#[test]
fn a_lost_format_file_is_not_taken_for_the_newest_format() {
    let mut server = frozen();
    fs::remove_file(server.data().join("lookalike-format")).unwrap();
    verify(&server.data()).unwrap_err();
    repair(&server.data()).unwrap();
    server.run(&[]);
    assert_answers_as_released(&server);
}
