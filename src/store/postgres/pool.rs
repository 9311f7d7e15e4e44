//! Blocking connections from deadpool: dropped when they fail, and never waited on for ever.

use std::pin::pin;
use std::time::Duration;

use deadpool_postgres::{Client, Hook, HookError, Manager, ManagerConfig, PoolError};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use super::hosts::Hosts;
use crate::store::network::{causes, wait, within};
use crate::store::schema::directory::CollectionId;
use crate::store::{Result, StoreError};
use crate::turn;

pub const SERVICE: &str = "the database";
/// For what a healthy database answers at once.
pub const PROMPT: Duration = Duration::from_secs(4);
pub const PATIENT: Duration = Duration::from_secs(60);
/// For work that grows with the library.
pub const UNHURRIED: Duration = Duration::from_hours(24);
const REQUEST_CONNECTIONS: usize = 12;
const WRITE_CONNECTIONS: usize = 6;
const UPKEEP_CONNECTIONS: usize = 12;
/// Each shape of filter is a statement of its own.
const STATEMENTS_KEPT: usize = 128;

/// How often a request that waits for the database looks whether it should go on.
const GLANCE: Duration = Duration::from_millis(25);

/// A filter's values decide the plan. A server that hangs while it holds the write lock loses it. Each statement has its
/// own patience, so the role's timeouts are put aside, and one that is given up ends with its connection. Extensions
/// are found wherever an administrator has put them.
const SESSION: &str = "SET plan_cache_mode = force_custom_plan; SET jit = off; SET client_min_messages = error;
    SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = '5min';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SELECT set_config(name, CASE WHEN name LIKE 'client%' THEN '1s' ELSE '0' END, false) FROM pg_settings
        WHERE name IN ('lock_timeout', 'transaction_timeout', 'idle_session_timeout')
            OR (name = 'client_connection_check_interval' AND version() ILIKE '%linux%');
    SELECT set_config('search_path', concat_ws(', ', string_agg(extnamespace::regnamespace::text, ', '), 'public'), false)
        FROM pg_extension WHERE extname IN ('vector', 'dblink')";

pub type Parameter<'a> = &'a (dyn ToSql + Sync);

/// Advisory locks. The numbers also stand in migrations/postgres.
#[derive(Clone, Copy)]
pub enum Lock {
    Migration,
    /// Of this collection.
    Originals(i64),
    Indexing,
}

impl std::fmt::Display for Lock {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (kind, number) = match *self {
            Self::Migration => (b"look", 1),
            Self::Originals(collection) => (b"orig", (collection >> 32) as i32),
            Self::Indexing => (b"look", 3),
        };
        write!(formatter, "{}, {number}", i32::from_be_bytes(*kind))
    }
}

#[derive(Clone)]
pub struct Pool {
    requests: deadpool_postgres::Pool,
    writes: deadpool_postgres::Pool,
    upkeep: deadpool_postgres::Pool,
    /// Whose rows its connections are for.
    pub collection: i64,
    connect_patience: Duration,
}

impl Pool {
    pub fn new(url: &str) -> Result<Self> {
        let hosts = Hosts::new(url)?;
        let pool = |size| {
            let set_up = Hook::async_fn(|client: &mut deadpool_postgres::ClientWrapper, _| {
                Box::pin(async {
                    // By itself, since a short one would cut off the rest.
                    client.batch_execute("SET statement_timeout = 0").await.map_err(HookError::Backend)?;
                    client.batch_execute(SESSION).await.map_err(HookError::Backend)
                })
            });
            let manager = Manager::from_connect(tokio_postgres::Config::new(), hosts.clone(), ManagerConfig::default());
            let builder = deadpool_postgres::Pool::builder(manager);
            builder.max_size(size).post_create(set_up).build().expect("no timeout needs a runtime")
        };
        let connect_patience = PROMPT.max(hosts.patience() + Duration::from_secs(1));
        Ok(Self {
            requests: pool(REQUEST_CONNECTIONS),
            writes: pool(WRITE_CONNECTIONS),
            upkeep: pool(UPKEEP_CONNECTIONS),
            collection: 0,
            connect_patience,
        })
    }

    pub fn of_collection(&self, collection: CollectionId) -> Self {
        Self { collection: collection.0.cast_signed(), ..self.clone() }
    }

    /// A write needs further connections while it holds this one, so those come from the other pools.
    pub fn writer(&self) -> Result<Connection> {
        self.take_from(&self.writes)
    }

