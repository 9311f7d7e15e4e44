//! Too much, too large and too slow.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use serde_json::json;

use crate::support::pictures::{flat, png, write_classes};
use crate::support::server::{Server, lookalike, wait_until};
use crate::tools::{Wire, assert_says, outcome};

#[test]
fn slow_and_half_sent_requests_time_out_and_hold_nobody_up() {
    let (server, picture) = (Server::start(&[]), png(0, 0));
    let stalled = |length| {
        let mut wire = Wire::request(&server, "PUT /images/half", length);
        wire.send(&picture[..100]);
        wire
    };
    let bodies: Vec<Wire> = (0..50).map(|_| stalled(90 << 20)).collect();
    let heads = ["", "GET /stats HTTP/1.1\r\nHost: loc"].map(|start| Wire::open(&server, start));
    drop(stalled(picture.len()));
    server.put("whole", &[&picture[..], &[0; 1 << 20]].concat()).ok();

    let mut dripping = stalled(picture.len());
    dripping.0.set_read_timeout(Some(std::time::Duration::from_secs(1))).unwrap();
    wait_until("a byte a second is too slow", || dripping.0.write(&[0]).and_then(|_| dripping.0.peek(&mut [0])).ok());
    for wire in bodies.into_iter().chain([dripping]) {
        assert_says(&wire.rest(), "HTTP/1.1 408");
    }
    assert!(heads.map(Wire::rest).iter().all(|answer| !answer.contains("200")));
    assert_eq!(server.get("/stats").ok()["images"], 1);
}

#[test]
fn overload_is_refused_with_a_time_to_retry_while_searches_go_on() {
    let server = Server::with_classes(2, 5);
    // Small to send and slow to decode.
    server.put("large", &flat(5000, 5000, [9, 99, 199])).ok();
    let query = br#"{"id": "large", "crop": [0, 0, 1, 0.9]}"#;
    let (mut wires, mut refusal) = (Vec::<Wire>::new(), String::new());
    let is_refused = |wire: &Wire| {
        let mut start = [0; 12];
        wire.0.peek(&mut start).is_ok() && start.ends_with(b"503")
    };
    while refusal.is_empty() {
        assert!(wires.len() < 900, "the queue has no end");
        let mut wire = Wire::request(&server, "POST /query", query.len());
        wire.send(query);
        wire.0.set_nonblocking(true).unwrap();
        wires.push(wire);
        if let Some(index) = wires.iter().position(is_refused) {
            wires[index].0.set_nonblocking(false).unwrap();
            refusal = wires.swap_remove(index).rest();
        }
    }
    assert_says(&refusal, "retry-after: 1");
    assert_eq!(server.ranking("c0/0.png", "classic").len(), 10);
    drop(wires);
    wait_until("there is room again", || (server.call("POST", "/query", &[], query).status == 200).then_some(()));
}

#[test]
fn an_import_waits_out_a_busy_server() {
    const BUSY: &[u8] = b"HTTP/1.1 503 Busy\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
    let (server, front) = (Server::start(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let (url, back) = (format!("http://{}", front.local_addr().unwrap()), server.url.replace("http://", ""));
    // Passes on one request for each connection, but refuses the first two that carry pictures.
    let (refuse, refused) = std::sync::mpsc::sync_channel(2);
    let relay = move |mut client: TcpStream| -> io::Result<()> {
        let (mut reader, mut head) = (BufReader::new(&client), String::new());
        while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head)? > 0 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        if head.contains("multipart") && refuse.try_send(()).is_ok() {
            return client.write_all(BUSY);
        }
        let mut server = TcpStream::connect(&back)?;
        server.write_all(&[head.replacen("\r\n", "\r\nconnection: close\r\n", 1).into_bytes(), body].concat())?;
        io::copy(&mut server, &mut client)?;
        client.shutdown(Shutdown::Both)
    };
    std::thread::spawn(move || front.incoming().flatten().for_each(|client| drop(relay(client))));
    write_classes(&server.pictures(), 2, 10);
    assert_says(&outcome(lookalike().args(["import", "--url", &url]).arg(server.pictures())).unwrap(), "20 added");
    assert_eq!(refused.try_iter().count(), 2);
}

#[test]
fn what_is_past_a_limit_is_refused_with_the_limit() {
    let (server, picture) = (Server::start(&[]), png(0, 0));
    server.put(&"i".repeat(1024), &picture).ok();
    server.put(&"i".repeat(1025), &picture).refused(422, "1024");
    server.put("a", &picture).ok();
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!({"in": inner}));
    server.patch("a", json!({"metadata": nested(32), "labels": ["l".repeat(200)]})).ok();
    server.patch("a", json!({"metadata": nested(34)})).refused(422, "32");
    server.patch("a", json!({"metadata": {"long": "m".repeat(65_536)}})).refused(413, "65536");
    server.patch("a", json!({"labels": ["l".repeat(201)]})).refused(422, "200");
    server.patch("a", json!({"labels": Vec::from_iter((0..1001).map(|label| label.to_string()))})).refused(422, "1000");
    let deep = format!("{{\"filter\":{}{{}}{}", "{\"not\":".repeat(100_000), "}".repeat(100_001));
    server.call("POST", "/query", &[], deep.as_bytes()).refused(400, "recursion");
    let text = vec![b'x'; 9 << 20];
    server.multipart("/upload", &[("labels", &text), ("labels", &text)]).refused(413, "for text");
}

#[test]
fn an_idle_connection_outlasts_the_time_for_a_head_but_not_its_own() {
    let ask = |wire: &mut Wire| {
        wire.send(b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
        assert!(wire.0.read(&mut [0; 1024]).unwrap() > 0);
    };
    let patient = Server::start(&[]);
    let mut idle = Wire::open(&patient, "");
    ask(&mut idle);
    let mut half_sent = Wire::open(&patient, "");
    ask(&mut half_sent);
    half_sent.send(b"GET /sta");
    assert_eq!(half_sent.rest(), "");
    ask(&mut idle);

    let impatient = Server::start(&["--idle-seconds", "1"]);
    let mut idle = Wire::open(&impatient, "");
    ask(&mut idle);
    assert_eq!(idle.rest(), "");
}

#[test]
fn idle_connections_make_way_when_all_are_taken() {
    let server = Server::start(&["--memory", "256MB"]);
    let idle = Vec::from_iter((0..300).map(|_| {
        let mut wire = Wire::open(&server, "HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
        assert!(wire.0.read(&mut [0; 1024]).unwrap() > 0);
        wire
    }));
    server.get("/healthz").ok();
    assert_eq!(idle.into_iter().next().unwrap().rest(), "");
}
