//! Whether anything could settle an `ask`. Mostly nothing can, and it needs no transaction of its own.

use tokio::sync::{mpsc, oneshot};

use crate::daemon::gate::DECISION_DEADLINE;
use crate::daemon::gate::groups::{self, Worker};
use crate::daemon::store::{Store, StoreError, within};
use crate::engine::policy::CallerId;

struct Queued {
    caller: CallerId,
    /// It is dropped if the store fails.
    done: oneshot::Sender<bool>,
}

pub struct Lookups {
    store: Store,
    queue: mpsc::Sender<Queued>,
}

impl Lookups {
    pub fn start(store: &Store) -> Self {
        Self { store: store.clone(), queue: groups::start([Reader(store.clone())]) }
    }

    /// From a read of the store that begins after this call does (law 6).
    pub async fn may_have_answer(&self, caller: &CallerId) -> Result<bool, StoreError> {
        let (done, found) = oneshot::channel();
        let _ = self.queue.send(Queued { caller: caller.clone(), done }).await;
        match found.await {
            Ok(found) => Ok(found),
            // A read of its own tells why, and a store that is lost must not pass for an outage.
            Err(_) => Ok(!self.store.subjects_that_may_have_answers(&[&caller.subject]).await?.is_empty()),
        }
    }
}

struct Reader(Store);

impl Worker for Reader {
    type Entry = Queued;

    async fn serve(self, entries: Vec<Queued>) -> Self {
        let subjects: Vec<_> = entries.iter().map(|entry| &*entry.caller.subject).collect();
        if let Ok(found) = within(DECISION_DEADLINE, self.0.subjects_that_may_have_answers(&subjects)).await {
            for Queued { caller, done } in entries {
                let _ = done.send(found.contains(&*caller.subject));
            }
        }
        self
    }
}
