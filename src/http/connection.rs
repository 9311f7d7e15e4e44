//! One connection, with the timeouts that hyper lacks: it has a single one for an idle connection and a half-sent head.

use std::io::ErrorKind;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::io::{InspectReader, InspectWriter};

const BUFFER_BYTES: usize = 128 << 10;
/// For a request's head, and for a client that stops reading.
const PATIENCE: Duration = Duration::from_secs(30);
const DRAIN_SILENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
enum Phase {
    /// Since its first byte, or since the connection opened.
    Head(Instant),
    Handling,
    /// Since the last byte of an answer.
    Idle(Instant),
}

#[derive(Clone)]
struct Clock(Arc<Mutex<Phase>>);

impl Clock {
    fn set(&self, phase: Phase) {
        *self.0.lock() = phase;
    }

    fn note_read(&self, bytes: &[u8]) {
        let mut phase = self.0.lock();
        if matches!(*phase, Phase::Idle(_)) && !bytes.is_empty() {
            *phase = Phase::Head(Instant::now());
        }
    }

    fn note_write(&self) {
        let mut phase = self.0.lock();
        if !matches!(*phase, Phase::Handling) {
            *phase = Phase::Idle(Instant::now());
        }
    }

    async fn runs_out(&self, idle: Duration) {
        loop {
            let now = Instant::now();
            let next_look = now + PATIENCE.min(idle);
            let due = match *self.0.lock() {
                Phase::Head(since) => since + PATIENCE,
                Phase::Handling => next_look,
                Phase::Idle(since) => since + idle,
            };
            if due <= now {
                return;
            }
            sleep_until(due.min(next_look)).await;
        }
    }
}

/// Once `closing` completes, it finishes the request in flight and takes no other.
pub async fn converse(mut stream: TcpStream, router: Router, idle: Duration, closing: impl Future<Output = ()>) {
    // This fails only for a client that has gone already.
    let _ = stream.set_nodelay(true);
    if answer_requests(&mut stream, router, idle, closing).await {
        let _ = timeout(PATIENCE, drain(&stream)).await;
    }
}

/// Returns whether the client may still be sending.
async fn answer_requests(
    stream: &mut TcpStream,
    router: Router,
    idle: Duration,
    closing: impl Future<Output = ()>,
) -> bool {
    let clock = Clock(Arc::new(Mutex::new(Phase::Head(Instant::now()))));
    let mut patient = TimeoutWriter::new(stream);
    patient.set_timeout(Some(PATIENCE));
    let watched =
        InspectReader::new(InspectWriter::new(patient, |_| clock.note_write()), |bytes| clock.note_read(bytes));
    let watched = Box::pin(watched);
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        let clock = clock.clone();
        clock.set(Phase::Handling);
        let response = router.call(request);
        async move {
            let response = response.await;
            clock.set(Phase::Idle(Instant::now()));
            response
        }
    });
    let mut connection = http1::Builder::new()
        .header_read_timeout(None)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(TokioIo::new(watched), service);
    let mut runs_out = pin!(clock.runs_out(idle));
    tokio::select! {
        biased;
        ended = &mut connection => return ended.is_ok(),
        () = &mut runs_out => return false,
        () = closing => std::pin::Pin::new(&mut connection).graceful_shutdown(),
    }
    tokio::select! {
        _ = connection => false,
        () = runs_out => false,
    }
}

/// Closing with a refused body unread would reset the connection, and the client would never see the refusal.
async fn drain(stream: &TcpStream) {
    while let Ok(Ok(())) = timeout(DRAIN_SILENCE, stream.readable()).await {
        match stream.try_read(&mut [0; 1 << 16]).map_err(|error| error.kind()) {
            Ok(1..) | Err(ErrorKind::WouldBlock) => tokio::task::yield_now().await,
            _ => return,
        }
    }
}
