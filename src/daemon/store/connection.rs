//! A connection or a transaction, on either database. Nothing is acknowledged through it once the store is lost.

use std::sync::Arc;

use futures_util::FutureExt;
use sqlx::pool::PoolConnection;
use sqlx::{PgConnection, Postgres, Sqlite, SqliteConnection, Transaction};

use super::health::Health;
use super::postgres::Link;
use super::sql::{Sql, sql};
use super::{NOTICE_CHANNEL, Pool, Store, StoreError};

/// A transaction that is dropped before `commit` is rolled back.
pub struct Connection {
    handle: Handle,
    /// None for SQLite.
    link: Option<Arc<Link>>,
    pub(super) health: Arc<Health>,
}

enum Handle {
    Postgres(PoolConnection<Postgres>),
    PostgresTransaction(Transaction<'static, Postgres>),
    /// Outside the pool, and closed when dropped.
    PostgresDedicated(Box<PgConnection>),
    Sqlite(PoolConnection<Sqlite>),
    SqliteTransaction(Transaction<'static, Sqlite>),
}

pub(super) enum Driver<'a> {
    Postgres(&'a mut PgConnection),
    Sqlite(&'a mut SqliteConnection),
}

#[derive(Clone, Copy)]
enum Purpose {
    Statements,
    Recording,
    Reading,
    Writing,
}

impl Store {
    pub async fn connection(&self) -> Result<Connection, StoreError> {
        self.connect(Purpose::Statements).await
    }

    pub(super) async fn dedicated_connection(&self) -> Result<Connection, StoreError> {
        self.connect(Purpose::Recording).await
    }

    /// Every read in it sees the same moment.
    pub async fn read_transaction(&self) -> Result<Connection, StoreError> {
        self.connect(Purpose::Reading).await
    }

    pub async fn write_transaction(&self) -> Result<Connection, StoreError> {
        self.connect(Purpose::Writing).await
    }

    /// sqlx's futures that may connect take 13 KiB each. They are boxed here, or every future that could reach the
    /// store would carry that, and be copied with it, on paths that never do.
    async fn connect(&self, purpose: Purpose) -> Result<Connection, StoreError> {
        self.health.check()?;
        let (handle, link) =
            self.pool.connect(purpose).boxed().await.map_err(|error| self.health.diagnose(error))?;
        Ok(Connection { handle, link, health: Arc::clone(&self.health) })
    }
}

impl Pool {
    async fn connect(&self, purpose: Purpose) -> Result<(Handle, Option<Arc<Link>>), sqlx::Error> {
        match (self, purpose) {
            (Self::Sqlite(pool), Purpose::Statements | Purpose::Recording) => {
                Ok((Handle::Sqlite(pool.acquire().await?), None))
            }
            (Self::Sqlite(pool), Purpose::Reading | Purpose::Writing) => {
                let begin = if matches!(purpose, Purpose::Reading) { "BEGIN" } else { "BEGIN IMMEDIATE" };
                Ok((Handle::SqliteTransaction(pool.begin_with(begin).await?), None))
            }
            (Self::Postgres(primary), Purpose::Recording) => {
                let link = primary.link();
                Ok((Handle::PostgresDedicated(Box::new(link.connect_outside_pool().await?)), Some(link)))
            }
            (Self::Postgres(primary), Purpose::Statements) => {
                primary.acquire().await.map(|(link, connection)| (Handle::Postgres(connection), Some(link)))
            }
            (Self::Postgres(primary), Purpose::Reading | Purpose::Writing) => {
                let (link, connection) = primary.acquire().await?;
                let begin = if matches!(purpose, Purpose::Reading) {
                    link.begin_reading()
                } else {
                    link.begin_writing()
                };
                let begin = sqlx::SqlSafeStr::into_sql_str(begin);
                Ok((
                    Handle::PostgresTransaction(Transaction::begin(connection, Some(begin)).await?),
                    Some(link),
                ))
            }
        }
    }
}

/// The way to the driver for one statement, whose outcome has to go through [`Self::finish`].
pub(super) struct Statement<'a> {
    scope: Scope<'a>,
    health: &'a Health,
}

enum Scope<'a> {
    /// Part of the connection's transaction.
    Part(Driver<'a>),
    /// It commits by itself.
    Alone(Driver<'a>),
    /// Behind a pooler even one statement needs a transaction, to stay in one session.
    Wrapped(Transaction<'a, Postgres>),
}

impl Statement<'_> {
    pub fn driver(&mut self) -> Driver<'_> {
        match &mut self.scope {
            Scope::Part(driver) | Scope::Alone(driver) => match driver {
                Driver::Postgres(connection) => Driver::Postgres(connection),
                Driver::Sqlite(connection) => Driver::Sqlite(connection),
            },
            Scope::Wrapped(transaction) => Driver::Postgres(transaction),
        }
    }

    pub async fn finish<T>(self, outcome: Result<T, sqlx::Error>) -> Result<T, StoreError> {
        let diagnose = |error| self.health.diagnose(error);
        let value = outcome.map_err(diagnose)?;
        match self.scope {
            Scope::Part(_) => {}
            Scope::Alone(_) => self.health.check()?,
            Scope::Wrapped(transaction) => transaction.commit().boxed().await.map_err(diagnose)?,
        }
        Ok(value)
    }
}

impl Connection {
    pub(super) async fn statement(&mut self) -> Result<Statement<'_>, StoreError> {
        let (link, health) = (self.link.as_deref(), &*self.health);
        // After a failover the old primary may still take writes, and would confirm a revision that is no longer current.
        if link.is_some_and(|link| link.pool.is_closed()) {
            return Err(sqlx::Error::PoolClosed.into());
        }
        let alone: &mut PgConnection = match &mut self.handle {
            Handle::Postgres(connection) => connection,
            Handle::PostgresDedicated(connection) => connection,
            Handle::PostgresTransaction(transaction) => {
                return Ok(Statement { scope: Scope::Part(Driver::Postgres(transaction)), health });
            }
            Handle::SqliteTransaction(transaction) => {
                return Ok(Statement { scope: Scope::Part(Driver::Sqlite(transaction)), health });
            }
            Handle::Sqlite(connection) => {
                health.check()?;
                return Ok(Statement { scope: Scope::Alone(Driver::Sqlite(connection)), health });
            }
        };
        let scope = match link.filter(|link| link.is_pooled) {
            Some(link) => {
                let begun = sqlx::Connection::begin_with(alone, link.begin_writing()).await;
                Scope::Wrapped(begun.map_err(|error| health.diagnose(error))?)
            }
            None => Scope::Alone(Driver::Postgres(alone)),
        };
        Ok(Statement { scope, health })
    }

    /// The pool sees to its own connections.
    pub(super) async fn ping(&mut self) -> Result<(), StoreError> {
        if let Handle::PostgresDedicated(connection) = &mut self.handle {
            sqlx::Connection::ping(&mut **connection).await?;
        }
        Ok(())
    }

    pub(super) fn is_postgres(&self) -> bool {
        self.link.is_some()
    }

    /// A row lock. A SQLite write transaction has the whole database already.
    pub(super) fn for_update(&self) -> &'static str {
        if self.is_postgres() { " FOR UPDATE" } else { "" }
    }

