//! Who may answer a request, and what an answer does.

use std::time::Duration;

use chrono::Utc;
use serde::Deserialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::ApprovalView;
use super::question::grant_binding;
use crate::auth::{Caller, Role};
use crate::gate::{Gate, GateError, STORE_DEADLINE};
use crate::limits;
use crate::policy::{CallerId, Policy};
use crate::store::approvals::{APPROVAL_NOTICE, Answer, Approval, Ending, Kind, Scope, Status};
use crate::store::grants::Grant;
use crate::store::{Connection, within};
use crate::text::{quoted, visible};

/// A yes given at the last moment still has this long to be picked up.
const LAST_PICK_UP: Duration = Duration::from_secs(60);
/// Nothing tells the daemon that a session has ended.
const SESSION_GRANT_LIFETIME: Duration = Duration::from_secs(86_400);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerRequest {
    answer: Choice,
    #[serde(default)]
    scope: Scope,
    /// How long a grant lasts, such as `1h`. Required with the scope `time`; a session's lasts a day without it.
    ttl: Option<String>,
    /// With a rejection it reaches the model.
    note: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Choice {
    Approve,
    Reject,
}

impl AnswerRequest {
    /// The lifetime of the grant that this answer gives, if it gives one.
    fn grant_lifetime(&self, approval: &Approval) -> Result<Option<Duration>, GateError> {
        let invalid = |why: &str| Err(GateError::Invalid(why.to_owned()));
        let ttl = match (self.scope, &self.ttl) {
            (Scope::Once, None) => return Ok(None),
            (Scope::Once, Some(_)) => return invalid("ttl: it goes with the scope \"time\" or \"session\""),
            _ if self.answer == Choice::Reject => {
                return invalid("scope: a rejection is for this one request");
            }
            _ if approval.kind == Kind::Change => return invalid("scope: a change is granted once"),
            (Scope::Session, _) if approval.session_id.is_none() => {
                return invalid("scope: this request has no session_id; approve it once, or for a time");
            }
            (Scope::Session, None) => return Ok(Some(SESSION_GRANT_LIFETIME)),
            (Scope::Time, None) => return invalid("ttl: the scope \"time\" needs one, such as \"1h\""),
            (_, Some(ttl)) => ttl,
        };
        match humantime::parse_duration(ttl.trim()) {
            Ok(lifetime) if (1..=limits::GRANT_DAYS * 86_400).contains(&lifetime.as_secs()) => {
                Ok(Some(lifetime))
            }
            _ => invalid(&format!(
                "ttl: {} is not a time from 1s to the limit of {}d",
                quoted(ttl),
                limits::GRANT_DAYS
            )),
        }
    }
}

/// Why this person may not answer the request, under the policy as it is now.
pub fn refusal(
    policy: &Policy,
    approval: &Approval,
    by: &CallerId,
    role: Role,
    groups: &[String],
) -> Option<&'static str> {
    let servers = approval.request.readings.iter().filter_map(|reading| policy.by_id(reading.server_id?));
    let mut approvers =
        servers.map(|registered| &registered.server.approvers).filter(|groups| !groups.is_empty());
    let takes_another = approvers.clone().next().is_some();
    match role {
        // By subject alone, so that a token from another issuer does not make someone a second person.
        Role::Admin | Role::Approver if takes_another && by.subject == approval.caller.subject => {
            Some("this server has approvers, so someone other than the caller has to answer")
        }
        Role::Admin => None,
        Role::Approver if approval.kind == Kind::Change => Some("only an admin answers a change of policy"),
        Role::Approver if takes_another => (!approvers
            .all(|needed| needed.iter().any(|group| groups.contains(group))))
        .then_some("it takes an admin, or a member of one of the server's approvers"),
        Role::Approver => (*by != approval.caller)
            .then_some("it takes an admin, or an approver with the caller's own subject"),
        _ => Some("only an approver or an admin answers"),
    }
}

