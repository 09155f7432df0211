//! Snapshot, decide, record. Every way in comes through here.

mod approvals;
mod arguments;
mod asked;
mod cancellations;
mod decide;
mod edit;
mod error;
mod permit;
mod pins;
mod policy_file;
mod recorder;
mod replay;
mod request;
mod revoke;
mod snapshot;
mod tools;
mod unregistered;
mod view;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::policy::{Permission, Policy};
use crate::store::approvals::APPROVAL_NOTICE;
use crate::store::{Store, StoreError, within};
use approvals::Waiters;
pub use approvals::{AnswerRequest, ApprovalView, Continuation, Witness};
pub use decide::{Decision, Explanation};
pub use error::GateError;
pub use permit::{Candidate, Decider, Denial, Permit, Ruling, state_digest};
pub use policy_file::{APPLY_DEADLINE, PlanView, Proposal};
use recorder::Recorder;
pub use replay::{Event, Period};
pub use request::{DecisionRequest, OnAsk};
use snapshot::Snapshots;
pub use tools::{ListedTool, ToolView, Viewer};
pub use unregistered::UnregisteredServer;
pub use view::ServerView;

/// How long a decision waits for the store before it is a denial.
pub const DECISION_DEADLINE: Duration = Duration::from_secs(3);
/// The same for any other request, which is then a 503.
pub const STORE_DEADLINE: Duration = Duration::from_secs(10);

/// How many new requests for approval are written at once. The pool has more connections than this.
const REQUEST_TURNS: usize = 5;

pub struct GateSettings {
    pub unknown_servers: Permission,
    pub approval_ttl: Duration,
    /// Whether an agent's tightening takes an admin too.
    pub agents_only_request: bool,
    /// Whether there is a webhook to keep messages for.
    pub announces: bool,
    pub public_url: url::Url,
}

pub struct Gate {
    settings: GateSettings,
    waiters: Waiters,
    request_turns: Semaphore,
    store: Store,
    snapshots: Snapshots,
    recorder: Recorder,
    /// Edits wait here and not on the store's lock, where each would hold a connection.
    edit_turn: Mutex<()>,
    probe_turn: Mutex<()>,
    /// Cancelled when the daemon starts to shut down.
    pub stopping: CancellationToken,
}

impl Gate {
    pub async fn open(store: Store, settings: GateSettings) -> Result<Arc<Self>, StoreError> {
        let gate = Arc::new(Self {
            snapshots: Snapshots::new(store.clone(), Policy::new(settings.unknown_servers)),
            settings,
            waiters: Waiters::default(),
            request_turns: Semaphore::new(REQUEST_TURNS),
            recorder: Recorder::start(&store),
            store,
            edit_turn: Mutex::new(()),
            probe_turn: Mutex::new(()),
            stopping: CancellationToken::new(),
        });
        gate.snapshots.current().await?;
        tokio::spawn(Arc::clone(&gate).follow_store());
        Ok(gate)
    }

    async fn follow_store(self: Arc<Self>) {
        let heard = |notice: &str| {
            if let Some(id) = notice.strip_prefix(APPROVAL_NOTICE).and_then(|id| id.parse().ok()) {
                self.waiters.wake(id);
            }
        };
        let following = async { tokio::join!(self.snapshots.follow(heard), self.keep_sweeping()) };
        self.stopping.run_until_cancelled(following).await;
    }

    /// The policy with every change that was acknowledged before this call, on any replica.
    pub async fn current(&self) -> Result<Arc<Policy>, GateError> {
        Ok(within(DECISION_DEADLINE, self.snapshots.current()).await?)
    }

    /// Whether a decision could be made and recorded now.
    pub async fn check_ready(&self) -> Result<(), GateError> {
        let check = async {
            // Probes need no token, so they share one connection.
            let _turn = self.probe_turn.lock().await;
            self.snapshots.current().await?;
            self.store.check_writable().await
        };
        within(DECISION_DEADLINE, check).await?;
        // A full disk passes that check, and fails every commit.
        if self.recorder.is_failing() { Err(GateError::Store(StoreError::NotRecorded)) } else { Ok(()) }
    }

    /// The policy in memory. It may lag, but is never older than a decision that has been returned.
    pub fn latest(&self) -> Arc<Policy> {
        self.snapshots.latest()
    }

    /// Fires whenever the policy in memory moves.
    pub fn policy_changes(&self) -> watch::Receiver<()> {
        self.snapshots.moved.subscribe()
    }

    /// Runs a query of the record or the history, with a deadline.
    pub async fn read<'a, T, F>(&'a self, query: impl FnOnce(&'a Store) -> F) -> Result<T, GateError>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        Ok(within(STORE_DEADLINE, query(&self.store)).await?)
    }
}
