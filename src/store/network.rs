//! Lets the store's blocking methods use async clients, on a runtime of their own that outlives every caller.

use std::sync::LazyLock;
use std::time::Duration;

use itertools::Itertools;
use tokio::runtime::{Builder, Runtime};

use super::{Result, StoreError};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().thread_name("store").enable_all().build().expect("threads can be started")
});

pub fn wait<T>(work: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| RUNTIME.block_on(work))
}

/// A service that is silent for too long counts as away.
pub async fn within<T>(service: &'static str, limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = |_| StoreError::Unavailable { service, cause: format!("no answer in {} s", limit.as_secs()) };
    tokio::time::timeout(limit, work).await.map_err(silent)?
}

/// An error and its sources, which hold the part that tells an operator what to change.
pub fn causes(error: &dyn std::error::Error) -> String {
    let texts = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    texts.coalesce(|outer, inner| if outer.contains(&inner) { Ok(outer) } else { Err((outer, inner)) }).join(": ")
}
