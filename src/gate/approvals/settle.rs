//! Step 4 of a decision: an `ask` meets the approval, ticket or grant that settles it, or becomes a request.
//!
//! Using a yes and recording the verdict are one transaction, so a yes is used once on any replica.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::answer;
use super::continuation::continuation_binding;
use super::question::{Binding, Question, grant_binding};
use super::waiters::Waiter;
use crate::gate::asked::{Asked, Settlement};
use crate::gate::decide::Attempt;
use crate::gate::pins::definition_of;
use crate::gate::{Gate, GateError};
use crate::policy::definition::differences;
use crate::policy::{Permission, Policy, Reason};
use crate::store::approvals::{Approval, Ending, Request, Status};
use crate::store::decisions::Unpinned;
use crate::store::grants::Ticket;
use crate::store::{Connection, StoreError};
use crate::text::{head, visible};

/// Long enough for a runtime to get from its hook to the call, with its own prompt in between.
const TICKET_LIFETIME: Duration = Duration::from_secs(120);

/// A call that waits on a pending request.
pub(in crate::gate) struct Held {
    pub id: Uuid,
    pub binding: Binding,
    pub expires_at: DateTime<Utc>,
    pub waiter: Waiter,
    /// What to answer if the wait runs out.
    pub pending: Settlement,
}

struct Settling<'a> {
    gate: &'a Gate,
    asked: &'a Asked<'a>,
    policy: &'a Policy,
    question: Question<'a>,
    binding: Binding,
    write: Connection,
    decision_id: Uuid,
}

impl Gate {
    /// `policy` is younger than the request, and its verdict is `ask`. `joined` is the request that this
    /// call has been waiting on.
    pub(in crate::gate) async fn settle(
        &self,
        asked: &Asked<'_>,
        policy: &Policy,
        joined: Option<(Uuid, Binding)>,
        may_wait: bool,
    ) -> Result<Attempt, GateError> {
        let question = Question::of(policy, &asked.call());
        let binding = asked.approval_binding(&question);
        let mut write = self.store.write_transaction().await?;
        write.lock_subject(&asked.caller.id.subject).await?;
        let settling =
            Settling { gate: self, asked, policy, question, binding, write, decision_id: Uuid::now_v7() };
        settling.run(joined.filter(|(_, then)| *then == binding).map(|(id, _)| id), may_wait).await
    }
}

