//! Connections: kept between uses, replaced when they break, and never waited on for ever.

use std::error::Error;
use std::num::NonZeroUsize;
use std::time::Duration;

use bytes::BytesMut;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address;
use crate::store::network::{causes, wait, within};
use crate::store::{Result, StoreError};

pub const SERVICE: &str = "the database";
/// For what a healthy database answers at once.
pub const PROMPT: Duration = Duration::from_secs(4);
pub const PATIENT: Duration = Duration::from_secs(60);
/// For work that grows with the library.
pub const UNHURRIED: Duration = Duration::from_secs(24 * 60 * 60);
const READERS: usize = 16;
const STATEMENTS_KEPT: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// A filter's values decide the plan. A server that hangs while it holds the write lock loses it.
const SESSION: &str = "SET plan_cache_mode = force_custom_plan; SET jit = off; SET client_min_messages = error;
    SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = '5min';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub type Parameter<'a> = &'a (dyn ToSql + Sync);

/// Advisory locks. The numbers also stand in migrations/postgres.
#[derive(Clone, Copy)]
pub enum Lock {
    Migration = 1,
    Originals = 2,
    Indexing = 3,
}

impl std::fmt::Display for Lock {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}, {}", i32::from_be_bytes(*b"look"), *self as i32)
    }
}

pub struct Pool {
    config: Config,
    tls: MakeRustlsConnect,
    idle: Mutex<Vec<Link>>,
    readers: Semaphore,
}

struct Link {
    client: Client,
    statements: LruCache<String, Statement>,
    /// Aborted on drop, because a connection that waits for an answer would otherwise stay open.
    socket: tokio::task::AbortHandle,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.socket.abort();
    }
}

impl Pool {
    pub fn new(url: &str) -> Result<Self> {
        let (config, tls) = address::parse(url)?;
        Ok(Self { config, tls, idle: Mutex::default(), readers: Semaphore::new(READERS) })
    }

    /// For the few threads that write or keep a transaction, which must not queue behind requests.
    pub fn connection(&self) -> Result<Connection<'_>> {
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(|link| !link.client.is_closed());
        let link = Some(idle.map_or_else(|| wait(within(SERVICE, PROMPT, self.connect())), Ok)?);
        Ok(Connection { pool: self, link, patience: PATIENT, ending: None, _turn: None })
    }

    /// Waits for a turn, so that requests cannot use up the database's connections.
    pub fn reader(&self) -> Result<Connection<'_>> {
        let turn = wait(within(SERVICE, PROMPT, async { Ok(self.readers.acquire().await.ok()) }))?;
        let mut connection = self.connection()?;
        connection._turn = turn;
        Ok(connection)
    }

    async fn connect(&self) -> Result<Link> {
        let (client, socket) = self.config.connect(self.tls.clone()).await.map_err(|error| away(&error))?;
        let socket = tokio::spawn(socket).abort_handle();
        let link = Link { client, statements: LruCache::new(STATEMENTS_KEPT), socket };
        link.client.batch_execute(SESSION).await?;
        Ok(link)
    }
}

pub struct Connection<'a> {
    pool: &'a Pool,
    /// `None` after an error, which leaves the session in an unknown state.
    link: Option<Link>,
    patience: Duration,
    /// What makes the session fit for the next user.
    ending: Option<&'static str>,
    _turn: Option<SemaphorePermit<'a>>,
}

impl Connection<'_> {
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
        self.run(async |link| link.client.batch_execute(sql).await)
    }

    pub fn query(&mut self, sql: &str, parameters: &[Parameter]) -> Result<Vec<Row>> {
        self.run(async |Link { client, statements, .. }| {
            let statement = match statements.get(sql) {
                Some(statement) => statement.clone(),
                None => {
                    let statement = client.prepare(sql).await?;
                    statements.put(sql.to_owned(), statement.clone());
                    statement
                }
            };
            client.query(&statement, parameters).await
        })
    }

    pub fn row(&mut self, sql: &str, parameters: &[Parameter]) -> Result<Row> {
        let row = self.query(sql, parameters)?.pop();
        row.ok_or_else(|| StoreError::Io { cause: "a row of the schema `lookalike` is missing".into() })
    }

    fn run<T>(&mut self, work: impl AsyncFnOnce(&mut Link) -> Result<T, tokio_postgres::Error>) -> Result<T> {
        let lost = || StoreError::Unavailable { service: SERVICE, cause: "the connection was lost".into() };
        let mut link = self.link.take().ok_or_else(lost)?;
        let answer = wait(within(SERVICE, self.patience, async { Ok(work(&mut link).await?) }));
        match answer {
            Ok(_) => self.link = Some(link),
            // Each of the others would take as long to fail.
            Err(StoreError::Unavailable { .. }) => self.pool.idle.lock().clear(),
            Err(_) => {}
        }
        answer
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        if let Some(ending) = self.ending {
            self.patience = PROMPT;
            let _ = self.script(ending);
        }
        self.pool.idle.lock().extend(self.link.take());
    }
}

fn away(error: &tokio_postgres::Error) -> StoreError {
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

/// A value in PostgreSQL's binary form, for the types that the client does not know.
#[derive(Debug)]
pub struct Binary(pub Vec<u8>);

impl Binary {
    /// `jsonb` or `jsonpath`: a version, then the text.
    pub fn json(text: &str) -> Self {
        Self([&[1], text.as_bytes()].concat())
    }

    /// pgvector's `halfvec`: the length, a spare word, then the values.
    pub fn halves(values: &[f32]) -> Self {
        let words = values.iter().map(|&value| half::f16::from_f32(value).to_bits());
        Self([values.len() as u16, 0].into_iter().chain(words).flat_map(u16::to_be_bytes).collect())
    }
}

impl ToSql for Binary {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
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
