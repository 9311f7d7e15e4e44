//! Starting, being watched, and stopping.

use std::io::Read;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::pictures::png;
use crate::support::server::{Server, lookalike, wait_until};
use crate::tools::{Wire, assert_says, outcome, pid, repair, signal};

#[test]
fn a_second_server_on_the_folder_is_refused_by_name() {
    let (first, mut second) = (Server::start(&[]), Server::stopped());
    second.storage = first.storage.clone();
    for refusal in [second.try_run(&[]).unwrap_err(), repair(&first.data()).unwrap_err()] {
        assert_says(&refusal, &format!("{} is in use", first.data().display()));
        assert_says(&refusal, &format!("process {}", pid(&first).as_raw_nonzero()));
    }
    first.put("a", &png(0, 0)).ok();
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let mut server = Server::start(&[]);
    server.kill();
    std::fs::write(server.data().join("lookalike-format"), "999\n").unwrap();
    assert_says(&repair(&server.data()).unwrap_err(), "newer lookalike");
    assert_says(&server.try_run(&[]).unwrap_err(), "newer lookalike");
}

#[test]
fn sigterm_finishes_the_requests_in_flight() {
    let (mut server, picture) = (Server::start(&[]), png(0, 0));
    let _idle = Wire::open(&server, "");
    let head = "PUT /images/late HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length";
    let mut upload = Wire::open(&server, &format!("{head}: {}\r\n\r\n", picture.len()));
    upload.0.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    signal(&server, Signal::TERM);
    wait_until("new requests are refused", || server.try_call("GET", "/readyz", &[], &[]).err());
    upload.send(&picture);
    assert_says(&upload.rest(), "201 Created");
    assert!(server.child.as_mut().unwrap().wait().unwrap().success());
    assert!(!server.log().contains("still in flight"));
    server.run(&[]);
    assert_eq!(server.get("/images/late/file").body, picture);
}

#[test]
fn metrics_logs_and_the_health_check_tell_what_happened() {
    let mut server = Server::start(&["--log-format", "json"]);
    server.put("a", &png(0, 0)).ok();
    let answer = server.get("/images/absent");
    let lines: Vec<Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = lines.iter().find(|line| line["request_id"] == answer.header("x-request-id")).unwrap();
    assert!(line["status"] == 404 && line["path"] == "/images/absent", "{line}");
    assert_eq!(server.call("GET", "/stats", &[("x-request-id", "mine-1")], &[]).header("x-request-id"), "mine-1");

    let metrics = server.get("/metrics").text();
    assert_says(&metrics, "lookalike_images 1\n");
    assert_says(&metrics, "lookalike_requests_total{route=\"/images/{id}\",method=\"GET\",status=\"404\"} 1\n");

    let mut health = lookalike();
    outcome(health.args(["health", "--url", &server.url])).unwrap();
    server.kill();
    outcome(&mut health).unwrap_err();
}
