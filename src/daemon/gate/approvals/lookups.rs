//! Whether anything could settle an `ask`. Mostly nothing can, and it needs no transaction of its own.

use std::collections::BTreeSet;

use tokio::sync::{mpsc, oneshot};

use crate::daemon::gate::DECISION_DEADLINE;
use crate::daemon::gate::groups::{self, Worker};
use crate::daemon::store::{KeptConnection, Store, StoreError, within};
use crate::engine::policy::CallerId;

struct Queued {
    caller: CallerId,
    /// It is dropped if the store fails.
    done: oneshot::Sender<bool>,
}

pub struct Lookups(mpsc::Sender<Queued>);

impl Lookups {
    pub fn start(store: &Store) -> Self {
        Self(groups::start([Reader(KeptConnection::to(store))]))
    }

    /// From a read of the store that begins after this call does (law 6).
    pub async fn may_have_answer(&self, caller: &CallerId) -> Result<bool, StoreError> {
        let (done, found) = oneshot::channel();
        let _ = self.0.send(Queued { caller: caller.clone(), done }).await;
        found.await.map_err(|_| StoreError::NotRecorded)
    }
}

struct Reader(KeptConnection);

impl Worker for Reader {
    type Entry = Queued;

    async fn serve(mut self, entries: Vec<Queued>) -> Self {
        let subjects: BTreeSet<&str> = entries.iter().map(|entry| &*entry.caller.subject).collect();
        let read =
            self.0.run_or_retry(async |connection| connection.with_request_grant_or_ticket(&subjects).await);
        match within(DECISION_DEADLINE, read).await {
            Ok(found) => {
                for Queued { caller, done } in entries {
                    let _ = done.send(found.contains(&*caller.subject));
                }
            }
            Err(error) => tracing::error!(%error, asks = entries.len(), "cannot look for answers"),
        }
        self
    }
}
