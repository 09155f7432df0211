//! One decision, from the request to its committed verdict.
//!
//! A verdict leaves only after its record is committed, and only if the policy it came from is current (law 6).

mod conclusion;
mod counting;
mod lately;
mod offline;
mod outcome;
mod outcome_writer;
mod readiness;
mod recorder;

use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::approvals::{Approvals, Resolution, Settlement, Transaction};
use super::call::{CheckedCall, Origin};
use super::editor::Editor;
use super::policy_cache::{PolicyCache, Snapshot, check_not_revoked};
use super::{DECISION_DEADLINE, GateError, rates};
use crate::daemon::auth::Caller;
use crate::daemon::store::calls::CallLinks;
use crate::daemon::store::{Store, StoreError};
use crate::engine::policy::global::RecordedActions;
use crate::engine::policy::{self, Permission};
use crate::protocol::{Decision, DecisionRequest};
use conclusion::conclude;
use lately::Lately;
use outcome_writer::OutcomeWriter;
use recorder::{CommitError, Recorder, WhenFull};

pub struct Decisions {
    store: Store,
    policy: Arc<PolicyCache>,
    approvals: Arc<Approvals>,
    editor: Arc<Editor>,
    recorder: Recorder,
    outcomes: OutcomeWriter,
    lately: Lately,
    /// Probes need no token, so they share one connection.
    probe_turn: Mutex<()>,
}

impl Decisions {
    pub(super) fn start(
        store: &Store,
        policy: &Arc<PolicyCache>,
        approvals: &Arc<Approvals>,
        editor: &Arc<Editor>,
    ) -> Self {
        tokio::spawn(counting::keep_counting_held_calls(store.clone()));
        Self {
            store: store.clone(),
            policy: Arc::clone(policy),
            approvals: Arc::clone(approvals),
            editor: Arc::clone(editor),
            recorder: Recorder::start(store),
            outcomes: OutcomeWriter::start(store),
            lately: Lately::new(),
            probe_turn: Mutex::new(()),
        }
    }

    /// Fails only on a request that is refused: ill formed, revoked or past a limit. Any other trouble is a
    /// denial (law 2). A held call whose future is dropped leaves its approval unused.
    pub async fn decide(
        &self,
        caller: &Caller,
        request: &DecisionRequest,
        origin: Origin<'_>,
    ) -> Result<Decision, GateError> {
        let mut call = CheckedCall::new(caller, request, origin)?;
        let (decision, links) = match self.judge_and_commit(&mut call).await {
            Err(GateError::Store(error)) => (self.deny_unrecorded(&call, error), CallLinks::default()),
            decided => decided?,
        };
        self.lately.note(&call, &decision, links);
        if links.is_whole_call() {
            counting::count(decision.decision, decision.reason);
        }
        Ok(Decision { actions_judged: request.actions.is_some(), ..decision })
    }

