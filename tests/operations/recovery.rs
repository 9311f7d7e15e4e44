//! Checking and repairing harm nothing, whichever two copies meet in a folder.

use std::fs;
use std::io::Read;
use std::path::Path;

use serde_json::json;

use crate::support::pictures::png;
use crate::support::server::{Server, wait_until};
use crate::tools::{assert_says, copy, flip, length, repair, snapshot, verify};

fn import_entries(server: &Server, seeds: std::ops::Range<u64>) {
    let pictures: Vec<Vec<u8>> = seeds.map(|seed| png(seed % 7, seed)).collect();
    let parts: Vec<(&str, &[u8])> = pictures.iter().map(|picture| ("image", &picture[..])).collect();
    server.multipart("/upload", &parts).ok();
}

fn images(server: &mut Server) -> u64 {
    server.run(&[]);
    let count = server.get("/stats").ok()["images"].as_u64().unwrap();
    server.kill();
    count
}

/// What plain `verify` says, which must leave every byte as it was.
#[track_caller]
fn verify_untouched(data: &Path) -> Result<String, String> {
    let before = snapshot(data);
    let report = verify(data);
    assert!(snapshot(data) == before, "verify wrote to the folder");
    report
}

/// Sixty images, of which the last commit holds fifty; then sled is lost, and a bit of that commit flips.
fn with_damaged_last_commit() -> (Server, Vec<u8>) {
    let mut server = Server::start(&[]);
    import_entries(&server, 0..10);
    let sound = length(&server.data().join("journal"));
    import_entries(&server, 10..60);
    server.kill();
    fs::remove_dir_all(server.data().join("sled")).unwrap();
    flip(&server.data().join("journal"), sound + 100);
    let tail = fs::read(server.data().join("journal")).unwrap().split_off(sound);
    (server, tail)
}

#[test]
fn verify_reports_a_damaged_last_commit_and_what_is_cut_is_kept() {
    for is_repaired in [false, true] {
        let (mut server, tail) = with_damaged_last_commit();
        assert_says(&verify_untouched(&server.data()).unwrap_err(), "may hold answered writes");
        if is_repaired {
            assert_says(&repair(&server.data()).unwrap(), "some may be lost");
        }
        assert_eq!(images(&mut server), 10);
        assert!(is_repaired || server.log().contains("journal.cut-1"));
        assert!(fs::read(server.data().join("journal.cut-1")).unwrap() == tail);
        assert_says(&verify_untouched(&server.data()).unwrap(), "journal.cut-1 was set aside");
    }
}

#[test]
fn verify_writes_nothing_to_a_sound_folder_or_one_that_lacks_parts() {
    let mut server = Server::with_classes(2, 10);
    verify(&server.data()).unwrap_err();
    server.kill();
    assert_says(&verify_untouched(&server.data()).unwrap(), "20 images, 0 problems");
    fs::remove_file(server.data().join("lock")).unwrap();
    fs::remove_dir_all(server.data().join("sled")).unwrap();
    assert_says(&verify_untouched(&server.data()).unwrap(), "sled is missing");
    fs::remove_dir_all(server.data().join("originals")).unwrap();
    fs::remove_file(server.data().join("lookalike-format")).unwrap();
    assert_says(&verify_untouched(&server.data()).unwrap_err(), "21 problems");
}

/// A library of 150 images, and a copy of its folder from when it had 100 and a longer journal.
fn before_and_after_a_compaction() -> (Server, std::path::PathBuf) {
    let mut server = Server::start(&[]);
    import_entries(&server, 0..100);
    let id = server.get("/images").ok()["images"][0]["id"].as_str().unwrap().to_owned();
    server.patch(&id, json!({"metadata": {"pad": "x".repeat(60_000)}})).ok();
    (0..4).for_each(|round| drop(server.patch(&id, json!({"metadata": {"round": round}})).ok()));
    server.kill();
    let earlier = server.scratch.path().join("earlier");
    copy(&server.data(), &earlier);
    server.run(&[]);
    server.post("/compact", json!({})).ok();
    import_entries(&server, 100..150);
    server.kill();
    assert!(length(&earlier.join("journal")) > length(&server.data().join("journal")));
    (server, earlier)
}

#[test]
fn an_older_journal_does_not_win_over_a_sound_sled() {
    for damaged_byte in [None, Some(5000)] {
        let (mut server, earlier) = before_and_after_a_compaction();
        fs::copy(earlier.join("journal"), server.data().join("journal")).unwrap();
        damaged_byte.inspect(|&byte| flip(&server.data().join("journal"), byte));
        assert_says(&server.try_run(&[]).unwrap_err(), "verify --repair");
        verify_untouched(&server.data()).unwrap_err();
        assert_says(&repair(&server.data()).unwrap(), "150 images, 0 problems");
        assert_eq!(images(&mut server), 150);
    }
}

