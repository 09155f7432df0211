//! The daemon's own way to a person: requests, answers and grants.

mod always;
mod answer;
mod change;
mod continuation;
mod grants;
mod hold;
mod lasting;
mod lookups;
mod question;
mod request;
mod resolve;
mod sealing;
mod settlement;
mod sweep;

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::editor::Editor;
use super::inbox::Inbox;
use super::policy_cache::PolicyCache;
use super::{GateError, in_time};
use crate::daemon::auth::{Caller, Sealer};
use crate::daemon::budget::current;
use crate::daemon::store::Store;
use crate::daemon::store::approvals::{Approval, Whose};
use crate::engine::policy::Policy;
use crate::protocol::{ApprovalFilter, ApprovalKind, ApprovalStatus, ApprovalView, Record, Role};
use lasting::Always;
use lookups::Lookups;
pub(super) use resolve::{Resolution, Transaction};
pub(super) use settlement::Settlement;

/// How many new asks are resolved, or calls counted, at once. The pool has more connections, so a burst leaves some for the answers.
const TURNS: usize = 5;
/// Of a request's exact call: the database's, the driver's, the decoded one and the answer's.
const COPIES_WHEN_READ: usize = 4;

pub struct Approvals {
    store: Store,
    policy: Arc<PolicyCache>,
    inbox: Arc<Inbox>,
    editor: Arc<Editor>,
    sealer: Arc<Sealer>,
    lookups: Lookups,
    turns: Semaphore,
    stopping: CancellationToken,
}

fn is_own(viewer: &Caller, request: &ApprovalView) -> bool {
    match viewer.role {
        Role::Issuer => *request.caller.issuer == viewer.id.realm(),
        _ => request.caller == viewer.id,
    }
}

impl Approvals {
    pub(super) fn start(
        store: &Store,
        policy: &Arc<PolicyCache>,
        inbox: &Arc<Inbox>,
        editor: &Arc<Editor>,
        sealer: &Arc<Sealer>,
        stopping: &CancellationToken,
    ) -> Self {
        Self {
            store: store.clone(),
            policy: Arc::clone(policy),
            inbox: Arc::clone(inbox),
            editor: Arc::clone(editor),
            sealer: Arc::clone(sealer),
            lookups: Lookups::start(store),
            turns: Semaphore::new(TURNS),
            stopping: stopping.clone(),
        }
    }

    pub async fn get(&self, viewer: &Caller, id: Uuid) -> Result<ApprovalView, GateError> {
        let policy = self.policy.current().await?;
        let approval = self.find(id).await?;
        approval
            .map(|approval| self.view(&policy, viewer, approval))
            .filter(|view| viewer.is_admin() || view.may_answer || is_own(viewer, view))
            .ok_or(GateError::NotFound("approval"))
    }

    /// Newest first: all for an admin, an approver's to answer, an issuer's users', and any other caller's own.
    pub async fn list(
        &self,
        viewer: &Caller,
        filter: &ApprovalFilter,
        mut before_id: Option<Uuid>,
        limit: usize,
    ) -> Result<Vec<ApprovalView>, GateError> {
        let policy = self.policy.current().await?;
        let answers_for_groups = viewer.role == Role::Approver && !viewer.groups.is_empty();
        let servers = answers_for_groups.then(|| policy.servers(None)).into_iter().flatten();
        let servers: Vec<Uuid> = servers
            .filter(|registered| {
                registered.server.approvers.iter().any(|group| viewer.groups.contains(group))
            })
            .map(|registered| registered.server.id)
            .collect();
        let realm = viewer.id.realm();
        let visible_to = match viewer.role {
            Role::Admin => Whose::Anyones,
            Role::Issuer => Whose::UnderIssuer(&realm),
            _ => Whose::OfSubjectOrServers(&viewer.id.subject, &servers),
        };
        let is_listed = |view: &ApprovalView| match viewer.role {
            Role::Admin => true,
            Role::Approver => view.may_answer,
            _ => is_own(viewer, view),
        };
        in_time(async {
            let (mut connection, mut listed) = (self.store.connection().await?, Vec::new());
            loop {
                let page = connection.approvals(filter, visible_to, before_id, limit as i64).await?;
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
        self.get(caller, id).await?;
        let withdrawn = in_time(async {
            let mut write = self.store.write_transaction().await?;
            let withdrawn = self.inbox.take_back(&mut write, id, ApprovalStatus::Withdrawn).await?;
            write.commit().await.map(|()| withdrawn)
        });
        if !withdrawn.await? {
            return Err(GateError::Conflict("the request has ended already"));
        }
        self.inbox.waiters.wake(id);
        Ok(())
    }

    /// Someone who does not read everything sees their own records, and those that a request which they may see
    /// has released.
    pub async fn check_may_see(&self, viewer: &Caller, record: &Record) -> Result<(), GateError> {
        let is_own = record.issuer == *viewer.id.issuer && record.subject == *viewer.id.subject;
        let may_see = viewer.reads_everything() || is_own || self.has_released(viewer, record).await?;
        may_see.then_some(()).ok_or(GateError::NotFound("decision"))
    }

    async fn has_released(&self, viewer: &Caller, record: &Record) -> Result<bool, GateError> {
        let Some(id) = record.detail.approval_id else { return Ok(false) };
        match self.get(viewer, id).await {
            Err(GateError::NotFound(_)) => Ok(false),
            view => Ok(view?.decision_id == Some(record.id)),
        }
    }

    async fn find(&self, id: Uuid) -> Result<Option<Approval>, GateError> {
        let bytes = in_time(async { self.store.connection().await?.exact_call_bytes(id).await }).await?;
        current::need(bytes * COPIES_WHEN_READ).await?;
        in_time(async { self.store.connection().await?.approval(id).await }).await
    }

    fn view(&self, policy: &Policy, viewer: &Caller, mut approval: Approval) -> ApprovalView {
        let by = answer::answerer(viewer, None);
        let may_answer =
            answer::check_may_answer(policy, &approval, &by, viewer.role, &viewer.groups).is_ok();
        let is_pending = approval.status == ApprovalStatus::Pending;
        let always = (is_pending && approval.kind == ApprovalKind::Call).then(|| {
            let always = Always::of(policy, &approval)?;
            match (viewer.is_admin(), may_answer) {
                (true, true) => Ok(always.offer()),
                (true, false) => Err("Someone else has to answer this request."),
                (false, _) => Err("Only an admin can answer \"always\"."),
            }
        });
        let arguments_are_whole = self.unseal(&mut approval);
        ApprovalView {
            may_answer,
            scopes: if is_pending { lasting::scopes(policy, &approval) } else { Vec::new() },
            why_not_always: always.as_ref().and_then(|always| always.as_ref().err()).map(ToString::to_string),
            always: always.and_then(Result::ok),
            url: self.inbox.url_of(approval.id),
            id: approval.id,
            kind: approval.kind,
            status: approval.status,
            caller: approval.caller,
            session_id: approval.session_id,
            created_at: approval.created_at,
            expires_at: approval.expires_at,
            ended_at: approval.ended_at,
            groups: approval.request.groups,
            handler: approval.request.handler,
            server: approval.request.server,
            tool: approval.request.tool,
            cause: approval.request.cause,
            message: approval.request.message,
            arguments: approval.request.arguments,
            readings: approval.request.readings,
            actions: approval.request.actions,
            change: approval.request.change,
            arguments_are_whole,
            answer: approval.answer,
            decision_id: approval.decision_id,
        }
    }
}
