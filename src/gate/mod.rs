//! Snapshot, decide, record. Every way in comes through here.

mod arguments;
mod decide;
mod edit;
mod error;
mod pins;
mod recorder;
mod request;
mod revoke;
mod snapshot;
mod tools;
mod view;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

use crate::policy::{Permission, Policy};
use crate::store::{Store, StoreError, within};
pub use decide::{Decision, Explanation};
pub use error::GateError;
use recorder::Recorder;
pub use request::{DecisionRequest, OnAsk};
use snapshot::Snapshots;
pub use tools::{ListedTool, ToolView};
pub use view::ServerView;

/// How long a decision waits for the store before it is a denial.
pub const DECISION_DEADLINE: Duration = Duration::from_secs(3);
/// The same for any other request, which is then a 503.
pub const STORE_DEADLINE: Duration = Duration::from_secs(10);

pub struct Gate {
    store: Store,
    snapshots: Snapshots,
    recorder: Recorder,
    /// Edits wait here and not on the store's lock, where each would hold a connection.
    edit_turn: Mutex<()>,
    /// Cancelled when the daemon starts to shut down.
    pub stopping: CancellationToken,
}

impl Gate {
    pub async fn open(store: Store, unknown_servers: Permission) -> Result<Arc<Self>, StoreError> {
        let gate = Arc::new(Self {
            snapshots: Snapshots::new(store.clone(), Policy::new(unknown_servers)),
            recorder: Recorder::start(&store),
            store,
            edit_turn: Mutex::new(()),
            stopping: CancellationToken::new(),
        });
        gate.snapshots.current().await?;
        let following = Arc::clone(&gate);
        tokio::spawn(
            async move { following.stopping.run_until_cancelled(following.snapshots.follow()).await },
        );
        Ok(gate)
    }

    /// The policy with every change that was acknowledged before this call, on any replica.
    pub async fn current(&self) -> Result<Arc<Policy>, GateError> {
        Ok(within(DECISION_DEADLINE, self.snapshots.current()).await?)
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
