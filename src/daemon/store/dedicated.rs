//! A connection for recording decisions or outcomes, which must not wait behind other users of the pool.

use std::time::{Duration, Instant};

use super::{Connection, Store, StoreError, within};

/// A firewall may drop an idle connection and tell neither end. After this long, one is tried before it is used.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);
/// It leaves a decision the time to connect anew.
const PING_DEADLINE: Duration = Duration::from_millis(500);

pub struct DedicatedConnection {
    store: Store,
    kept: Option<Kept>,
}

struct Kept {
    connection: Connection,
    used_at: Instant,
}

impl DedicatedConnection {
    /// It connects when it is first used.
    pub fn to(store: &Store) -> Self {
        Self { store: store.clone(), kept: None }
    }

    /// A connection that fails or hangs is not kept, so the next work gets a new one.
    pub async fn run<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Connection) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut connection = self.take_or_connect().await?;
        let _turn = self.store.turn_to_record().await;
        let done = work(&mut connection).await?;
        self.kept = Some(Kept { connection, used_at: Instant::now() });
        Ok(done)
    }

    /// For work that does no harm if it is done twice. A restart of the database may have broken the connection that
    /// was kept, so a new one gets a second try.
    pub async fn run_or_retry<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Connection) -> Result<T, StoreError> + Copy,
    ) -> Result<T, StoreError> {
        let was_kept = self.kept.is_some();
        match self.run(work).await {
            Err(_) if was_kept => self.run(work).await,
            done => done,
        }
    }

    async fn take_or_connect(&mut self) -> Result<Connection, StoreError> {
        if let Some(Kept { mut connection, used_at }) = self.kept.take()
            && (used_at.elapsed() < TRUSTED_IDLE || within(PING_DEADLINE, connection.ping()).await.is_ok())
        {
            return Ok(connection);
        }
        self.store.dedicated_connection().await
    }
}