impl Gate {
    pub async fn answer(
        &self,
        caller: &Caller,
        id: Uuid,
        request: &AnswerRequest,
    ) -> Result<ApprovalView, GateError> {
        if request.note.as_ref().is_some_and(|note| note.len() > limits::NOTE_BYTES) {
            return Err(GateError::Invalid(format!(
                "note: longer than the limit of {} bytes",
                limits::NOTE_BYTES
            )));
        }
        let policy = self.current().await?;
        let approval = self.read(async |store| store.connection().await?.approval(id).await).await?;
        let approval = approval.ok_or(GateError::NotFound("approval"))?;
        if let Some(why) = refusal(&policy, &approval, &caller.id, caller.role, &caller.groups) {
            return Err(GateError::NotYours(why));
        }
        if approval.status != Status::Pending {
            return Err(GateError::Ended(approval.status));
        }
        let lifetime = request.grant_lifetime(&approval)?;
        let answer = Answer {
            by: caller.id.clone(),
            role: caller.role,
            groups: caller.groups.to_vec(),
            scope: request.scope,
            note: request
                .note
                .as_deref()
                .filter(|note| !note.is_empty())
                .map(|note| visible(note).into_owned()),
            grant_id: lifetime.map(|_| Uuid::now_v7()),
        };
        let answering = async {
            match (request.answer, &approval.request.change) {
                (Choice::Approve, Some(proposal)) => {
                    self.grant_change(caller, &approval, proposal, &answer).await
                }
                (Choice::Approve, None) => self.approve_call(&policy, id, &answer, lifetime).await,
                (Choice::Reject, _) => {
                    let mut write = self.store.write_transaction().await?;
                    let rejected = self.end_with(&mut write, id, &answer, Status::Rejected).await?;
                    Ok(write.commit().await.map(|()| rejected)?)
                }
            }
        };
        let answered = within(STORE_DEADLINE, answering).await?;
        self.waiters.wake(id);
        Ok(self.view(&policy, caller, answered))
    }

    /// Of two people who answer at once, the second gets the error.
    pub(super) async fn end_with(
        &self,
        write: &mut Connection,
        id: Uuid,
        answer: &Answer,
        status: Status,
    ) -> Result<Approval, GateError> {
        match self.end(write, Ending::One(id, Some(answer)), status).await?.pop() {
            Some(ended) => Ok(ended),
            None => {
                Err(GateError::Ended(write.approval(id).await?.map_or(Status::Expired, |ended| ended.status)))
            }
        }
    }

    async fn approve_call(
        &self,
        policy: &Policy,
        id: Uuid,
        answer: &Answer,
        lifetime: Option<Duration>,
    ) -> Result<Approval, GateError> {
        let mut write = self.store.write_transaction().await?;
        let approved = self.end_with(&mut write, id, answer, Status::Approved).await?;
        let now = Utc::now();
        let last_pick_up = now + LAST_PICK_UP.min(self.settings.approval_ttl);
        write.keep_approval_open(id, approved.expires_at.max(last_pick_up)).await?;
        let mut siblings = Vec::new();
        let readings = &approved.request.readings;
        if let (Some(grant_id), Some(lifetime), Some(first)) = (answer.grant_id, lifetime, readings.first()) {
            let session_id = approved.session_id.clone().filter(|_| answer.scope == Scope::Session);
            let binding = grant_binding(policy, &approved.caller, session_id.as_deref(), readings);
            let grant = Grant {
                id: grant_id,
                issuer: approved.caller.issuer.to_string(),
                subject: approved.caller.subject.to_string(),
                session_id,
                server_id: first.server_id,
                server: first.server.clone(),
                tool: visible(&first.tool).into_owned(),
                fingerprint: first.fingerprint.as_ref().map(ToString::to_string),
                approval_id: id,
                granted_by_issuer: answer.by.issuer.to_string(),
                granted_by_subject: answer.by.subject.to_string(),
                created_at: now,
                expires_at: now + lifetime,
            };
            write.insert_grant(&grant, &binding).await?;
            // The caller's other held calls may be covered now.
            siblings = write.pending_ids(&approved.caller).await?;
            for sibling in &siblings {
                write.notify(&format!("{APPROVAL_NOTICE}{sibling}")).await?;
            }
        }
        write.commit().await?;
        siblings.into_iter().for_each(|sibling| self.waiters.wake(sibling));
        Ok(approved)
    }
}
