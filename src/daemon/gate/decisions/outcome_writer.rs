//! Commits the outcomes of calls.

use foldhash::HashMap;
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use crate::daemon::gate::DECISION_DEADLINE;
use crate::daemon::gate::groups::{self, Worker};
use crate::daemon::store::outcomes::{Outcome, Stored};
use crate::daemon::store::{DedicatedConnection, Store, StoreError, within};

struct Queued {
    outcome: Outcome,
    revision: Option<Uuid>,
    /// It is dropped if the store fails.
    done: oneshot::Sender<Option<Stored>>,
}

pub struct OutcomeWriter(mpsc::Sender<Queued>);

impl OutcomeWriter {
    pub fn start(store: &Store) -> Self {
        Self(groups::start([Writer(DedicatedConnection::to(store))]))
    }

    /// Commits it with the next group, if `revision` is still the policy's or is not given. `None` if it is not, or
    /// unless its caller has such a decision, which is no denial and had no outcome.
    pub async fn commit(
        &self,
        outcome: Outcome,
        revision: Option<Uuid>,
    ) -> Result<Option<Stored>, StoreError> {
        let (done, committed) = oneshot::channel();
        let _ = self.0.send(Queued { outcome, revision, done }).await;
        committed.await.map_err(|_| StoreError::NotRecorded)
    }
}

struct Writer(DedicatedConnection);

impl Worker for Writer {
    type Entry = Queued;

    async fn serve(mut self, mut entries: Vec<Queued>) -> Self {
        while let Some(revision) = entries.first().map(|entry| entry.revision) {
            // A statement confirms one revision, and takes one caller's word on each decision.
            let mut reporters = HashMap::default();
            let is_for_later = |Queued { outcome, revision: own, .. }: &mut Queued| {
                *own != revision
                    || *reporters.entry(outcome.id).or_insert_with(|| outcome.caller.clone())
                        != outcome.caller
            };
            let later = entries.extract_if(.., is_for_later).collect();
            let group = std::mem::replace(&mut entries, later);
            match within(DECISION_DEADLINE, self.update(&group, revision)).await {
                Ok(stored) => {
                    for Queued { outcome, done, .. } in group {
                        let _ = done.send(stored.iter().find(|it| it.id == outcome.id).copied());
                    }
                }
                Err(error) => tracing::error!(%error, outcomes = group.len(), "cannot record outcomes"),
            }
        }
        self
    }
}

impl Writer {
    async fn update(&mut self, group: &[Queued], revision: Option<Uuid>) -> Result<Vec<Stored>, StoreError> {
        let outcomes: Vec<_> = group.iter().map(|entry| &entry.outcome).collect();
        self.0.run_or_retry(async |connection| connection.set_outcomes(&outcomes, revision).await).await
    }
}
