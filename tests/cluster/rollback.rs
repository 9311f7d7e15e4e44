//! The database goes back to an earlier state, as in a restore or a failover, and nobody tells the servers.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::pictures::png;
use crate::support::server::{Server, ids, wait_until};
use crate::support::services::{Database, sql};
use crate::{MEMORY, PGVECTOR, POSTGRES, agree, fill, listing, serve};

fn tables(database: &Database) -> Vec<String> {
    sql(&database.url, "SELECT tablename FROM pg_tables WHERE schemaname = 'lookalike' AND tablename <> 'vectors'")
        .unwrap()
}

fn save(database: &Database) {
    let copies = tables(database)
        .into_iter()
        .map(|table| format!("CREATE TABLE public.saved_{table} AS TABLE lookalike.{table};"));
    sql(&database.url, &copies.collect::<String>()).unwrap();
}

fn roll_back(database: &Database) {
    let refills = tables(database).into_iter().map(|table| {
        format!("DELETE FROM lookalike.{table}; INSERT INTO lookalike.{table} TABLE public.saved_{table};")
    });
    sql(&database.url, &refills.collect::<String>()).unwrap();
}

fn signal(server: &Server, signal: Signal) {
    kill_process(Pid::from_child(server.child.as_ref().unwrap()), signal).unwrap();
}

#[test]
#[ignore = "needs .ci/services"]
fn a_paused_server_notices_however_far_the_database_has_come_since() {
    let _running = POSTGRES.read();
    for (later_writes, options) in [(0, MEMORY), (2, MEMORY), (6, MEMORY), (6, PGVECTOR)] {
        let database = Database::create();
        let [writer, paused] = [MEMORY, options].map(|options| serve(&database, options));
        fill(&writer, 2, 5);
        agree(&writer, &paused);
        save(&database);
        writer.put("lost", &png(5, 0)).ok();
        writer.put("lost too", &png(5, 1)).ok();
        agree(&writer, &paused);
        assert_eq!(paused.get("/duplicates").ok()["groups"], json!([]));

        signal(&paused, Signal::STOP);
        roll_back(&database);
        for number in 0..later_writes {
            writer.put(&format!("new {number}"), &png(5, 0)).ok();
        }
        signal(&paused, Signal::CONT);
        paused.delete("lost").refused(404, "no image");
        assert_eq!(paused.get("/readyz").status, 200);
        assert!(!ids(&listing(&paused)).iter().any(|id| id.starts_with("lost")));
        assert_eq!(listing(&paused).len(), 10 + later_writes);
        if later_writes > 0 {
            assert_eq!(paused.get("/duplicates").ok()["groups"][0].as_array().unwrap().len(), later_writes);
            paused.delete("new 0").ok();
            assert!(writer.get("/images/new%201/file").body == png(5, 0));
        }
        agree(&writer, &paused);
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn a_server_that_only_reads_notices_too() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let server = serve(&database, MEMORY);
    fill(&server, 3, 30);
    save(&database);
    let ranking = server.ranking("c0/0.png", "combined");
    fill(&server, 6, 30);
    roll_back(&database);
    wait_until("it has reloaded", || (server.get("/stats").ok()["images"] == 90).then_some(()));
    assert_eq!(server.ranking("c0/0.png", "combined"), ranking);
    assert!(server.log().contains("loading the library again"));
}

#[test]
#[ignore = "needs .ci/services"]
fn the_database_is_asked_before_a_file_is_removed() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let server = serve(&database, MEMORY);
    server.put("a", &png(1, 1)).ok();
    assert_eq!(server.get("/images/a/file").status, 200);
    // A holder that no server's table knows of.
    let hash = blake3::hash(&png(1, 1));
    let unseen = format!("INSERT INTO lookalike.images VALUES (99, 0, 0, 'unseen', decode('{hash}', 'hex'))");
    sql(&database.url, &unseen).unwrap();
    server.delete("a").ok();
    assert!(database.bucket().has_original(&hash).unwrap());
}
