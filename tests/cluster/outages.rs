//! The database or the bucket goes away, and comes back.

use serde_json::json;

use crate::relay::{Mode, Relay};
use crate::support::pictures::png;
use crate::support::server::{Server, hit_ids, wait_until};
use crate::support::services::{Database, sql, variable};
use crate::{MEMORY, POSTGRES, agree, annotate, fill, serve};

fn behind_relay(database: &Database) -> (Relay, Server) {
    let (relay, mut options) = (Relay::to(&database.url), database.options());
    // In the clear, so that the relay can tell a commit.
    options[1] = format!("{}?sslmode=disable", relay.url);
    let mut server = Server::at(options);
    server.run(MEMORY);
    (relay, server)
}

fn wait_for_readiness(server: &Server, status: u16) {
    wait_until("readiness changes", || (server.get("/readyz").status == status).then_some(()));
}

#[test]
#[ignore = "needs .ci/services"]
fn without_the_database_searches_go_on_and_writes_are_refused_and_no_change_is_missed() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let ((relay, server), other) = (behind_relay(&database), serve(&database, MEMORY));
    fill(&server, 3, 10);
    for (mode, seed) in [(Mode::Cut, 1), (Mode::Silent, 2)] {
        relay.set(mode);
        server.put("refused", &png(9, 9)).refused(503, "the database");
        wait_for_readiness(&server, 503);
        let page = server.query(json!({"id": "c0/0.png", "limit": 5}));
        assert_eq!(hit_ids(&server.get(page["next"].as_str().unwrap()).ok()).len(), 5);

        other.put(&format!("new-{seed}"), &png(7, seed)).ok();
        other.delete(&format!("c1/{seed}.png")).ok();
        annotate(&other, &format!("c2/{seed}.png"), "seen");
        relay.set(Mode::Open);
        wait_for_readiness(&server, 200);
        server.put(&format!("accepted-{seed}"), &png(8, seed)).ok();
        agree(&server, &other);
        assert_eq!(other.get("/images/refused").status, 404);
    }
    assert!(!server.log().contains("test-password"));
}

#[test]
#[ignore = "needs .ci/services"]
fn a_commit_whose_answer_was_lost_shows_up_with_its_picture() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let (relay, server) = behind_relay(&database);
    relay.set(Mode::LoseCommit);
    server.put("unsure", &png(1, 1)).refused(503, "the database");
    wait_until("the image shows", || (server.get("/images/unsure").status == 200).then_some(()));
    assert!(server.get("/images/unsure/file").body == png(1, 1));
}

#[test]
#[ignore = "needs .ci/services"]
fn without_the_bucket_uploads_are_refused_and_leave_no_record() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let (relay, mut server) = (Relay::to(&variable("AWS_ENDPOINT_URL")), Server::at(database.options()));
    server.variables.push(("AWS_ENDPOINT_URL", relay.url.clone()));
    server.run(MEMORY);
    server.put("kept", &png(1, 1)).ok();
    relay.set(Mode::Cut);
    server.put("refused", &png(1, 2)).refused(503, "the bucket");
    server.get("/images/kept/file").refused(503, "the bucket");
    assert_eq!(hit_ids(&server.call("POST", "/query", &[], &png(1, 3)).ok()), ["kept"]);
    relay.set(Mode::Open);
    assert_eq!(server.put("refused", &png(1, 2)).status, 201);
    assert!(server.get("/images/kept/file").body == png(1, 1));
}

#[test]
#[ignore = "needs .ci/services"]
fn a_picture_deleted_while_the_bucket_is_away_is_removed_after_a_restart() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let (relay, mut server) = (Relay::to(&variable("AWS_ENDPOINT_URL")), Server::at(database.options()));
    server.variables.push(("AWS_ENDPOINT_URL", relay.url.clone()));
    server.run(MEMORY);
    let has = |seed| database.bucket().has_original(&blake3::hash(&png(1, seed))).unwrap();
    for seed in [1, 2] {
        server.put(&seed.to_string(), &png(1, seed)).ok();
    }
    relay.set(Mode::Cut);
    server.delete("1").ok();
    server.delete("2").ok();
    server.post("/compact", json!({})).refused(503, "the bucket");
    server.kill();
    assert!(has(1) && has(2));
    relay.set(Mode::Open);
    server.run(MEMORY);
    server.put("again", &png(1, 2)).ok();
    wait_until("the picture is removed", || (!has(1)).then_some(()));
    server.post("/compact", json!({})).ok();
    assert!(has(2));
}

#[test]
#[ignore = "needs .ci/services"]
fn a_wrong_password_or_bucket_stops_the_start_and_is_named() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let refusal = |from: &str, to: &str| {
        let options = database.options().iter().map(|option| option.replace(from, to)).collect();
        Server::at(options).try_run(&[]).unwrap_err()
    };
    let log = refusal("test-password", "mistyped");
    assert!(log.contains("password authentication failed") && !log.contains("mistyped"), "{log}");
    assert!(refusal("s3://", "s3://no-").contains("--blobs"));
}

#[test]
#[ignore = "needs .ci/services"]
fn connections_are_encrypted_and_verify_full_needs_a_trusted_certificate() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let start = |query: &str| {
        let mut server = Server::at(database.options());
        server.storage[1] += query;
        server.try_run(&[]).map(|()| server)
    };
    let trusted = format!("?sslmode=verify-full&sslrootcert={}", variable("LOOKALIKE_TEST_CERTIFICATE"));
    let _servers = ["", "?sslmode=require", &trusted].map(|query| start(query).unwrap());
    let encrypted = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE datname = current_database() AND application_name = 'lookalike'";
    assert_eq!(sql(&database.url, encrypted).unwrap(), ["t"]);
    assert!(start("?sslmode=verify-full").err().unwrap().contains("certificate"));
}