    /// For the few threads that follow others or keep a transaction, which must not queue behind requests.
    pub fn connection(&self) -> Result<Connection> {
        self.take_from(&self.upkeep)
    }

    pub fn reader(&self) -> Result<Connection> {
        self.take_from(&self.requests)
    }

    fn take_from(&self, pool: &deadpool_postgres::Pool) -> Result<Connection> {
        let refused = |error: PoolError| match error {
            PoolError::Backend(error) => away(&error),
            other => away(&other),
        };
        let client = wait(within(SERVICE, self.connect_patience, async { pool.get().await.map_err(refused) }))?;
        Ok(Connection { pool: self.clone(), client: Some(client), patience: PATIENT, ending: None })
    }

    fn close_idle(&self) {
        for pool in [&self.requests, &self.writes, &self.upkeep] {
            pool.retain(|_, _| false);
        }
    }
}

pub struct Connection {
    pool: Pool,
    /// `None` after an error, which leaves the session in an unknown state.
    client: Option<Client>,
    patience: Duration,
    /// What makes the session fit for the next user.
    ending: Option<&'static str>,
}

impl Connection {
    pub fn collection(&self) -> i64 {
        self.pool.collection
    }

    /// Sets how long each later statement may take.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Runs `start` now, and `ending` when the connection is dropped.
    pub fn between(mut self, start: &str, ending: &'static str) -> Result<Self> {
        self.script(start)?;
        self.ending = Some(ending);
        Ok(self)
    }

    pub fn begin(self) -> Result<Self> {
        self.between("BEGIN", "ROLLBACK")
    }

    pub fn commit(mut self) -> Result<()> {
        self.ending = None;
        self.script("COMMIT")
    }

    pub fn script(&mut self, sql: &str) -> Result<()> {
        self.run(async |client| client.batch_execute(sql).await)
    }

    pub fn query(&mut self, sql: &str, parameters: &[Parameter]) -> Result<Vec<Row>> {
        self.run(async |client| {
            if client.statement_cache.size() > STATEMENTS_KEPT {
                client.statement_cache.clear();
            }
            client.query(&client.prepare_cached(sql).await?, parameters).await
        })
    }

    pub fn row(&mut self, sql: &str, parameters: &[Parameter]) -> Result<Row> {
        let row = self.query(sql, parameters)?.pop();
        row.ok_or_else(|| StoreError::Io { cause: "a row of the schema `lookalike` is missing".into() })
    }

    fn run<T>(&mut self, work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>) -> Result<T> {
        let lost = || StoreError::Unavailable { service: SERVICE, cause: "the connection was lost".into() };
        let client = self.client.as_ref().ok_or_else(lost)?;
        let answer = wait_while_wanted(within(SERVICE, self.patience, async { Ok(work(client).await?) }));
        if let Err(error) = &answer {
            drop(self.client.take().map(Client::take));
            // Each of the others would take as long to fail.
            if matches!(error, StoreError::Unavailable { .. }) {
                self.pool.close_idle();
            }
        }
        answer
    }
}

fn wait_while_wanted<T>(statement: impl Future<Output = Result<T>>) -> Result<T> {
    let mut statement = pin!(statement);
    loop {
        match wait(async { tokio::time::timeout(GLANCE, &mut statement).await }) {
            Ok(answer) => return answer,
            Err(_) => turn::check()?,
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(ending) = self.ending {
            self.patience = PROMPT;
            let _ = self.script(ending);
        }
    }
}

fn away(error: &dyn std::error::Error) -> StoreError {
    StoreError::Unavailable { service: SERVICE, cause: causes(error) }
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        // Connection, read-only standby, rolled back, out of resources, lock not had, and shutting down.
        const PASSING: [&str; 6] = ["08", "25", "40", "53", "55P03", "57"];
        match error.code() {
            Some(&SqlState::DISK_FULL) => Self::DiskFull,
            Some(state) if !PASSING.iter().any(|class| state.code().starts_with(class)) => {
                Self::Io { cause: causes(&error) }
            }
            _ => away(&error),
        }
    }
}

/// A statement's parameters, gathered while its text is put together.
#[derive(Default)]
pub struct Parameters(Vec<Box<dyn ToSql + Sync>>);

impl Parameters {
    /// Returns the placeholder.
    pub fn add(&mut self, value: impl ToSql + Sync + 'static) -> String {
        self.0.push(Box::new(value));
        format!("${}", self.0.len())
    }

    pub fn list(&self) -> Vec<Parameter<'_>> {
        self.0.iter().map(|value| &**value).collect()
    }
}
