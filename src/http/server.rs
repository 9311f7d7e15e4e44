//! The accept loop, with the limits and timeouts that `axum::serve` lacks.

use std::io::ErrorKind;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;

const MAX_CONNECTIONS: usize = 4096;
const BUFFER_BYTES: usize = 128 << 10;
/// For a request's headers, which also ends idle connections, and for a client that stops reading.
const PATIENCE: Duration = Duration::from_secs(30);
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(60);
const DRAIN_SILENCE: Duration = Duration::from_secs(2);

/// Serves until `shutdown` completes, and then finishes the requests in flight.
pub async fn serve(listener: TcpListener, router: Router, shutdown: impl Future<Output = ()>) {
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let stop = watch::Sender::new(());
    // Builds every route's service once, rather than at each request.
    let router = router.with_state(());
    let accept = async {
        while let Ok(slot) = connections.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let conversation = converse(stream, router.clone(), stop.subscribe());
                    tokio::spawn(async move {
                        conversation.await;
                        drop(slot);
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "a connection could not be accepted");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
    };
    tokio::select! {
        () = accept => {}
        () = shutdown => {}
    }
    drop(listener);
    stop.send_replace(());
    if timeout(SHUTDOWN_PATIENCE, stop.closed()).await.is_err() {
        tracing::warn!("stopping with requests still in flight");
    }
}

async fn converse(mut stream: TcpStream, router: Router, mut stop: watch::Receiver<()>) {
    // This fails only for a client that has gone already.
    let _ = stream.set_nodelay(true);
    let mut patient = TimeoutWriter::new(&mut stream);
    patient.set_timeout(Some(PATIENCE));
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(TokioIo::new(Box::pin(patient)), TowerToHyperService::new(router));
    let ended = tokio::select! {
        ended = &mut connection => Some(ended),
        _ = stop.changed() => None,
    };
    let Some(ended) = ended else {
        Pin::new(&mut connection).graceful_shutdown();
        return drop(connection.await);
    };
    drop((connection, stop));
    if ended.is_ok() {
        let _ = timeout(PATIENCE, drain(&stream)).await;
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
