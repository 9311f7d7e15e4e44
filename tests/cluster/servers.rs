//! Servers are interchangeable.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use parking_lot::RwLock;
use serde_json::json;

use crate::support::pictures::png;
use crate::support::server::{Server, hit_ids, path_of, wait_until};
use crate::support::services::{Database, variable};
use crate::{MEMORY, PGVECTOR, POSTGRES, agree, annotate, fill, listing, serve};

#[test]
#[ignore = "needs .ci/services"]
fn servers_that_start_at_once_share_one_library() {
    let (_running, database) = (POSTGRES.read(), &Database::create());
    let servers = std::thread::scope(|scope| {
        let starting =
            [MEMORY, PGVECTOR, MEMORY, PGVECTOR].map(|options| scope.spawn(move || serve(database, options)));
        starting.map(|thread| thread.join().unwrap())
    });
    for (server, seed) in servers.iter().cycle().zip(0..80) {
        server.put(&format!("{seed}"), &png(seed % 5, seed)).ok();
    }
    annotate(&servers[0], "1", "Cat");
    annotate(&servers[2], "2", "cat");
    for server in &servers {
        agree(&servers[2], server);
        assert_eq!(server.get("/labels").ok(), servers[2].get("/labels").ok());
        assert_eq!(server.get("/images/2").ok()["labels"], json!(["Cat"]));
        assert!(!server.log().contains("test-password"));
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn a_search_begun_on_one_server_is_paged_and_refined_on_another() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let [one, other] = [MEMORY; 2].map(|options| serve(&database, options));
    fill(&one, 4, 20);
    agree(&one, &other);
    let whole = hit_ids(&one.query(json!({"id": "c0/0.png", "limit": 30})));
    let first = one.query(json!({"id": "c0/0.png", "limit": 10}));
    let second = other.get(first["next"].as_str().unwrap()).ok();
    let third = one.get(second["next"].as_str().unwrap()).ok();
    assert_eq!([&first, &second, &third].map(hit_ids).concat(), whole);

    let uploaded = one.call("POST", "/query", &[], &png(1, 99)).ok();
    let feedback = json!({"search_id": uploaded["search_id"], "relevant": ["c1/1.png"], "irrelevant": ["c2/1.png"]});
    let refined = other.post("/feedback", feedback.clone()).ok();
    assert_eq!(refined["hits"], one.post("/feedback", feedback).ok()["hits"]);
    one.post("/annotate", json!({"search_id": refined["search_id"], "add": ["found"]})).ok();
    assert_eq!(one.get(&path_of("c1/1.png")).ok()["labels"], json!(["found"]));
}

/// An image's picture and its metadata `step`; `None` if it is absent.
type State = Option<(u64, Option<u64>)>;

/// Puts, patches and deletes its own ids through both servers, repeating each write until one acknowledges it.
fn write_at_random(
    writer: u64,
    servers: &[RwLock<Server>],
    done: &AtomicUsize,
    stop: &AtomicBool,
) -> Vec<(String, State)> {
    let (mut random, mut states) = (fastrand::Rng::with_seed(writer), BTreeMap::<String, State>::new());
    for step in (writer << 16..).take_while(|_| !stop.load(SeqCst)) {
        let id = format!("{writer}-{}", random.u8(..40));
        let state = states.entry(id.clone()).or_default();
        // Few pictures, so that one id's deletion often meets another's upload of the same bytes.
        let picture = random.u64(..60);
        let (method, body, next) = match (*state, random.u8(..4)) {
            (Some(_), 0) => ("DELETE", Vec::new(), None),
            (Some((held, _)), 1) => {
                ("PATCH", json!({"metadata": {"step": step}}).to_string().into_bytes(), Some((held, Some(step))))
            }
            (held, _) => ("PUT", png(picture % 6, picture), Some((picture, held.and_then(|(_, step)| step)))),
        };
        wait_until("a write is acknowledged", || {
            let status =
                servers[random.usize(..2)].try_read()?.try_call(method, &path_of(&id), &[], &body).ok()?.status;
            // An earlier try may have deleted it without saying so.
            let is_done = status < 300 || (status == 404 && method == "DELETE");
            assert!(is_done || status == 503, "{method} {id} gave {status}");
            is_done.then_some(())
        });
        *state = next;
        done.fetch_add(1, SeqCst);
    }
    states.into_iter().collect()
}

#[test]
#[ignore = "needs .ci/services"]
fn nothing_acknowledged_is_lost_when_a_server_is_killed_and_the_database_crashes() {
    let (_alone, database) = (POSTGRES.write(), Database::create());
    let servers = &[MEMORY; 2].map(|options| RwLock::new(serve(&database, options)));
    let (done, stop) = (&AtomicUsize::new(0), &AtomicBool::new(false));
    let go_on = || {
        let goal = done.load(SeqCst) + 120;
        wait_until("writes go on", || (done.load(SeqCst) >= goal).then_some(()));
    };
    let expected = std::thread::scope(|scope| {
        let writers = [0, 1, 2, 3].map(|writer| scope.spawn(move || write_at_random(writer, servers, done, stop)));
        go_on();
        // By its id and not through the lock, so that requests are in flight.
        let process = rustix::process::Pid::from_child(servers[0].read().child.as_ref().unwrap());
        rustix::process::kill_process(process, rustix::process::Signal::KILL).unwrap();
        go_on();
        servers[0].write().run(MEMORY);
        go_on();
        let restart = Command::new(variable("LOOKALIKE_TEST_PG_CTL")).args(["restart", "--mode", "immediate"]).status();
        assert!(restart.unwrap().success());
        go_on();
        stop.store(true, SeqCst);
        writers.map(|writer| writer.join().unwrap()).concat()
    });

    let (one, other) = (servers[0].read(), servers[1].read());
    agree(&one, &other);
    agree(&one, &serve(&database, MEMORY));
    assert_eq!(listing(&one).len(), expected.iter().filter(|(_, state)| state.is_some()).count());
    for (id, state) in expected {
        let Some((picture, step)) = state else { continue };
        assert_eq!(one.get(&path_of(&id)).ok()["metadata"]["step"], json!(step), "{id}");
        assert!(other.get(&format!("{}/file", path_of(&id))).body == png(picture % 6, picture), "{id}");
    }
}
