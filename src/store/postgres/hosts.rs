//! Connects to the first of several hosts that answers. tokio-postgres would wait for ever on one that is silent.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use deadpool_postgres::{ConfigConnectImpl, Connect};
use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio_postgres::{Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{self, Address};
use crate::store::Result;

/// For each host, unless `connect_timeout` says otherwise.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Hosts {
    all: Arc<[Config]>,
    connector: Arc<ConfigConnectImpl<MakeRustlsConnect>>,
    /// The one that last answered is tried first.
    first: Arc<AtomicUsize>,
}

impl Hosts {
    pub fn new(url: &str) -> Result<Self> {
        let Address { hosts, tls } = address::parse(url, |name| std::env::var(name).ok())?;
        let connector = ConfigConnectImpl { tls: MakeRustlsConnect::new(tls.client_config()?) };
        Ok(Self { all: hosts.into(), connector: Arc::new(connector), first: Arc::default() })
    }

    /// To try them all.
    pub fn patience(&self) -> Duration {
        self.all.iter().map(patience_with).sum()
    }
}

fn patience_with(host: &Config) -> Duration {
    host.get_connect_timeout().copied().unwrap_or(PATIENCE)
}

impl Connect for Hosts {
    /// The caller limits the time of the last attempt.
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), Error>> {
        Box::pin(async {
            let first = self.first.load(Relaxed);
            let attempt = async |offset: usize| {
                let place = (first + offset) % self.all.len();
                self.connector.connect(&self.all[place]).await.inspect(|_| self.first.store(place, Relaxed))
            };
            // What a host itself has said tells more than that another is not there.
            let mut refusal = None;
            for offset in 0..self.all.len() - 1 {
                match tokio::time::timeout(patience_with(&self.all[0]), attempt(offset)).await {
                    Ok(Ok(connected)) => return Ok(connected),
                    Ok(Err(error)) if error.as_db_error().is_some() => refusal = Some(error),
                    _ => {}
                }
            }
            attempt(self.all.len() - 1).await.map_err(|error| refusal.unwrap_or(error))
        })
    }
}