impl Settling<'_> {
    async fn run(mut self, joined: Option<Uuid>, may_wait: bool) -> Result<Attempt, GateError> {
        let subject = &self.asked.caller.id.subject;
        let open = self.write.open_approval(subject, &self.binding).await?;
        // Another call that waited with this one may have picked up the refusal already.
        let closed = match joined.filter(|id| open.as_ref().is_none_or(|open| open.id != *id)) {
            Some(id) => self.write.approval(id).await?.filter(|closed| closed.status != Status::Approved),
            None => None,
        };
        let pending = match closed.or(open) {
            Some(approval) if approval.status == Status::Pending => Some(approval),
            Some(approval) => match self.pick_up(&approval).await? {
                Some(settlement) => return self.finish(Some(settlement)).await,
                None => None,
            },
            None => None,
        };
        if let Some(settlement) = self.earlier_yes(pending.as_ref()).await? {
            return self.finish(Some(settlement)).await;
        }
        if !self.asked.holds(self.policy) {
            return self.finish(None).await;
        }
        let approval = match pending {
            Some(approval) => approval,
            None => self.request().await?,
        };
        let pending = self.pending(&approval);
        if !may_wait {
            return self.finish(Some(pending)).await;
        }
        // Before the commit, while the row is locked, so that no answer can come first.
        let waiter = self.gate.waiters.wait_on(approval.id);
        self.write.commit().await?;
        let (id, expires_at) = (approval.id, approval.expires_at);
        Ok(Attempt::Held(Box::new(Held { id, binding: self.binding, expires_at, waiter, pending })))
    }

    /// None for a yes that no longer counts: the server has since been given approvers that its giver is not among.
    async fn pick_up(&mut self, approval: &Approval) -> Result<Option<Settlement>, StoreError> {
        let answer = approval.answer.as_ref();
        let is_yes = approval.status == Status::Approved
            && answer.is_some_and(|it| {
                answer::refusal(self.policy, approval, &it.by, it.role, &it.groups).is_none()
            });
        self.write.close_approval(approval.id, is_yes.then_some(self.decision_id)).await?;
        let link = Some(self.gate.link(approval));
        let refused = |reason, more| Settlement {
            more,
            link: link.clone(),
            ..Settlement::new(Permission::Deny, reason)
        };
        Ok(match approval.status {
            Status::Approved if is_yes => {
                self.leave_ticket(approval.id).await?;
                Some(Settlement { link, ..self.approved(approval.id, None) })
            }
            Status::Approved => None,
            Status::Rejected => {
                let note = answer.and_then(|answer| answer.note.as_deref());
                Some(refused(
                    Reason::Rejected,
                    note.map(|note| format!("The person who answered says: {note}")),
                ))
            }
            Status::Withdrawn => Some(refused(Reason::Rejected, Some("The request was withdrawn.".into()))),
            Status::Pending | Status::Expired | Status::Lapsed => Some(refused(Reason::Expired, None)),
        })
    }

    async fn earlier_yes(&mut self, pending: Option<&Approval>) -> Result<Option<Settlement>, StoreError> {
        let (caller, request) = (&self.asked.caller.id, self.asked.request);
        if let Some(continues) = &request.continues
            && let ticket = continuation_binding(&self.question_digest(), request.witness, continues)
            && let Some(approval) = self.write.redeem_ticket(&caller.subject, &ticket).await?
        {
            return Ok(Some(self.approved(approval, None)));
        }
        if request.is_from_proxy()
            && let [ticket] = self.question.ticket_bindings(self.policy, &self.asked.arguments.digest)[..]
            && let Some(approval) = self.write.redeem_ticket(&caller.subject, &ticket).await?
        {
            self.answer_with(pending, approval).await?;
            return Ok(Some(self.approved(approval, None)));
        }
        if !self.question.is_grantable() {
            return Ok(None);
        }
        let [any_session, this_session] = [None, self.asked.session_id.as_deref()]
            .map(|session| grant_binding(self.policy, caller, session, &self.question.readings));
        let Some(grant) = self.write.grant(&caller.subject, [&any_session, &this_session]).await? else {
            return Ok(None);
        };
        self.answer_with(pending, grant.approval_id).await?;
        self.leave_ticket(grant.approval_id).await?;
        Ok(Some(self.approved(grant.approval_id, Some(grant.id))))
    }

    /// A request that an earlier yes has made needless leaves the inbox, and cannot release a second call.
    async fn answer_with(&mut self, pending: Option<&Approval>, earlier: Uuid) -> Result<(), StoreError> {
        let Some(pending) = pending else { return Ok(()) };
        let answer = self.write.approval(earlier).await?.and_then(|earlier| earlier.answer);
        self.gate.end(&mut self.write, Ending::One(pending.id, answer.as_ref()), Status::Approved).await?;
        self.write.close_approval(pending.id, Some(self.decision_id)).await
    }

    /// So that the proxy behind a hook does not ask the person a second time.
    async fn leave_ticket(&mut self, approval_id: Uuid) -> Result<(), StoreError> {
        if self.asked.request.is_from_proxy() {
            return Ok(());
        }
        let (caller, expires_at) = (self.question.caller, Utc::now() + TICKET_LIFETIME);
        let ticket = Ticket { decision_id: self.decision_id, approval_id, caller, expires_at };
        for binding in self.question.ticket_bindings(self.policy, &self.asked.arguments.digest) {
            self.write.insert_ticket(&ticket, &binding).await?;
        }
        Ok(())
    }

    fn approved(&self, approval: Uuid, grant: Option<Uuid>) -> Settlement {
        let reviewed = self.question.readings.iter().filter(|reading| reading.review.is_some());
        let unpinned = reviewed.filter_map(|reading| {
            let (tool, fingerprint) = (reading.tool.clone(), reading.fingerprint.clone());
            Some(Unpinned { server_id: reading.server_id?, tool, fingerprint })
        });
        let (approval, unpinned) = (Some(approval), unpinned.collect());
        let continuable = Some(self.question_digest());
        Settlement {
            approval,
            grant,
            unpinned,
            continuable,
            ..Settlement::new(Permission::Allow, Reason::Approved)
        }
    }

    fn question_digest(&self) -> String {
        self.question.digest(
            self.policy,
            self.asked.request.session_id.as_deref(),
            &self.asked.arguments.digest,
        )
    }

    fn pending(&self, approval: &Approval) -> Settlement {
        let link = self.gate.link(approval);
        let more = format!(
            "{} Ask the user to answer at {}, then make the same call again.",
            approval.request.message, link.url
        );
        Settlement {
            more: Some(more),
            link: Some(link),
            ..Settlement::new(Permission::Deny, Reason::ApprovalPending)
        }
    }

    async fn request(&mut self) -> Result<Approval, GateError> {
        let Asked { caller, request, arguments, .. } = self.asked;
        let cause = self.question.cause().ok_or(GateError::Conflict("nothing about this call asks"))?;
        let mut readings = self.question.readings.clone();
        for reading in readings.iter_mut().filter(|reading| reading.review.is_some()) {
            let (Some(id), Some(fingerprint)) = (reading.server_id, &reading.fingerprint) else { continue };
            let Some((_, definition)) =
                definition_of(&mut self.write, self.policy, id, &reading.tool, fingerprint).await?
            else {
                continue;
            };
            let pinned =
                self.write.pinned_definitions(id, &caller.id, Some(&reading.tool)).await?.pop_first();
            reading.changes =
                pinned.map(|(_, before)| differences(&before, definition.get())).unwrap_or_default();
            reading.definition = Some(definition);
        }
        let changed: Vec<_> =
            readings.iter().flat_map(|it| &it.changes).map(|it| head(&it.field, 80)).take(8).collect();
        let message = match changed.is_empty() {
            true => cause.message(),
            false => format!("{} What changed: {}.", cause.message(), changed.join(", ")),
        };
        // The server with approvers, if one has any, since their list of requests goes by it.
        let servers = self.question.judged.iter().filter_map(|judged| Some(&judged.registered?.server));
        let server_id = servers.min_by_key(|server| server.approvers.is_empty()).map(|server| server.id);
        let request = Request {
            groups: caller.groups.to_vec(),
            handler: Some(request.handler.id().to_owned()),
            server: cause.server.map(str::to_owned),
            tool: Some(cause.tool.to_owned()),
            cause: <&str>::from(cause.reason).to_owned(),
            message,
            arguments: RawValue::from_string(visible(&arguments.copy).into_owned()).unwrap_or_default(),
            readings,
            change: None,
        };
        let approval =
            self.gate.new_approval(caller, self.asked.session_id.as_deref().map(str::to_owned), request);
        let whole = self.asked.parsed.canonical();
        self.gate
            .open_request(&mut self.write, &approval, &self.binding, server_id, Some(&visible(&whole)))
            .await?;
        Ok(approval)
    }

    async fn finish(mut self, settlement: Option<Settlement>) -> Result<Attempt, GateError> {
        let (decision, record) =
            self.asked.conclude(self.decision_id, self.policy, self.asked.verdict(self.policy), settlement);
        self.write.insert_records(&[&record], None, &[]).await?;
        self.write.commit().await?;
        Ok(Attempt::Decided(decision))
    }
}
