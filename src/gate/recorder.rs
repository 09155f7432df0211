//! Commits records in groups: whatever arrives during one commit goes into the next.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::DECISION_DEADLINE;
use crate::metrics::METRICS;
use crate::store::decisions::NewRecord;
use crate::store::{Connection, Store, StoreError, within};

const GROUP_RECORDS: usize = 256;
/// A group this large is worth a commit of its own, while the one before it waits for the disk.
const OVERLAPPING_RECORDS: usize = 32;
const WAITING_RECORDS: usize = 4_096;
/// A replica that is not ready gets no decisions, so none would show that it has recovered.
const FAILURE_COUNTS_FOR: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Committed,
    /// The policy has moved since the decision was made, and nothing was written.
    Stale,
    /// The verdict is an open `ask` that an approval, a grant or a ticket may settle, and nothing was written.
    MayBeSettled,
    /// Too many records are waiting.
    Full,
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
    record: Box<NewRecord>,
    guard: Guard,
    done: oneshot::Sender<Outcome>,
}

pub struct Recorder {
    queue: mpsc::Sender<Entry>,
    failed_at: FailedAt,
}

/// When the last commit was, if it failed.
type FailedAt = Arc<Mutex<Option<Instant>>>;

impl Recorder {
    pub fn start(store: &Store) -> Self {
        let ((queue, waiting), failed_at) = (mpsc::channel(WAITING_RECORDS), FailedAt::default());
        let writer = |_| Writer { store: store.clone(), connection: None, failed_at: Arc::clone(&failed_at) };
        let writers = if store.writes_side_by_side() { 2 } else { 1 };
        tokio::spawn(hand_out(waiting, (0..writers).map(writer).collect()));
        Self { queue, failed_at }
    }

    pub async fn commit(&self, record: Box<NewRecord>, guard: Guard) -> Outcome {
        let (done, outcome) = oneshot::channel();
        match self.queue.try_send(Entry { record, guard, done }) {
            Ok(()) => outcome.await.unwrap_or(Outcome::Failed),
            Err(_) => Outcome::Full,
        }
    }

    pub fn is_failing(&self) -> bool {
        self.failed_at.lock().is_ok_and(|at| at.is_some_and(|at| at.elapsed() < FAILURE_COUNTS_FOR))
    }
}

struct Writer {
    store: Store,
    connection: Option<Connection>,
    failed_at: FailedAt,
}

async fn hand_out(mut waiting: mpsc::Receiver<Entry>, mut idle: Vec<Writer>) {
    let (mut entries, mut busy) = (Vec::new(), FuturesUnordered::new());
    loop {
        let room = GROUP_RECORDS - entries.len();
        tokio::select! {
            biased;
            Some(writer) = busy.next() => {
                idle.push(writer);
                top_up(&mut entries, &mut waiting);
            }
            1.. = waiting.recv_many(&mut entries, room), if !idle.is_empty() && room > 0 => {}
            else => return,
        }
        if busy.is_empty() && !entries.is_empty() {
            // Requests that have arrived already join this group, and need not wait for the next.
            tokio::task::yield_now().await;
            top_up(&mut entries, &mut waiting);
        }
        let least = if busy.is_empty() { 1 } else { OVERLAPPING_RECORDS };
        if entries.len() >= least
            && let Some(writer) = idle.pop()
        {
            busy.push(writer.commit(entries.split_off(0)));
        }
    }
}

fn top_up(entries: &mut Vec<Entry>, waiting: &mut mpsc::Receiver<Entry>) {
    let room = GROUP_RECORDS - entries.len();
    entries.extend(std::iter::from_fn(|| waiting.try_recv().ok()).take(room));
}

impl Writer {
    async fn commit(mut self, mut entries: Vec<Entry>) -> Self {
        // These callers have left or were denied already, so their verdicts never went out.
        entries.retain(|entry| !entry.done.is_closed());
        while let Some(revision) = entries.first().map(|entry| entry.guard.revision) {
            let others = entries.extract_if(.., |entry| entry.guard.revision != revision).collect();
            let mut group = std::mem::replace(&mut entries, others);
            let started = Instant::now();
            let outcome = match within(DECISION_DEADLINE, self.insert(&mut group, revision)).await {
                Ok(true) => Outcome::Committed,
                Ok(false) => Outcome::Stale,
                Err(error) => {
                    tracing::error!(%error, records = group.len(), "cannot record decisions");
                    Outcome::Failed
                }
            };
            METRICS.commit_seconds.observe(started.elapsed().as_secs_f64());
            METRICS.group_records.observe(group.len() as f64);
            if let Ok(mut failed_at) = self.failed_at.lock() {
                *failed_at = (outcome == Outcome::Failed).then(Instant::now);
            }
            for entry in group {
                let _ = entry.done.send(outcome);
            }
        }
        self
    }

    /// A connection that fails or hangs is not put back, so the next group gets a new one.
    async fn insert(&mut self, group: &mut Vec<Entry>, revision: Option<Uuid>) -> Result<bool, StoreError> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.store.dedicated_connection().await?,
        };
        // As a rule no `ask` has been answered, and one statement does it all.
        let asking = subjects_asking(group);
        let mut inserted = connection.insert_records(&records_of(group), revision, &asking).await?;
        if !inserted && !asking.is_empty() {
            let answered = connection.subjects_with_answers(&asking).await?;
            send_back(group, &answered);
            inserted =
                group.is_empty() || connection.insert_records(&records_of(group), revision, &[]).await?;
        }
        self.connection = Some(connection);
        Ok(inserted)
    }
}

fn records_of(group: &[Entry]) -> Vec<&NewRecord> {
    group.iter().map(|entry| &*entry.record).collect()
}

fn subjects_asking(group: &[Entry]) -> Vec<&str> {
    let asks = group.iter().filter(|entry| entry.guard.is_open_ask);
    let mut subjects: Vec<&str> = asks.map(|entry| &*entry.record.caller.subject).collect();
    subjects.sort_unstable();
    subjects.dedup();
    subjects
}

fn send_back(group: &mut Vec<Entry>, answered: &[String]) {
    let may_be_settled = |entry: &mut Entry| {
        entry.guard.is_open_ask && answered.iter().any(|subject| *subject == *entry.record.caller.subject)
    };
    for entry in group.extract_if(.., may_be_settled) {
        let _ = entry.done.send(Outcome::MayBeSettled);
    }
}
