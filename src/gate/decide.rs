//! A verdict leaves only after its record is committed, and only if the policy it came from is current
//! (law 6).

use chrono::Utc;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::arguments::Arguments;
use super::recorder::Outcome;
use super::{DECISION_DEADLINE, DecisionRequest, Gate, GateError, OnAsk};
use crate::auth::Caller;
use crate::json::JsonError;
use crate::policy::{self, Permission, Policy, Reason, Step, Verdict};
use crate::store::decisions::{Detail, NewRecord};
use crate::text::visible;

/// The record keeps no more of them, so that it stays bounded.
const RECORDED_STEPS: usize = 16;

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

/// A request that has been checked.
struct Asked<'a> {
    caller: &'a Caller,
    request: &'a DecisionRequest,
    arguments: Arguments,
}

impl Gate {
    /// Fails only on a request that is not well formed. Any other trouble is a denial (law 2).
    pub async fn decide(&self, caller: &Caller, request: &DecisionRequest) -> Result<Decision, JsonError> {
        let asked = Asked { caller, request, arguments: Arguments::of(&request.checked_arguments()?) };
        let decided = tokio::time::timeout(DECISION_DEADLINE, self.decide_and_record(&asked)).await;
        Ok(decided.ok().flatten().unwrap_or_else(|| {
            let policy = self.snapshots.latest();
            let verdict = policy::decide(&policy, &request.call(&caller.id));
            Decision::new(None, &policy, verdict.settled(Permission::Deny, Reason::StoreUnavailable))
        }))
    }

    async fn decide_and_record(&self, asked: &Asked<'_>) -> Option<Decision> {
        let policy = self.snapshots.latest();
        let (decision, record) = asked.judge(&policy);
        if self.recorder.commit(record, Some(policy.revision.id)).await == Outcome::Committed {
            return Some(decision);
        }
        // This snapshot is younger than the request, so it needs no check. A connection that a restart of
        // the database broke gets its second try here too.
        let policy = self.snapshots.current().await.ok()?;
        let (decision, record) = asked.judge(&policy);
        (self.recorder.commit(record, None).await == Outcome::Committed).then_some(decision)
    }

    /// From memory: it may lag, and records nothing.
    pub fn explain(&self, caller: &Caller, request: &DecisionRequest) -> Result<Explanation, JsonError> {
        request.checked_arguments()?;
        let (policy, call) = (self.snapshots.latest(), request.call(&caller.id));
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

    pub async fn report_outcome(&self, caller: &Caller, id: Uuid, success: bool) -> Result<(), GateError> {
        let record = self.read(|store| store.record(id)).await?;
        let record = record
            .filter(|record| record.issuer == *caller.id.issuer && record.subject == *caller.id.subject)
            .ok_or(GateError::NotFound("decision of this caller"))?;
        if record.decision == Permission::Deny.as_str() {
            return Err(GateError::Conflict("the call was denied, so it can have no outcome"));
        }
        match self.read(|store| store.set_outcome(id, success)).await? {
            true => Ok(()),
            false => Err(GateError::Conflict("the opposite outcome was reported already, and stands")),
        }
    }
}

impl Asked<'_> {
    fn judge(&self, policy: &Policy) -> (Decision, NewRecord) {
        let Self { caller, request, arguments } = self;
        let call = request.call(&caller.id);
        let judged = policy::decide(policy, &call);
        let verdict = match (judged.permission, request.on_ask) {
            (Permission::Ask, OnAsk::Deny) => judged.settled(Permission::Deny, Reason::NoApprovalChannel),
            _ => judged,
        };
        let mut steps = if verdict.is_self_evident { Vec::new() } else { policy::explain(policy, &call) };
        steps.truncate(RECORDED_STEPS);
        let detail = Detail {
            named_server: call.server.map(str::to_owned),
            groups: caller.groups.to_vec(),
            arguments_altered: arguments.altered,
            steps,
        };
        let record = NewRecord {
            id: Uuid::now_v7(),
            at: Utc::now(),
            revision: policy.revision.number,
            caller: caller.id.clone(),
            session_id: request.session_id.as_deref().map(|id| visible(id).into_owned()),
            handler: request.handler.id(),
            called: request.tool.shared(),
            server: verdict.server.map(str::to_owned),
            tool: visible(verdict.tool).into_owned(),
            decision: verdict.permission.as_str(),
            reason: verdict.reason.into(),
            arguments_digest: arguments.digest,
            arguments: arguments.copy.clone(),
            detail: detail.stored(),
        };
        (Decision::new(Some(record.id), policy, verdict), record)
    }
}

impl Decision {
    fn new(id: Option<Uuid>, policy: &Policy, verdict: Verdict<'_>) -> Self {
        Self {
            id,
            decision: verdict.permission,
            reason: verdict.reason,
            server: verdict.server.map(str::to_owned),
            tool: verdict.tool.to_owned(),
            message: verdict.message(),
            revision: policy.revision.number,
        }
    }
}
