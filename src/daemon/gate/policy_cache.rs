//! The policy in memory, and how it follows the store.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use chrono::Utc;
use tokio::sync::{Mutex, Notify, watch};
use uuid::Uuid;

use super::{DECISION_DEADLINE, GateError, STORE_DEADLINE};
use crate::daemon::auth::Caller;
use crate::daemon::metrics::METRICS;
use crate::daemon::store::write::POLICY_NOTICE;
use crate::daemon::store::{Store, StoreError, within};
use crate::engine::policy::Policy;

/// Bounds how far explain can lag when notices are lost.
const POLL_EVERY: Duration = Duration::from_secs(1);

/// A connection that only listens never learns that its peer is gone, so it is replaced.
const LISTEN_FOR: Duration = Duration::from_secs(600);

pub struct PolicyCache {
    store: Store,
    latest: ArcSwap<Policy>,
    moved: watch::Sender<()>,
    loads_started: AtomicU64,
    /// The number of the last load that succeeded.
    loaded: Mutex<u64>,
}

impl PolicyCache {
    pub(super) async fn open(store: &Store, empty: Policy) -> Result<Self, StoreError> {
        let cache = Self {
            store: store.clone(),
            latest: ArcSwap::from_pointee(empty),
            moved: watch::Sender::new(()),
            loads_started: AtomicU64::new(0),
            loaded: Mutex::new(0),
        };
        cache.load().await.map(|_| cache)
    }

    /// From memory. It may lag behind another replica's edit, but is never older than a decision that has been
    /// returned. Whoever first looks after a pause has run out ends it.
    pub fn latest(&self) -> Arc<Policy> {
        let policy = self.latest.load_full();
        let Some(resumed) = policy.paused_until.and_then(|_| policy.after_pause(Utc::now())) else {
            return policy;
        };
        let resumed = Arc::new(resumed);
        self.latest.compare_and_swap(&policy, Arc::clone(&resumed));
        self.moved.send_replace(());
        resumed
    }

    /// With every change that was acknowledged before this call, on any replica.
    pub async fn current(&self) -> Result<Arc<Policy>, GateError> {
        Ok(within(DECISION_DEADLINE, self.load()).await?)
    }

    /// Fires whenever the policy in memory moves.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.moved.subscribe()
    }

    /// Fails if any revocation that was acknowledged before this call covers the caller.
    pub async fn check_not_revoked(&self, caller: &Caller) -> Result<(), GateError> {
        check_not_revoked(caller, &*self.current().await?)
    }

    /// The same from memory, so it may lag.
    pub fn check_not_known_revoked(&self, caller: &Caller) -> Result<(), GateError> {
        check_not_revoked(caller, &self.latest())
    }

    /// Returns once this replica knows that the caller is revoked.
    pub async fn until_revoked(&self, caller: &Caller) {
        let mut changes = self.changes();
        while self.check_not_known_revoked(caller).is_ok() && changes.changed().await.is_ok() {}
    }

    /// From a read of the store that began after this call did. Callers that wait together share one.
    pub(super) async fn load(&self) -> Result<Arc<Policy>, StoreError> {
        let started_before = self.loads_started.load(Ordering::SeqCst);
        let mut loaded = self.loaded.lock().await;
        if *loaded <= started_before {
            let number = self.loads_started.fetch_add(1, Ordering::SeqCst) + 1;
            if let Some(policy) = self.store.policy_after(&self.latest()).await? {
                METRICS.revision.set(policy.revision.number);
                self.latest.store(Arc::new(policy));
                self.moved.send_replace(());
            }
            *loaded = number;
        }
        Ok(self.latest())
    }

    /// Makes it rare that a decision finds its snapshot stale. Other notices go to `heard_other`. Never returns.
    pub(super) async fn follow(&self, heard_other: impl Fn(&str)) {
        let changed = Notify::new();
        let listen = async {
            loop {
                let heard = |notice: &str| match notice {
                    POLICY_NOTICE => changed.notify_one(),
                    other => heard_other(other),
                };
                if let Ok(lost) = tokio::time::timeout(LISTEN_FOR, self.store.listen(heard)).await {
                    tracing::debug!(?lost, "cannot listen for notices");
                    tokio::time::sleep(POLL_EVERY).await;
                }
            }
        };
        let load = async {
            loop {
                // A pause runs out with no commit, and by a clock that goes on while a laptop sleeps.
                let due_in = self.latest().paused_until.map_or(Duration::MAX, |_| POLL_EVERY);
                tokio::select! {
                    () = self.store.rest_until_due(POLL_EVERY, due_in) => {}
                    () = changed.notified() => {}
                }
                if let Err(error) = within(STORE_DEADLINE, self.load()).await {
                    tracing::warn!(%error, "cannot read the policy");
                }
            }
        };
        tokio::join!(listen, load);
    }
}

pub(super) fn check_not_revoked(caller: &Caller, policy: &Policy) -> Result<(), GateError> {
    if caller.is_revoked(&policy.revocations) { Err(GateError::Revoked) } else { Ok(()) }
}

/// The policy that a decision is made by, and how it is known to be current (law 6).
pub(super) enum Snapshot {
    /// From memory. Whatever commits the decision has to confirm its revision.
    Cached(Arc<Policy>),
    /// Read from the store after the request arrived.
    Fresh(Arc<Policy>),
}

impl Snapshot {
    pub fn revision_to_confirm(&self) -> Option<Uuid> {
        match self {
            Self::Cached(policy) => Some(policy.revision.id),
            Self::Fresh(_) => None,
        }
    }
}

impl Deref for Snapshot {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        let (Self::Cached(policy) | Self::Fresh(policy)) = self;
        policy
    }
}
