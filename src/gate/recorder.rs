//! Commits records in groups: whatever arrives during one commit goes into the next.

use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::DECISION_DEADLINE;
use crate::store::decisions::NewRecord;
use crate::store::{Connection, Store, StoreError, within};

const GROUP_RECORDS: usize = 256;
const WAITING_RECORDS: usize = 4_096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Committed,
    /// The policy has moved since the decision was made, and nothing was written.
    Stale,
    /// The verdict is an open `ask` that an approval, a grant or a ticket may settle, and nothing was written.
    MayBeSettled,
    Failed,
}

/// What has to hold for a record to be written.
#[derive(Clone, Copy)]
pub struct Guard {
    /// That this is still the policy's revision.
    pub revision: Option<Uuid>,
    /// That its caller has nothing that could settle the `ask`.
    pub is_open_ask: bool,
}

struct Entry {
    record: NewRecord,
    guard: Guard,
    done: oneshot::Sender<Outcome>,
}

pub struct Recorder(mpsc::Sender<Entry>);

impl Recorder {
    pub fn start(store: &Store) -> Self {
        let (queue, waiting) = mpsc::channel(WAITING_RECORDS);
        tokio::spawn(Writer { store: store.clone(), connection: None }.run(waiting));
        Self(queue)
    }

    pub async fn commit(&self, record: NewRecord, guard: Guard) -> Outcome {
        let (done, outcome) = oneshot::channel();
        match self.0.send(Entry { record, guard, done }).await {
            Ok(()) => outcome.await.unwrap_or(Outcome::Failed),
            Err(_) => Outcome::Failed,
        }
    }
}

struct Writer {
    store: Store,
    connection: Option<Connection>,
}

impl Writer {
    async fn run(mut self, mut waiting: mpsc::Receiver<Entry>) {
        let mut entries = Vec::with_capacity(GROUP_RECORDS);
        while waiting.recv_many(&mut entries, GROUP_RECORDS).await > 0 {
            // These callers have left or were denied already, so their verdicts never went out.
            entries.retain(|entry| !entry.done.is_closed());
            while let Some(revision) = entries.first().map(|entry| entry.guard.revision) {
                let mut group: Vec<Entry> =
                    entries.extract_if(.., |entry| entry.guard.revision == revision).collect();
                let outcome = match within(DECISION_DEADLINE, self.insert(&mut group, revision)).await {
                    Ok(true) => Outcome::Committed,
                    Ok(false) => Outcome::Stale,
                    Err(error) => {
                        tracing::error!(%error, records = group.len(), "cannot record decisions");
                        Outcome::Failed
                    }
                };
                for entry in group {
                    let _ = entry.done.send(outcome);
                }
            }
        }
    }

    /// A connection that fails or hangs is not put back, so the next group gets a new one.
    async fn insert(&mut self, group: &mut Vec<Entry>, revision: Option<Uuid>) -> Result<bool, StoreError> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.store.dedicated_connection().await?,
        };
        send_back_settled(&mut connection, group).await?;
        let records: Vec<&NewRecord> = group.iter().map(|entry| &entry.record).collect();
        let inserted = records.is_empty() || connection.insert_records(&records, revision).await?;
        self.connection = Some(connection);
        Ok(inserted)
    }
}

/// One look-up serves the whole group, so that an `ask` that nobody has answered costs little more than an `allow`.
async fn send_back_settled(connection: &mut Connection, group: &mut Vec<Entry>) -> Result<(), StoreError> {
    let asks = group.iter().filter(|entry| entry.guard.is_open_ask);
    let mut subjects: Vec<&str> = asks.map(|entry| &*entry.record.caller.subject).collect();
    if subjects.is_empty() {
        return Ok(());
    }
    subjects.sort_unstable();
    subjects.dedup();
    let answered = connection.subjects_with_answers(&subjects).await?;
    let may_be_settled = |entry: &mut Entry| {
        entry.guard.is_open_ask && answered.iter().any(|subject| *subject == *entry.record.caller.subject)
    };
    for entry in group.extract_if(.., may_be_settled) {
        let _ = entry.done.send(Outcome::MayBeSettled);
    }
    Ok(())
}
