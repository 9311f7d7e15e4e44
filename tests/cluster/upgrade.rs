//! A database of format 1.

use std::process::Stdio;
use std::time::Instant;

use crate::support::frozen::{assert_answers_as_released, fixture, unpack_folder};
use crate::support::server::{Server, lookalike};
use crate::support::services::{Database, sql};
use crate::{MEMORY, PGVECTOR, POSTGRES};

fn frozen() -> Server {
    let database = Database::create();
    sql(&database.url, &std::fs::read_to_string(fixture("database.sql")).unwrap()).unwrap();
    let mut server = Server::at(Vec::new());
    unpack_folder(server.scratch.path());
    let blobs = format!("file://{}", server.data().display());
    server.storage = vec!["--database-url".into(), database.url.clone(), "--blobs".into(), blobs];
    server.database = Some(database);
    server
}

#[test]
#[ignore = "needs .ci/services"]
fn a_frozen_database_opens_whole_in_either_mode() {
    let _running = POSTGRES.read();
    for order in [[MEMORY, PGVECTOR], [PGVECTOR, MEMORY]] {
        let mut server = frozen();
        for options in order {
            server.run(options);
            assert_answers_as_released(&server);
        }
        server.post("/compact", serde_json::json!({})).ok();
        let deleted =
            server.stored_bytes().into_iter().find(|(_, row)| memchr::memmem::find(row, b"clogs/2.").is_some());
        assert_eq!(deleted.map(|(table, _)| table), None);
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn its_migration_can_be_killed_at_any_moment() {
    let _running = POSTGRES.read();
    let mut server = frozen();
    let started = Instant::now();
    server.run(MEMORY);
    let whole = started.elapsed();
    for step in 0..10 {
        let mut server = frozen();
        let mut command = lookalike();
        let mut child =
            command.args(["--listen", "127.0.0.1:0"]).args(&server.storage).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole.mul_f32(step as f32 / 10.0));
        child.kill().unwrap();
        child.wait().unwrap();
        server.run(MEMORY);
        assert_answers_as_released(&server);
    }
}
