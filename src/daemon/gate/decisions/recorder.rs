//! Commits the records of decisions.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use crate::daemon::gate::DECISION_DEADLINE;
use crate::daemon::gate::groups::{self, Worker};
use crate::daemon::metrics::METRICS;
use crate::daemon::store::calls::CallLinks;
use crate::daemon::store::decisions::NewRecord;
use crate::daemon::store::{DedicatedConnection, Store, StoreError, within};

/// A replica that is not ready gets no decisions, so none would show that it has recovered.
const FAILURE_COUNTS_FOR: Duration = Duration::from_secs(2);

/// Why nothing was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CommitError {
    /// The policy has moved since the decision was made.
    Stale,
    /// The same for the count of a rate.
    CountsMoved,
    QueueFull,
    StoreFailed,
}

/// What a record does when too many are waiting.
#[derive(Clone, Copy)]
pub enum WhenFull {
    Refuse,
    Wait,
}

struct Queued {
    record: Box<NewRecord>,
    revision: Option<Uuid>,
    done: oneshot::Sender<Result<CallLinks, CommitError>>,
}

pub struct Recorder {
    queue: mpsc::Sender<Queued>,
    /// For records whose call has to be looked up. They take a transaction, which the others must not wait for.
    linked_queue: mpsc::Sender<Queued>,
    failed_at: FailedAt,
}

/// When the last commit was, if it failed.
type FailedAt = Arc<Mutex<Option<Instant>>>;

impl Recorder {
    pub fn start(store: &Store) -> Self {
        let failed_at = FailedAt::default();
        let writer = |_| Writer {
            store: store.clone(),
            connection: DedicatedConnection::to(store),
            failed_at: Arc::clone(&failed_at),
        };
        let start = |writers: usize| groups::start((0..writers).map(writer));
        let (queue, linked_queue) = (start(if store.writes_side_by_side() { 2 } else { 1 }), start(1));
        Self { queue, linked_queue, failed_at }
    }

    /// Commits the record with the next group, if `revision` is still the policy's or is not given. Returns its
    /// links as they were stored.
    pub async fn commit(
        &self,
        record: Box<NewRecord>,
        revision: Option<Uuid>,
        when_full: WhenFull,
    ) -> Result<CallLinks, CommitError> {
        let queue = if record.call.need_looking_up() { &self.linked_queue } else { &self.queue };
        let place = match when_full {
            WhenFull::Refuse => queue.try_reserve().ok(),
            WhenFull::Wait => queue.reserve().await.ok(),
        };
        let (done, committed) = oneshot::channel();
        place.ok_or(CommitError::QueueFull)?.send(Queued { record, revision, done });
        committed.await.unwrap_or(Err(CommitError::StoreFailed))
    }

    pub fn is_failing(&self) -> bool {
        self.failed_at.lock().is_ok_and(|at| at.is_some_and(|at| at.elapsed() < FAILURE_COUNTS_FOR))
    }
}

struct Writer {
    store: Store,
    connection: DedicatedConnection,
    failed_at: FailedAt,
}

impl Worker for Writer {
    type Entry = Queued;

    async fn serve(mut self, mut entries: Vec<Queued>) -> Self {
        // These callers have left or were denied already, so their verdicts never went out.
        entries.retain(|entry| !entry.done.is_closed());
        while let Some(revision) = entries.first().map(|entry| entry.revision) {
            let others = entries.extract_if(.., |entry| entry.revision != revision).collect();
            let mut group = std::mem::replace(&mut entries, others);
            let started = Instant::now();
            let committed = match within(DECISION_DEADLINE, self.insert(&mut group, revision)).await {
                Ok(true) => {
                    self.store.note_room();
                    Ok(())
                }
                Ok(false) => Err(CommitError::Stale),
                Err(error) => {
                    tracing::error!(%error, records = group.len(), "cannot record decisions");
                    Err(CommitError::StoreFailed)
                }
            };
            METRICS.commit_seconds.observe(started.elapsed().as_secs_f64());
            METRICS.group_records.observe(group.len() as f64);
            if let Ok(mut failed_at) = self.failed_at.lock() {
                *failed_at = (committed == Err(CommitError::StoreFailed)).then(Instant::now);
            }
            for entry in group {
                let _ = entry.done.send(committed.map(|()| entry.record.call));
            }
        }
        self
    }
}

impl Writer {
    async fn insert(&mut self, group: &mut [Queued], revision: Option<Uuid>) -> Result<bool, StoreError> {
        if group.first().is_some_and(|entry| entry.record.call.need_looking_up()) {
            let mut records: Vec<_> = group.iter_mut().map(|entry| &mut *entry.record).collect();
            let mut write = self.store.write_transaction().await?;
            let inserted = write.insert_linked_records(&mut records, revision).await?;
            return write.commit().await.map(|()| inserted);
        }
        let records: Vec<_> = group.iter().map(|entry| &*entry.record).collect();
        self.connection.run(async |connection| connection.insert_records(&records, revision).await).await
    }
}
