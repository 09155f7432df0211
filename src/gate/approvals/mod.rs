//! The daemon's own way to a person: requests, answers and grants.

mod answer;
mod change;
mod continuation;
mod question;
mod settle;
mod waiters;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Gate, GateError};
use crate::auth::{Caller, Role};
use crate::limits;
use crate::policy::{CallerId, Policy};
use crate::store::approvals::{APPROVAL_NOTICE, Approval, ApprovalFilter, Ending, Kind, Request, Status};
use crate::store::grants::{Grant, GrantFilter};
use crate::store::{Connection, StoreError};
pub use answer::AnswerRequest;
pub use continuation::{Continuation, Witness};
pub(super) use question::{Binding, Question};
pub(super) use settle::Held;
pub(super) use waiters::Waiters;

#[derive(Debug, Serialize, ToSchema)]
pub struct ApprovalView {
    #[serde(flatten)]
    pub approval: Approval,
    /// Where a person answers it.
    pub url: String,
    /// Whether it is this token's to answer, while it is pending.
    pub may_answer: bool,
}

/// The request that a decision is waiting on, or was settled by.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ApprovalLink {
    pub id: Uuid,
    pub url: String,
    pub expires_at: DateTime<Utc>,
    /// The reason of the `ask`.
    pub cause: String,
}

impl Gate {
    fn approval_url(&self, id: Uuid) -> String {
        format!("{}/#/approvals/{id}", self.settings.public_url.as_str().trim_end_matches('/'))
    }

    fn link(&self, approval: &Approval) -> ApprovalLink {
        let (id, cause) = (approval.id, approval.request.cause.clone());
        ApprovalLink { id, url: self.approval_url(id), expires_at: approval.expires_at, cause }
    }

    fn view(&self, policy: &Policy, viewer: &Caller, approval: Approval) -> ApprovalView {
        let may_answer =
            answer::refusal(policy, &approval, &viewer.id, viewer.role, &viewer.groups).is_none();
        ApprovalView { url: self.approval_url(approval.id), may_answer, approval }
    }

    pub async fn approval(&self, viewer: &Caller, id: Uuid) -> Result<ApprovalView, GateError> {
        let policy = self.current().await?;
        let approval = self.read(async |store| store.connection().await?.approval(id).await).await?;
        approval
            .map(|approval| self.view(&policy, viewer, approval))
            .filter(|view| viewer.is_admin() || view.may_answer || view.approval.caller == viewer.id)
            .ok_or(GateError::NotFound("approval"))
    }

    /// Newest first: all for an admin, an approver's to answer, and any other caller's own.
    pub async fn approvals(
        &self,
        viewer: &Caller,
        filter: &ApprovalFilter,
        mut before_id: Option<Uuid>,
        limit: usize,
    ) -> Result<Vec<ApprovalView>, GateError> {
        let policy = self.current().await?;
        let answers_for_groups = viewer.role == Role::Approver && !viewer.groups.is_empty();
        let servers = answers_for_groups.then(|| policy.servers(None)).into_iter().flatten();
        let servers: Vec<Uuid> = servers
            .filter(|registered| {
                registered.server.approvers.iter().any(|group| viewer.groups.contains(group))
            })
            .map(|registered| registered.server.id)
            .collect();
        let reach = (!viewer.is_admin()).then_some((&*viewer.id.subject, &servers[..]));
        let is_listed = |view: &ApprovalView| match viewer.role {
            Role::Admin => true,
            Role::Approver => view.may_answer,
            _ => view.approval.caller == viewer.id,
        };
        self.read(async |store| {
            let (mut connection, mut listed) = (store.connection().await?, Vec::new());
            loop {
                let page = connection.approvals(filter, reach, before_id, limit as i64).await?;
                let is_last = page.len() < limit;
                before_id = page.last().map(|approval| approval.id);
                listed.extend(
                    page.into_iter().map(|approval| self.view(&policy, viewer, approval)).filter(is_listed),
                );
                if is_last || listed.len() >= limit {
                    return Ok(listed);
                }
            }
        })
        .await
    }

