//! One sweep a replica covers expiry and lost notices, however many calls are held.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use tokio::time::sleep;

use super::Approvals;
use crate::daemon::gate::STORE_DEADLINE;
use crate::daemon::store::approvals::Ending;
use crate::daemon::store::upkeep::in_steps;
use crate::daemon::store::{StoreError, within};
use crate::protocol::ApprovalStatus;

const SWEEP_EVERY: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_secs(60);
/// Covers a slow commit, and a replica whose clock is behind.
const LOOK_BACK: TimeDelta = TimeDelta::seconds(15);

impl Approvals {
    /// Never returns.
    pub(in crate::daemon::gate) async fn keep_sweeping(&self) {
        tokio::join!(self.keep_expiring(), self.keep_tidying(), self.keep_waking());
    }

    async fn keep_expiring(&self) {
        let mut next_in = Duration::ZERO;
        loop {
            self.store.rest_until_due(SWEEP_EVERY, next_in).await;
            next_in = self.expire_overdue().await.unwrap_or_else(|error| {
                tracing::debug!(%error, "cannot sweep approvals");
                Duration::ZERO
            });
        }
    }

    /// Returns how long until the next is due. It reads first, since on SQLite a write keeps decisions waiting.
    async fn expire_overdue(&self) -> Result<Duration, StoreError> {
        let next =
            within(STORE_DEADLINE, async { self.store.connection().await?.next_expiry().await }).await?;
        match next.map_or(Ok(Duration::MAX), |at| (at - Utc::now()).to_std()) {
            Ok(next_in) => Ok(next_in),
            Err(_) => in_steps(|| self.expire_some()).await.map(|()| Duration::ZERO),
        }
    }

    async fn keep_tidying(&self) {
        sleep(SWEEP_EVERY).await;
        loop {
            let tidy = || async { self.store.connection().await?.drop_expired_answers().await };
            if let Err(error) = in_steps(tidy).await {
                tracing::debug!(%error, "cannot drop expired answers");
            }
            sleep(TIDY_EVERY).await;
        }
    }

    /// Returns whether there were any.
    async fn expire_some(&self) -> Result<bool, StoreError> {
        let mut write = self.store.write_transaction().await?;
        let ended = self.inbox.end(&mut write, Ending::PastExpiry, ApprovalStatus::Expired).await?;
        write.commit().await.map(|()| !ended.is_empty())
    }

    async fn keep_waking(&self) {
        let mut swept_until = Utc::now();
        loop {
            self.store.rest(SWEEP_EVERY).await;
            let started = Utc::now();
            let ended = async {
                match self.inbox.waiters.count() {
                    0 => Ok(Vec::new()),
                    _ => self.store.connection().await?.ended_since(swept_until - LOOK_BACK).await,
                }
            };
            match within(STORE_DEADLINE, ended).await {
                Ok(ended) => {
                    ended.into_iter().for_each(|id| self.inbox.waiters.wake(id));
                    swept_until = started;
                }
                Err(error) => tracing::debug!(%error, "cannot look for approvals that have ended"),
            }
        }
    }
}
