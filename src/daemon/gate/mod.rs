//! Stands between the routes and the store, with one part for each job. No route reaches the store in another way.

mod approvals;
mod bindings;
mod call;
mod cancellations;
mod decisions;
mod editor;
mod error;
mod explain;
mod fleet;
mod groups;
mod inbox;
mod plan;
mod policy_cache;
mod prompts;
mod queries;
mod rates;
mod servers;
mod sign_ins;
mod status;
mod upstream_logins;
mod waiters;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::auth::{Keyring, Sealer};
use super::budget::BudgetSize;
use super::store::{Store, StoreError, within};
use crate::engine::policy::{DefaultPermission, Policy};
use approvals::Approvals;
pub use call::{Origin, Witness};
use cancellations::Cancellations;
use decisions::Decisions;
use editor::Editor;
pub use editor::{AgentTightening, RevocationTarget};
pub use error::GateError;
use fleet::Fleet;
use inbox::Inbox;
use policy_cache::PolicyCache;
use queries::Queries;
use sign_ins::SignIns;
use upstream_logins::UpstreamLogins;
pub use upstream_logins::{Account, NoToken};

/// How long a decision waits for the store before it is a denial.
const DECISION_DEADLINE: Duration = Duration::from_secs(3);
/// The same for any other request, which is then a 503.
pub const STORE_DEADLINE: Duration = Duration::from_secs(10);

pub struct GateSettings {
    pub unknown_servers: DefaultPermission,
    pub approval_ttl: Duration,
    pub agent_tightening: AgentTightening,
    pub memory_budget: BudgetSize,
    /// Whether messages are kept for a webhook.
    pub has_webhook: bool,
    pub public_url: url::Url,
    pub sealer: Arc<Sealer>,
    pub keyring: Arc<Keyring>,
}

pub struct Gate {
    pub policy: Arc<PolicyCache>,
    pub decisions: Decisions,
    pub approvals: Arc<Approvals>,
    pub editor: Arc<Editor>,
    pub queries: Queries,
    pub sign_ins: SignIns,
    pub upstream_logins: Arc<UpstreamLogins>,
    pub fleet: Fleet,
    pub cancellations: Cancellations,
    /// Cancelled when the daemon starts to shut down.
    pub stopping: CancellationToken,
}

impl Gate {
    /// Loads the policy, and follows the store from then on.
    pub async fn open(store: &Store, settings: &GateSettings) -> Result<Arc<Self>, StoreError> {
        let stopping = CancellationToken::new();
        let policy = Arc::new(PolicyCache::open(store, Policy::new(settings.unknown_servers)).await?);
        let inbox = Arc::new(Inbox::new(settings));
        let editor = Arc::new(Editor::new(store, &policy, &inbox, settings.agent_tightening));
        let approvals =
            Arc::new(Approvals::start(store, &policy, &inbox, &editor, &settings.sealer, &stopping));
        approvals.take_over_pending().await?;
        let gate = Arc::new(Self {
            decisions: Decisions::start(store, &policy, &approvals, &editor),
            queries: Queries::new(store, &policy, &stopping),
            sign_ins: SignIns::new(store),
            upstream_logins: Arc::new(UpstreamLogins::new(store, &policy, &settings.keyring)),
            fleet: Fleet::new(store, &policy),
            cancellations: Cancellations::new(store),
            policy,
            approvals,
            editor,
            stopping,
        });
        let own = Arc::clone(&gate);
        tokio::spawn(async move {
            let follow = own.policy.follow(|notice| inbox.wake_for_notice(notice));
            let both = async { tokio::join!(follow, own.approvals.keep_sweeping()) };
            own.stopping.run_until_cancelled(both).await;
        });
        Ok(gate)
    }
}

/// Gives up on the store after [`STORE_DEADLINE`].
async fn in_time<T>(query: impl Future<Output = Result<T, StoreError>>) -> Result<T, GateError> {
    Ok(within(STORE_DEADLINE, query).await?)
}
