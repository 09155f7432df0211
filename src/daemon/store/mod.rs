//! Postgres or SQLite, behind one set of queries.

pub mod activity;
pub mod announcements;
pub mod approvals;
pub mod calls;
mod cancellations;
pub mod changes;
mod connection;
pub mod console;
pub mod decisions;
mod dedicated;
pub mod events;
mod global;
pub mod grants;
mod health;
mod idle;
pub mod installations;
mod load;
pub mod logins;
mod migrations;
mod open;
pub mod outcomes;
mod pause;
pub mod pins;
mod postgres;
pub mod rates;
pub mod remask;
pub mod replay;
pub mod revocations;
mod shrinking;
mod sql;
mod sqlite_file;
mod thinning;
pub mod tickets;
mod transfer;
pub mod upkeep;
pub mod upstream_logins;
pub mod write;

use std::sync::Arc;
use std::time::Duration;

use sqlx::SqlitePool;
use tokio::sync::{Mutex, MutexGuard, watch};

pub use connection::Connection;
pub use dedicated::DedicatedConnection;
use health::Health;
pub use health::Loss;
pub use open::{IfAbsent, OpenError};
use postgres::Primary;

/// Tells replicas to look at the store. Nothing depends on its arriving.
const NOTICE_CHANNEL: &str = "toolgate";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Database(#[from] sqlx::Error),
    #[error("a stored {0} cannot be read: {1}")]
    Unreadable(&'static str, String),
    #[error("the database did not answer within {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("the record could not be written")]
    NotRecorded,
    #[error("the disk that holds toolgate's store is full")]
    DiskFull,
    #[error("toolgate's store {0} while the daemon ran")]
    Lost(Loss),
}

#[derive(Clone)]
pub struct Store {
    health: Arc<Health>,
    pool: Pool,
    recording: Arc<Mutex<()>>,
    /// See [`Self::rest`].
    is_idle: watch::Sender<bool>,
}

#[derive(Clone)]
enum Pool {
    Postgres(Arc<Primary>),
    Sqlite(SqlitePool),
}

impl Store {
    fn new(health: Health, pool: Pool) -> Self {
        Self { health: Arc::new(health), pool, recording: Arc::default(), is_idle: watch::Sender::new(false) }
    }

    pub fn kind(&self) -> &'static str {
        match self.pool {
            Pool::Postgres(_) => "Postgres",
            Pool::Sqlite(_) => "SQLite",
        }
    }

    pub fn writes_side_by_side(&self) -> bool {
        matches!(self.pool, Pool::Postgres(_))
    }

    /// SQLite has a writer that finds it locked sleep and try again, for ever longer. The two that write at every
    /// call queue here instead.
    async fn turn_to_record(&self) -> Option<MutexGuard<'_, ()>> {
        if self.writes_side_by_side() { None } else { Some(self.recording.lock().await) }
    }

    /// Passes each notice from a replica to `heard`, until the connection is lost.
    pub async fn listen(&self, heard: impl FnMut(&str)) -> Result<(), StoreError> {
        let Pool::Postgres(primary) = &self.pool else { return std::future::pending().await };
        Ok(primary.listen(heard).await?)
    }
}

/// A hung database gives no error by itself.
pub async fn within<T, E: From<StoreError>>(
    deadline: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    tokio::time::timeout(deadline, work).await.unwrap_or_else(|_| Err(StoreError::Timeout(deadline).into()))
}

fn to_json(value: &impl serde::Serialize) -> String {
    // Only a map whose keys are not strings could fail, and none is stored.
    serde_json::to_string(value).unwrap_or_default()
}

fn from_json<T: serde::de::DeserializeOwned>(what: &'static str, text: &str) -> Result<T, StoreError> {
    serde_json::from_str(text).map_err(|error| StoreError::Unreadable(what, error.to_string()))
}
