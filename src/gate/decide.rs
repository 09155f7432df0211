//! A verdict leaves only after its record is committed, and only if the policy it came from is current
//! (law 6).

use std::pin::pin;
use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use utoipa::ToSchema;
use uuid::Uuid;

use super::approvals::{ApprovalLink, Binding, Held};
use super::asked::{Asked, Settlement};
use super::recorder::{Guard, Outcome};
use super::revoke::standing;
use super::{DECISION_DEADLINE, DecisionRequest, Gate, GateError};
use crate::auth::Caller;
use crate::json::JsonError;
use crate::metrics::{Counted, METRICS, VerdictLabels};
use crate::policy::{self, Permission, Policy, Reason, Step, Verdict};
use crate::store::decisions::Record;
use crate::store::{StoreError, within};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    /// Of the record. Null only for `store_unavailable`, which has none.
    pub id: Option<Uuid>,
    /// Dispatch on `allow` and on nothing else.
    pub decision: Permission,
    pub reason: Reason,
    /// The reading of the name that gave the answer.
    pub server: Option<String>,
    pub tool: String,
    /// For the model and its user to act on.
    pub message: String,
    pub revision: i64,
    /// The request that the call is waiting on, or whose answer it has picked up.
    pub approval: Option<ApprovalLink>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    pub decision: Permission,
    pub reason: Reason,
    pub server: Option<String>,
    pub tool: String,
    pub message: String,
    pub revision: i64,
    /// Every reading of the name, longest prefix first.
    pub steps: Vec<Step>,
}

/// How often a held call tries to have its last answer recorded.
const LAST_TURNS: u32 = 30;

pub(super) enum Attempt {
    Decided(Decision),
    Held(Box<Held>),
}

impl Gate {
    /// Fails only on a request that is refused: ill formed, revoked or past a limit. Any other trouble is a
    /// denial (law 2). A held call whose future is dropped leaves its approval unused.
    pub async fn decide(&self, caller: &Caller, request: &DecisionRequest) -> Result<Decision, GateError> {
        let asked = Asked::new(caller, request)?;
        let decided = match timeout(DECISION_DEADLINE, pin!(self.at_once(&asked))).await {
            Ok(Ok(Some(decision))) => Ok(decision),
            // Boxed, so that the usual call does not carry its size.
            Ok(Ok(None)) => Box::pin(self.until_settled(&asked)).await,
            Ok(Err(error)) => Err(error),
            Err(_) => Err(GateError::Store(StoreError::Timeout(DECISION_DEADLINE))),
        };
        let decision = match decided {
            Err(GateError::Store(_)) => {
                let policy = self.snapshots.latest();
                let denied = asked.verdict(&policy).settled(Permission::Deny, Reason::StoreUnavailable);
                Decision::new(None, &policy, denied)
            }
            other => other?,
        };
        let labels = VerdictLabels { decision: decision.decision.as_str(), reason: decision.reason.into() };
        METRICS.decisions.get_or_create(&labels).inc();
        Ok(decision)
    }

    /// None for an `ask` that is to be held, or that a yes may settle.
    async fn at_once(&self, asked: &Asked<'_>) -> Result<Option<Decision>, GateError> {
        let policy = self.snapshots.latest();
        match self.record(asked, &policy, Some(policy.revision.id), None).await? {
            Ok(decision) => return Ok(Some(decision)),
            Err(Outcome::MayBeSettled) => return Ok(None),
            Err(_) => {}
        }
        // This snapshot is younger than the request, so it needs no check. A connection that a restart of
        // the database broke gets its second try here too.
        let policy = Box::pin(self.snapshots.current()).await.map_err(GateError::Store)?;
        match self.record(asked, &policy, None, None).await? {
            Ok(decision) => Ok(Some(decision)),
            Err(Outcome::MayBeSettled) => Ok(None),
            Err(_) => Err(GateError::Store(StoreError::NotRecorded)),
        }
    }

    /// Commits the verdict with the next group, if `revision` is still the policy's or is not given.
    async fn record(
        &self,
        asked: &Asked<'_>,
        policy: &Policy,
        revision: Option<Uuid>,
        settlement: Option<Settlement>,
    ) -> Result<Result<Decision, Outcome>, GateError> {
        standing(asked.caller, policy)?;
        let verdict = asked.verdict(policy);
        let is_open_ask = verdict.permission == Permission::Ask && settlement.is_none();
        if is_open_ask && asked.holds(policy) {
            return Ok(Err(Outcome::MayBeSettled));
        }
        let (decision, record) = asked.conclude(Uuid::now_v7(), policy, verdict, settlement);
        Ok(match self.recorder.commit(record, Guard { revision, is_open_ask }).await {
            Outcome::Committed => Ok(decision),
            Outcome::Full => return Err(GateError::Busy),
            other => Err(other),
        })
    }