    /// Most calls go through the loop once. A call goes round again after it was held, or if its policy or
    /// its counts were stale.
    async fn judge_and_commit(&self, call: &mut CheckedCall<'_>) -> Result<(Decision, CallLinks), GateError> {
        let mut snapshot = Snapshot::Cached(self.policy.latest());
        let mut deadline = Instant::now() + DECISION_DEADLINE;
        let (mut last_wait, mut first_request, mut recalled) = (None, None, None);
        loop {
            // 1. Judge the call.
            check_not_revoked(call.caller, &snapshot)?;
            call.counts = match rates::counts_for(&self.store, &snapshot, call) {
                Some(counts) => by_deadline(deadline, counts).await?,
                None => Vec::new(),
            };
            let call = &*call;
            let verdict = policy::decide(&snapshot, &call.for_engine());
            let actions = RecordedActions::of(&snapshot, &call.for_engine(), &verdict);
            let earlier = recalled
                .get_or_insert_with(|| self.lately.recall(call, &verdict))
                .links(&verdict, first_request);

            // 2. Take an `ask` to the approvals. They keep their own time, since a call may queue there.
            let mut resolution = Resolution::Unanswered;
            if verdict.permission == Permission::Ask {
                resolution =
                    Box::pin(self.approvals.resolve(call, &snapshot, actions.as_ref(), last_wait.as_deref()))
                        .await?;
                deadline = Instant::now() + DECISION_DEADLINE;
            }
            if matches!(resolution, Resolution::Unanswered)
                && call.is_counted(call.request.unheld(verdict).permission)
            {
                resolution = Box::pin(self.approvals.lock_to_count(call, &snapshot)).await?;
                deadline = Instant::now() + DECISION_DEADLINE;
            }

            // 3. Commit the verdict's record.
            let commit_in_group = async |actions, settlement: Option<Settlement>, when_full| {
                let (decision, record) =
                    conclude(Uuid::now_v7(), call, &snapshot, verdict, actions, settlement, earlier);
                let commit = self.recorder.commit(record, snapshot.revision_to_confirm(), when_full);
                by_deadline(deadline, async { Ok(commit.await.map(|links| (decision, links))) }).await
            };
            // Using a yes, counting and recording are one transaction, so each happens once on any replica.
            let commit_alone =
                async |actions, settlement: Option<Settlement>, transaction: Transaction<'_>| {
                    let (id, earlier) = (transaction.decision_id, earlier.with(transaction.earlier));
                    let (decision, mut record) =
                        conclude(id, call, &snapshot, verdict, actions, settlement, earlier);
                    let is_committed =
                        by_deadline(deadline, transaction.commit_with(call, decision.decision, &mut record))
                            .await?;
                    Ok::<_, GateError>(if is_committed {
                        Ok((decision, record.call))
                    } else {
                        Err(CommitError::CountsMoved)
                    })
                };
            let committed = match resolution {
                Resolution::Unanswered => commit_in_group(actions, None, WhenFull::Refuse).await?,
                // A shutdown ends every wait at once, and more calls can be held than the queue takes.
                Resolution::StillPending(settlement) => {
                    commit_in_group(actions, Some(settlement), WhenFull::Wait).await?
                }
                Resolution::Settled(settlement, transaction) => {
                    Box::pin(commit_alone(actions, Some(settlement), transaction)).await?
                }
                Resolution::ToCount(transaction) => {
                    Box::pin(commit_alone(actions, None, transaction)).await?
                }
                Resolution::Stale => Err(CommitError::Stale),
                Resolution::Held(hold) => {
                    drop(snapshot);
                    first_request
                        .get_or_insert(last_wait.insert(self.approvals.wait(call, hold).await).approval);
                    snapshot = Snapshot::Cached(self.policy.latest());
                    deadline = Instant::now() + DECISION_DEADLINE;
                    continue;
                }
            };

            // 4. Answer, or judge once more by the store's own policy. A connection that a restart of the
            // database broke gets its second try in the same way.
            match (committed, &snapshot) {
                (Ok((decision, links)), _) => {
                    match last_wait.filter(|_| verdict.permission != Permission::Ask) {
                        Some(wait) => {
                            return Ok((Box::pin(self.approvals.overtaken(&wait, decision)).await, links));
                        }
                        None => return Ok((decision, links)),
                    }
                }
                (Err(CommitError::CountsMoved), _) => deadline = Instant::now() + DECISION_DEADLINE,
                (Err(CommitError::QueueFull), _) => return Err(GateError::Busy),
                (Err(_), Snapshot::Fresh(_)) => return Err(GateError::Store(StoreError::NotRecorded)),
                (Err(_), Snapshot::Cached(_)) => {
                    snapshot = Snapshot::Fresh(by_deadline(deadline, Box::pin(self.policy.load())).await?);
                }
            }
        }
    }
}

/// It logs nothing: in an outage a line for each decision would bury the recorder's own.
async fn by_deadline<T>(
    deadline: Instant,
    work: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, GateError> {
    let late = Err(StoreError::Timeout(DECISION_DEADLINE));
    timeout_at(deadline, work).await.unwrap_or(late).map_err(GateError::Store)
}
