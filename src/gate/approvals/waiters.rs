//! Held calls wait in memory. One sweep a replica covers expiry and lost notices, however many wait.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use tokio::sync::watch;
use uuid::Uuid;

use crate::gate::{Gate, STORE_DEADLINE};
use crate::store::approvals::{Ending, Status};
use crate::store::{StoreError, within};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
const SWEEPS_PER_TIDYING: u32 = 60;
/// Covers a slow commit, and a replica whose clock is behind.
const LOOK_BACK: TimeDelta = TimeDelta::seconds(15);

#[derive(Clone, Default)]
pub struct Waiters(Arc<Mutex<HashMap<Uuid, watch::Sender<()>>>>);

pub struct Waiter {
    waiters: Waiters,
    id: Uuid,
    woken: watch::Receiver<()>,
}

impl Waiters {
    fn locked(&self) -> MutexGuard<'_, HashMap<Uuid, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_on(&self, id: Uuid) -> Waiter {
        Waiter { waiters: self.clone(), id, woken: self.locked().entry(id).or_default().subscribe() }
    }

    pub fn wake(&self, id: Uuid) {
        self.locked().remove(&id);
    }

    /// The number of requests that calls are held on.
    pub fn count(&self) -> usize {
        self.locked().len()
    }
}

impl Waiter {
    pub async fn woken(&mut self) {
        // It ends when the sender is dropped.
        let _ = self.woken.changed().await;
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut waiters = self.waiters.locked();
        if self.woken.has_changed().is_ok()
            && waiters.get(&self.id).is_some_and(|all| all.receiver_count() == 1)
        {
            waiters.remove(&self.id);
        }
    }
}

impl Gate {
    /// Never returns.
    pub(in crate::gate) async fn keep_sweeping(&self) {
        let mut swept_until = Utc::now();
        for round in (0..SWEEPS_PER_TIDYING).cycle() {
            tokio::time::sleep(SWEEP_EVERY).await;
            let started = Utc::now();
            let sweep = async {
                let mut write = self.store.write_transaction().await?;
                self.end(&mut write, Ending::PastExpiry, Status::Expired).await?;
                if round == 0 {
                    write.drop_expired_answers().await?;
                }
                let ended = match self.waiters.count() {
                    0 => Vec::new(),
                    _ => write.ended_since(swept_until - LOOK_BACK).await?,
                };
                write.commit().await?;
                ended.into_iter().for_each(|id| self.waiters.wake(id));
                Ok::<_, StoreError>(())
            };
            match within(STORE_DEADLINE, sweep).await {
                Ok(()) => swept_until = started,
                Err(error) => tracing::debug!(%error, "cannot sweep approvals"),
            }
        }
    }
}
