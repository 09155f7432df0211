//! The policy in memory, and how it follows the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use arc_swap::{ArcSwap, Guard};
use tokio::sync::{Mutex, Notify, watch};

use super::STORE_DEADLINE;
use crate::metrics::METRICS;
use crate::policy::Policy;
use crate::store::write::POLICY_NOTICE;
use crate::store::{Store, StoreError, within};

/// Bounds how far explain can lag when notices are lost.
const POLL_EVERY: Duration = Duration::from_secs(1);

/// A connection that only listens never learns that its peer is gone, so it is replaced.
const LISTEN_FOR: Duration = Duration::from_secs(600);

pub struct Snapshots {
    store: Store,
    latest: ArcSwap<Policy>,
    pub moved: watch::Sender<()>,
    loads_started: AtomicU64,
    /// The number of the last load that succeeded.
    loaded: Mutex<u64>,
}

impl Snapshots {
    pub fn new(store: Store, empty: Policy) -> Self {
        Self {
            store,
            latest: ArcSwap::from_pointee(empty),
            moved: watch::Sender::new(()),
            loads_started: AtomicU64::new(0),
            loaded: Mutex::new(0),
        }
    }

    /// May lag behind another replica's edit.
    pub fn latest(&self) -> Arc<Policy> {
        self.latest.load_full()
    }

    /// As [`Self::latest`], for a look that does not wait. It writes to nothing that other threads read.
    pub fn glance(&self) -> Guard<Arc<Policy>> {
        self.latest.load()
    }

    /// From a read of the store that began after this call did. Callers that wait together share one.
    pub async fn current(&self) -> Result<Arc<Policy>, StoreError> {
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
    pub async fn follow(&self, heard_other: impl Fn(&str)) {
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
                let _ = tokio::time::timeout(POLL_EVERY, changed.notified()).await;
                if let Err(error) = within(STORE_DEADLINE, self.current()).await {
                    tracing::warn!(%error, "cannot read the policy");
                }
            }
        };
        tokio::join!(listen, load);
    }
}