#[test]
fn an_older_sled_does_not_win_over_a_journal() {
    for is_journal_damaged in [false, true] {
        let (mut server, earlier) = before_and_after_a_compaction();
        fs::remove_dir_all(server.data().join("sled")).unwrap();
        copy(&earlier.join("sled"), &server.data().join("sled"));
        if is_journal_damaged {
            flip(&server.data().join("journal"), 5);
            assert_says(&repair(&server.data()).unwrap(), "some may be lost");
        }
        assert_eq!(images(&mut server), 150);
        assert!(server.data().join("sled.damaged-1").exists());
    }
}

#[test]
fn a_sled_that_is_behind_and_a_journal_damaged_further_back_together_hold_everything() {
    let mut server = Server::start(&[]);
    import_entries(&server, 0..20);
    server.kill();
    let behind = server.scratch.path().join("behind");
    copy(&server.data().join("sled"), &behind);
    server.run(&[]);
    import_entries(&server, 20..40);
    server.kill();
    fs::remove_dir_all(server.data().join("sled")).unwrap();
    copy(&behind, &server.data().join("sled"));
    flip(&server.data().join("journal"), 10_000);
    assert_says(&repair(&server.data()).unwrap(), "wrote the journal again from sled");
    assert_eq!(images(&mut server), 40);
}

#[test]
fn copies_of_different_libraries_are_never_mixed() {
    let (mut server, mut twin, mut stranger) = (Server::start(&[]), Server::stopped(), Server::with_classes(4, 10));
    import_entries(&server, 0..5);
    server.kill();
    stranger.kill();
    copy(&server.data(), &twin.data());
    for (one, seeds) in [(&mut server, 5..10), (&mut twin, 10..30)] {
        one.run(&[]);
        import_entries(one, seeds);
        one.kill();
    }
    for other in [&twin, &stranger] {
        let journal = fs::read(other.data().join("journal")).unwrap();
        fs::write(server.data().join("journal"), &journal).unwrap();
        assert_says(&server.try_run(&[]).unwrap_err(), "different libraries");
        assert_says(&repair(&server.data()).unwrap_err(), "move the wrong one away");
        assert!(fs::read(server.data().join("journal")).unwrap() == journal);
    }
    fs::remove_file(server.data().join("journal")).unwrap();
    repair(&server.data()).unwrap();
    assert_eq!(images(&mut server), 10);
}

#[test]
fn a_salvaged_library_holds_each_id_once_and_uses_no_number_twice() {
    let mut server = Server::start(&[]);
    server.put("a", &png(1, 1)).ok();
    let deletion = length(&server.data().join("journal"));
    server.call("DELETE", "/images/a?trash=true", &[], &[]).ok();
    server.put("a", &png(1, 2)).ok();
    server.kill();
    fs::remove_dir_all(server.data().join("sled")).unwrap();
    flip(&server.data().join("journal"), deletion + 20);
    assert_says(&repair(&server.data()).unwrap(), "1 images, 0 problems");
    server.run(&[]);
    server.put("b", &png(1, 3)).ok();
    server.post("/trash/a/restore", json!({"as": "c"})).ok();
    for (id, seed) in [("a", 2), ("b", 3), ("c", 1)] {
        assert!(server.get(&format!("/images/{id}/file")).body == png(1, seed));
    }
}

#[test]
fn an_erasure_also_takes_what_a_repair_set_aside() {
    let mut server = Server::start(&[]);
    server.put("patient-4711", &png(1, 1)).ok();
    server.kill();
    flip(&server.data().join("journal"), 5);
    repair(&server.data()).unwrap();
    server.run(&[]);
    server.post("/compact", json!({})).ok();
    assert!(server.data().join("journal.damaged-1").exists());
    server.delete("patient-4711").ok();
    server.post("/compact", json!({})).ok();
    assert!(server.stored_bytes().iter().all(|(_, bytes)| memchr::memmem::find(bytes, b"patient").is_none()));
}

#[test]
fn a_picture_deleted_during_a_backup_is_removed_after_a_restart() {
    let mut server = Server::start(&[]);
    // More than the sockets' buffers hold, so the backup stalls while it is not read.
    for seed in 0..16 {
        server.put(&seed.to_string(), &[png(1, seed), vec![0; 2 << 20]].concat()).ok();
    }
    let mut download = server.client.get(format!("{}/backup", server.url)).send().unwrap();
    download.read_exact(&mut [0; 1000]).unwrap();
    server.delete("0").ok();
    server.put("1", &png(2, 2)).ok();
    let originals = |server: &Server| snapshot(&server.data().join("originals")).values().flatten().count();
    assert_eq!(originals(&server), 17);
    server.run(&[]);
    wait_until("the two are removed", || (originals(&server) == 15).then_some(()));
}
