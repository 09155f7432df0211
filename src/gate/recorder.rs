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
    Failed,
}

struct Entry {
    record: NewRecord,
    revision: Option<Uuid>,
    done: oneshot::Sender<Outcome>,
}

pub struct Recorder(mpsc::Sender<Entry>);

impl Recorder {
    pub fn start(store: &Store) -> Self {
        let (queue, waiting) = mpsc::channel(WAITING_RECORDS);
        tokio::spawn(Writer { store: store.clone(), connection: None }.run(waiting));
        Self(queue)
    }

    /// With a `revision`, the record is written only if that is still the policy's.
    pub async fn commit(&self, record: NewRecord, revision: Option<Uuid>) -> Outcome {
        let (done, outcome) = oneshot::channel();
        match self.0.send(Entry { record, revision, done }).await {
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
            while let Some(revision) = entries.first().map(|entry| entry.revision) {
                let group: Vec<Entry> = entries.extract_if(.., |entry| entry.revision == revision).collect();
                let outcome = match within(DECISION_DEADLINE, self.insert(&group, revision)).await {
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
    async fn insert(&mut self, group: &[Entry], revision: Option<Uuid>) -> Result<bool, StoreError> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.store.dedicated_connection().await?,
        };
        let records: Vec<&NewRecord> = group.iter().map(|entry| &entry.record).collect();
        let inserted = connection.insert_records(&records, revision).await?;
        self.connection = Some(connection);
        Ok(inserted)
    }
}
