//! An S3 provider with fewer features and a shorter temper than the one that the other tests use.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{Method, StatusCode};
use parking_lot::Mutex;

use crate::relay::{Mode, Relay};
use crate::support::pictures::png;
use crate::support::server::{Server, wait_until};
use crate::support::services::{Database, variable};
use crate::{MEMORY, POSTGRES, serve};

#[derive(Default)]
struct Provider {
    /// The statuses of its next answers to a PUT.
    refusals: Vec<StatusCode>,
    requests: Vec<String>,
}

impl Provider {
    fn answer(&mut self, request: &Request) -> (StatusCode, &'static str) {
        self.requests.push(format!("{} {}", request.method(), request.uri()));
        match *request.method() {
            Method::PUT => {
                self.refusals.pop().map_or((StatusCode::OK, ""), |status| (status, "<Error>account 4711</Error>"))
            }
            Method::GET => (StatusCode::OK, "<ListBucketResult></ListBucketResult>"),
            Method::DELETE => (StatusCode::NO_CONTENT, ""),
            _ => (StatusCode::NOT_IMPLEMENTED, ""),
        }
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn slowing_down_is_waited_out_a_refusal_is_named_and_deletes_are_plain() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let provider = Arc::new(Mutex::new(Provider::default()));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let mut server = Server::at(database.options());
    server.variables.push(("AWS_ENDPOINT_URL", format!("http://{}", listener.local_addr().unwrap())));
    let shared = provider.clone();
    let routes = axum::Router::new()
        .fallback(async move |request: Request| ([("etag", "\"1\"")], shared.lock().answer(&request)));
    runtime.spawn(axum::serve(listener, routes).into_future());
    server.run(MEMORY);

    provider.lock().refusals = vec![StatusCode::SERVICE_UNAVAILABLE; 4];
    server.put("a", &png(1, 1)).ok();
    provider.lock().refusals = vec![StatusCode::FORBIDDEN];
    let refused = server.put("b", &png(1, 2));
    refused.refused(500, "credentials or rights");
    assert!(!refused.text().contains("4711") && server.log().contains("4711"));
    server.delete("a").ok();
    let name = blake3::hash(&png(1, 1)).to_hex();
    assert!(
        provider
            .lock()
            .requests
            .iter()
            .any(|request| request.starts_with("DELETE") && request.ends_with(name.as_str()))
    );
}

#[test]
#[ignore = "needs .ci/services"]
fn a_transfer_to_the_bucket_holds_up_no_other_write_and_a_refused_upload_leaves_no_file() {
    let _running = POSTGRES.read();
    let database = Database::create();
    let other = serve(&database, MEMORY);
    let relay = Relay::to(&variable("AWS_ENDPOINT_URL"));
    let mut server = Server::at(database.options());
    server.variables.push(("AWS_ENDPOINT_URL", relay.url.clone()));
    server.run(MEMORY);
    let picture = png(1, 1);

    relay.set(Mode::Holding);
    std::thread::scope(|scope| {
        let upload = scope.spawn(|| server.multipart("/upload", &[("id", b"a"), ("image", &picture)]));
        wait_until("the transfer has begun", || relay.is_holding().then_some(()));
        other.put("a", &png(1, 2)).ok();
        relay.set(Mode::Open);
        upload.join().unwrap().refused(409, "different picture");
    });
    wait_until("the file is gone", || {
        (!database.bucket().has_original(&blake3::hash(&picture)).unwrap()).then_some(())
    });
}
