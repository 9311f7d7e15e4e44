//! A library moves between the back ends.

use std::io::Read;
use std::path::Path;
use std::process::Output;

use serde_json::json;

use crate::support::pictures::png;
use crate::support::server::{Server, lookalike, path_of};
use crate::support::services::Database;
use crate::{MEMORY, PGVECTOR, POSTGRES, agree, annotate, fill, listing, serve};

fn restore(archive: &Path, place: &[String]) -> Output {
    lookalike().arg("restore").arg(archive).args(place).output().unwrap()
}

fn copy(from: &Server, place: &[String]) -> Output {
    let archive = from.scratch.path().join("backup.tar");
    assert!(lookalike().arg("backup").arg(&archive).args(["--url", &from.url]).status().unwrap().success());
    restore(&archive, place)
}

#[test]
#[ignore = "needs .ci/services"]
fn a_library_moves_from_sled_to_postgres_and_back() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let (mut first, mut last) = (Server::on_sled(), Server::on_sled());
    first.run(&[]);
    fill(&first, 4, 20);
    annotate(&first, "c0/1.png", "Größe");
    first.patch("c0/2.png", json!({"metadata": {"note": "a\0b", "price": 5}})).ok();
    first.delete("c0/3.png").ok();

    assert!(copy(&first, &database.options()).status.success());
    let shared = serve(&database, PGVECTOR);
    agree(&first, &shared);
    assert!(String::from_utf8_lossy(&copy(&first, &database.options()).stderr).contains("not empty"));

    assert!(copy(&shared, &last.storage).status.success());
    last.run(&[]);
    agree(&first, &last);
    assert!(last.get(&format!("{}/file", path_of("c1/1.png"))).body == png(1, 1));
    assert!(last.import(&first.pictures(), &[]).status.success());
    assert_eq!(last.get(&path_of("c0/3.png")).status, 404, "the deletion was forgotten");
}

#[test]
#[ignore = "needs .ci/services"]
fn a_backup_survives_deletions_on_another_server_and_a_cut_one_restores_nothing() {
    let (_running, database, target) = (POSTGRES.read(), Database::create(), Database::create());
    let [one, other] = [MEMORY; 2].map(|options| serve(&database, options));
    // More than the sockets' buffers hold, so the backup stalls while it is not read.
    for seed in 0..16 {
        one.put(&format!("{seed}"), &[png(1, seed), vec![0; 2 << 20]].concat()).ok();
    }
    let mut download = one.client.get(format!("{}/backup", one.url)).send().unwrap();
    let mut bytes = vec![0; 1 << 20];
    download.read_exact(&mut bytes).unwrap();
    (0..16).for_each(|seed| drop(other.delete(&format!("{seed}")).ok()));
    download.read_to_end(&mut bytes).unwrap();

    let archive = one.scratch.path().join("backup.tar");
    std::fs::write(&archive, &bytes[..bytes.len() / 2]).unwrap();
    assert!(!restore(&archive, &target.options()).status.success());
    std::fs::write(&archive, &bytes).unwrap();
    assert!(restore(&archive, &target.options()).status.success());
    assert_eq!(listing(&serve(&target, MEMORY)).len(), 16);
}
