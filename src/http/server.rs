//! The accept loop, with the limit on connections that `axum::serve` lacks.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::timeout;

use super::connection::converse;

const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(60);
const EVICTION_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub struct Connections {
    pub most: usize,
    /// How long one may stay open between requests.
    pub idle: Duration,
}

/// Serves until `shutdown` completes, and then finishes the requests in flight.
pub async fn serve(listener: TcpListener, router: Router, limits: Connections, shutdown: impl Future<Output = ()>) {
    let slots = Arc::new(Semaphore::new(limits.most));
    let eviction = Arc::new(Notify::new());
    let stop = watch::Sender::new(());
    // Builds every route's service once, rather than at each request.
    let router = router.with_state(());
    let accept = async {
        loop {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "a connection could not be accepted");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                }
            };
            let slot = take_slot(&slots, &eviction).await;
            let router = router.clone();
            let eviction = eviction.clone();
            let mut stop = stop.subscribe();
            tokio::spawn(async move {
                let closing = async {
                    tokio::select! {
                        _ = stop.changed() => {}
                        () = eviction.notified() => {}
                    }
                };
                converse(stream, router, limits.idle, closing).await;
                drop(slot);
            });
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

/// When all are taken, asks the oldest connections to close until one has, so that idle ones keep nobody out.
async fn take_slot(slots: &Arc<Semaphore>, eviction: &Notify) -> OwnedSemaphorePermit {
    loop {
        if slots.available_permits() == 0 {
            eviction.notify_one();
        }
        if let Ok(Ok(slot)) = timeout(EVICTION_PAUSE, slots.clone().acquire_owned()).await {
            return slot;
        }
    }
}
