//! A connection for recording decisions or outcomes, which must not wait behind other users of the pool.

use super::{Connection, Store, StoreError};

pub struct DedicatedConnection {
    store: Store,
    connection: Option<Connection>,
}

impl DedicatedConnection {
    /// It connects when it is first used.
    pub fn to(store: &Store) -> Self {
        Self { store: store.clone(), connection: None }
    }

    /// A connection that fails or hangs is not kept, so the next work gets a new one.
    pub async fn run<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Connection) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.store.dedicated_connection().await?,
        };
        let _turn = self.store.turn_to_record().await;
        let done = work(&mut connection).await?;
        self.connection = Some(connection);
        Ok(done)
    }

    /// For work that does no harm if it is done twice. A restart of the database may have broken the connection that
    /// was kept, so a new one gets a second try.
    pub async fn run_or_retry<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Connection) -> Result<T, StoreError> + Copy,
    ) -> Result<T, StoreError> {
        let was_kept = self.connection.is_some();
        match self.run(work).await {
            Err(_) if was_kept => self.run(work).await,
            done => done,
        }
    }
}