    async fn until_settled(&self, asked: &Asked<'_>) -> Result<Decision, GateError> {
        let until = Instant::now() + Duration::from_secs(asked.request.wait_seconds);
        // A burst of new requests queues here, and leaves connections for the answers.
        let turn = timeout_at(until.max(Instant::now() + DECISION_DEADLINE), self.request_turns.acquire());
        let turn = turn.await.map_err(|_| GateError::Busy)?;
        let mut attempt = self.afresh(asked, None, until).await?;
        drop(turn);
        loop {
            let mut held = match attempt {
                Attempt::Decided(decision) => return Ok(decision),
                Attempt::Held(held) => held,
            };
            if let Some(decision) = self.wait(asked, &mut held, until).await? {
                return Ok(decision);
            }
            attempt = self.afresh(asked, Some((held.id, held.binding)), until).await?;
        }
    }

    /// Decides from a policy that is younger than this call, so a held call is never released on an old one.
    async fn afresh(
        &self,
        asked: &Asked<'_>,
        joined: Option<(Uuid, Binding)>,
        until: Instant,
    ) -> Result<Attempt, GateError> {
        let attempt = async {
            let policy = self.snapshots.current().await?;
            standing(asked.caller, &policy)?;
            if asked.verdict(&policy).permission == Permission::Ask {
                let may_wait = Instant::now() < until && !self.stopping.is_cancelled();
                return self.settle(asked, &policy, joined, may_wait).await;
            }
            let recorded = self.record(asked, &policy, None, None).await?;
            Ok(Attempt::Decided(recorded.map_err(|_| StoreError::NotRecorded)?))
        };
        Box::pin(within(DECISION_DEADLINE, attempt)).await
    }

    /// Waits with no connection. Gives `approval_pending` when the time is up, or None when there is news.
    async fn wait(
        &self,
        asked: &Asked<'_>,
        held: &mut Held,
        until: Instant,
    ) -> Result<Option<Decision>, GateError> {
        let mut policy_changes = self.policy_changes();
        let _counted = Counted::in_gauge(&METRICS.held_calls);
        let (mut is_time_up, mut refused_turns) = (false, 0);
        loop {
            let policy = self.snapshots.latest();
            standing(asked.caller, &policy)?;
            if !asked.still_asks(&policy, &held.binding) {
                return Ok(None);
            }
            if is_time_up {
                // In a group, since a shutdown ends every wait at once.
                let pending =
                    self.record(asked, &policy, Some(policy.revision.id), Some(held.pending.clone()));
                return match Box::pin(within(DECISION_DEADLINE, pending)).await {
                    // More calls can be held than the recorder's queue takes.
                    Err(GateError::Busy) if refused_turns < LAST_TURNS => {
                        refused_turns += 1;
                        sleep(DECISION_DEADLINE / LAST_TURNS).await;
                        continue;
                    }
                    recorded => Ok(recorded?.ok()),
                };
            }
            drop(policy);
            tokio::select! {
                biased;
                () = held.waiter.woken() => return Ok(None),
                () = sleep((held.expires_at - Utc::now()).to_std().unwrap_or_default()) => return Ok(None),
                () = sleep_until(until) => is_time_up = true,
                () = self.stopping.cancelled() => is_time_up = true,
                _ = policy_changes.changed() => {}
            }
        }
    }

    /// From memory: it may lag, and records nothing.
    pub fn explain(&self, caller: &Caller, request: &DecisionRequest) -> Result<Explanation, JsonError> {
        let arguments = request.checked_arguments()?;
        let (policy, call) = (self.snapshots.glance(), request.call(caller, &arguments));
        let verdict = policy::decide(&policy, &call);
        let Decision { decision, reason, server, tool, message, revision, .. } =
            Decision::new(None, &policy, verdict);
        Ok(Explanation {
            decision,
            reason,
            server,
            tool,
            message,
            revision,
            steps: policy::explain(&policy, &call),
        })
    }

    pub(super) async fn own_record(&self, caller: &Caller, id: Uuid) -> Result<Record, GateError> {
        let record = self.read(|store| store.record(id)).await?;
        record
            .filter(|record| record.issuer == *caller.id.issuer && record.subject == *caller.id.subject)
            .ok_or(GateError::NotFound("decision of this caller"))
    }

    pub async fn report_outcome(&self, caller: &Caller, id: Uuid, success: bool) -> Result<(), GateError> {
        let record = self.own_record(caller, id).await?;
        if record.decision == Permission::Deny.as_str() {
            return Err(GateError::Conflict("the call was denied, so it can have no outcome"));
        }
        if !self.read(|store| store.set_outcome(id, success)).await? {
            return Err(GateError::Conflict("the opposite outcome was reported already, and stands"));
        }
        if record.detail.approval_id.is_some() {
            // The call has run, so no proxy is still to see it.
            self.read(async |store| store.connection().await?.drop_tickets_of(id).await).await?;
        }
        // Only the record of an approved call names any.
        match (success, &record.detail.unpinned[..]) {
            (true, unpinned @ [_, ..]) => self.pin_for_caller(caller, unpinned).await,
            _ => Ok(()),
        }
    }
}

impl Decision {
    pub(super) fn new(id: Option<Uuid>, policy: &Policy, verdict: Verdict<'_>) -> Self {
        Self {
            id,
            decision: verdict.permission,
            reason: verdict.reason,
            server: verdict.server.map(str::to_owned),
            tool: verdict.tool.to_owned(),
            message: verdict.message(),
            revision: policy.revision.number,
            approval: None,
        }
    }
}