    /// The caller takes back a request that is pending, or approved and not used.
    pub async fn withdraw(&self, caller: &Caller, id: Uuid) -> Result<(), GateError> {
        self.approval(caller, id).await?;
        let withdrawn = self.read(async |store| {
            let mut write = store.write_transaction().await?;
            let ended = self.end(&mut write, Ending::One(id, None), Status::Withdrawn).await?;
            let withdrawn = !ended.is_empty() || write.withdraw_unused(id).await?;
            if withdrawn {
                write.close_approval(id, None).await?;
            }
            write.commit().await.map(|()| withdrawn)
        });
        if !withdrawn.await? {
            return Err(GateError::Conflict("the request has ended already"));
        }
        self.waiters.wake(id);
        Ok(())
    }

    /// An admin sees all. Anyone else sees those given to them or by them.
    pub async fn grants(
        &self,
        viewer: &Caller,
        filter: &GrantFilter,
        before_id: Option<Uuid>,
        limit: i64,
    ) -> Result<Vec<Grant>, GateError> {
        self.read(async |store| {
            store.connection().await?.grants(filter, party(viewer), before_id, limit).await
        })
        .await
    }

    pub async fn revoke_grant(&self, caller: &Caller, id: Uuid) -> Result<(), GateError> {
        let revoked = self.read(async |store| {
            let mut write = store.write_transaction().await?;
            let revoked = write.revoke_grant(id, party(caller)).await?;
            write.commit().await.map(|()| revoked)
        });
        revoked.await?.then_some(()).ok_or(GateError::NotFound("grant"))
    }

    /// A request that has not been stored yet.
    fn new_approval(&self, caller: &Caller, session_id: Option<String>, request: Request) -> Approval {
        let created_at = chrono::SubsecRound::trunc_subsecs(Utc::now(), 3);
        Approval {
            id: Uuid::now_v7(),
            kind: if request.change.is_some() { Kind::Change } else { Kind::Call },
            status: Status::Pending,
            caller: caller.id.clone(),
            session_id,
            created_at,
            expires_at: created_at + self.settings.approval_ttl,
            ended_at: None,
            request,
            arguments_are_whole: false,
            answer: None,
            decision_id: None,
        }
    }

    /// `write` holds the subject's lock.
    async fn open_request(
        &self,
        write: &mut Connection,
        approval: &Approval,
        binding: &[u8],
        server_id: Option<Uuid>,
        whole_arguments: Option<&str>,
    ) -> Result<(), GateError> {
        if write.pending_ids(&approval.caller).await?.len() >= limits::PENDING_PER_CALLER {
            return Err(GateError::TooManyPending);
        }
        write.insert_approval(approval, binding, server_id, whole_arguments).await?;
        Ok(self.announce(write, approval).await?)
    }

    /// Ends pending requests. Once `write` commits, other replicas wake their held calls and the webhook hears.
    pub(super) async fn end(
        &self,
        write: &mut Connection,
        which: Ending<'_>,
        status: Status,
    ) -> Result<Vec<Approval>, StoreError> {
        let ended = write.end_approvals(which, status).await?;
        for approval in &ended {
            write.notify(&format!("{APPROVAL_NOTICE}{}", approval.id)).await?;
            self.announce(write, approval).await?;
        }
        Ok(ended)
    }

    /// Field by field: arguments, notes and an agent's own words stay out of it.
    async fn announce(&self, write: &mut Connection, approval: &Approval) -> Result<(), StoreError> {
        if !self.settings.announces {
            return Ok(());
        }
        let event = if approval.status == Status::Pending { "requested" } else { approval.status.into() };
        let payload = json!({
            "type": format!("approval.{event}"),
            "timestamp": approval.ended_at.unwrap_or(approval.created_at),
            "data": {
                "id": approval.id,
                "url": self.approval_url(approval.id),
                "kind": approval.kind,
                "status": approval.status,
                "subject": approval.caller.subject,
                "server": approval.request.server,
                "tool": approval.request.tool,
                "cause": approval.request.cause,
                "expires_at": approval.expires_at,
                "answered_by": approval.answer.as_ref().map(|answer| &answer.by.subject),
            },
        });
        write.insert_announcement(payload.to_string()).await
    }
}

fn party(caller: &Caller) -> Option<&CallerId> {
    (!caller.is_admin()).then_some(&caller.id)
}