    /// Adds the condition that `id`, or its last eight characters, start as `start` does.
    pub(super) fn with_id_start<'a>(&self, query: Sql<'a>, start: Option<&str>) -> Sql<'a> {
        let Some(start) = start else { return query };
        // What is no digit matches nothing, and is no wildcard.
        let digit = |c: char| if c.is_ascii_hexdigit() { c.to_ascii_lowercase() } else { 'x' };
        let pattern: String = start.chars().filter(|c| *c != '-').take(33).map(digit).chain(['%']).collect();
        let digits = if self.is_postgres() { "replace(CAST(id AS TEXT), '-', '')" } else { "hex(id)" };
        let query = query.then(" AND (").then(digits).with(" LIKE ", pattern.clone());
        query.then(" OR substr(").then(digits).with(", 25) LIKE ", pattern).then(")")
    }

    /// Replicas hear it when the transaction commits.
    pub async fn notify(&mut self, payload: &str) -> Result<(), StoreError> {
        if self.is_postgres() {
            sql("SELECT pg_notify($1, $2)").bind(NOTICE_CHANNEL).bind(payload).run(self).await?;
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<(), StoreError> {
        self.health.check()?;
        let committed = match self.handle {
            Handle::PostgresTransaction(transaction) => transaction.commit().await,
            Handle::SqliteTransaction(transaction) => transaction.commit().await,
            Handle::Postgres(_) | Handle::PostgresDedicated(_) | Handle::Sqlite(_) => Ok(()),
        };
        committed.map_err(|error| self.health.diagnose(error))?;
        self.health.check()
    }

    /// [`Self::commit`], for a change of the policy.
    pub(super) async fn commit_and_settle(self) -> Result<(), StoreError> {
        let health = Arc::clone(&self.health);
        self.commit().await?;
        if let Some(file) = &health.file {
            file.settle().await;
        }
        Ok(())
    }
}
