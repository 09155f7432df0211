//! An `ask` meets the answer, ticket or grant that settles it, or becomes a request.

use std::time::Duration;

use chrono::Utc;
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::answer::check_may_answer;
use super::continuation::continuation_binding;
use super::grants::covering_grants;
use super::hold::{Hold, Wait, WaitEnd};
use super::question::Question;
use super::request::DraftRequest;
use super::settlement::Remark;
use super::{Approvals, Settlement};
use crate::daemon::gate::call::CheckedCall;
use crate::daemon::gate::policy_cache::Snapshot;
use crate::daemon::gate::{DECISION_DEADLINE, GateError, rates};
use crate::daemon::store::approvals::{Approval, Ending};
use crate::daemon::store::calls::CallLinks;
use crate::daemon::store::decisions::NewRecord;
use crate::daemon::store::tickets::Ticket;
use crate::daemon::store::{Connection, StoreError, within};
use crate::engine::policy::global::RecordedActions;
use crate::engine::policy::{Permission, Policy, Reason};
use crate::protocol::{ApprovalAnswer, ApprovalStatus};

/// Long enough for a runtime to get from its hook to the call, with its own prompt in between.
const TICKET_LIFETIME: Duration = Duration::from_secs(120);

pub enum Resolution<'a> {
    /// Nobody has answered it, and it is not to be put to anyone here.
    Unanswered,
    /// It was held, and the caller's time ran out first.
    StillPending(Settlement),
    /// This holds only if the transaction is committed.
    Settled(Settlement, Transaction<'a>),
    /// It needs no answer from here, and has to be counted.
    ToCount(Transaction<'a>),
    /// It waits on a pending request.
    Held(Box<Hold>),
    /// The policy has moved, and nothing was written.
    Stale,
}

/// Holds its subject's lock. It may have used up a yes, or opened a request, for the decision with this id.
pub struct Transaction<'a> {
    pub decision_id: Uuid,
    /// The request or the ticket that showed this call to have been judged before.
    pub earlier: CallLinks,
    write: Connection,
    _turn: Option<SemaphorePermit<'a>>,
}

impl Transaction<'_> {
    /// Returns false, and commits nothing, if the counts that the call was judged by no longer hold.
    pub(in crate::daemon::gate) async fn commit_with(
        mut self,
        call: &CheckedCall<'_>,
        answer: Permission,
        record: &mut NewRecord,
    ) -> Result<bool, StoreError> {
        let commit = async {
            if call.is_counted(answer) && !rates::add(&mut self.write, call, record.id, answer).await? {
                return Ok(false);
            }
            self.write.insert_linked_records(&mut [record], None).await?;
            self.write.commit().await.map(|()| true)
        };
        commit.await.inspect_err(|error| tracing::error!(%error, "cannot record a decision"))
    }
}

impl Approvals {
    /// The verdict of `snapshot` on the call is `ask`. `last_wait` is given if the call has just been held.
    pub(in crate::daemon::gate) async fn resolve(
        &self,
        call: &CheckedCall<'_>,
        snapshot: &Snapshot,
        actions: Option<&RecordedActions>,
        last_wait: Option<&Wait>,
    ) -> Result<Resolution<'_>, GateError> {
        let question = Question::of(snapshot, call);
        let joined = last_wait.filter(|wait| wait.binding == question.approval_binding());
        if let Some(Wait { end: WaitEnd::TimeUp(pending), .. }) = joined {
            return Ok(Resolution::StillPending(Settlement::clone(pending)));
        }
        let draft = question
            .is_to_be_held()
            .then(|| self.draft_request(snapshot, call, &question, actions))
            .transpose()?;
        let turn = match last_wait {
            Some(_) => None,
            None if question.is_to_be_held() || self.may_have_answer(call).await? => {
                Some(self.take_turn(call).await?)
            }
            None => return Ok(Resolution::Unanswered),
        };
        let resolve = async {
            let Some(transaction) = self.begin(call, snapshot, turn).await? else {
                return Ok(Resolution::Stale);
            };
            let resolver = Resolver { approvals: self, call, policy: snapshot, question, transaction };
            resolver.resolve(joined.map(|wait| wait.approval), draft).await
        };
        // It is large, and thousands of calls can be waiting for their turn.
        within(DECISION_DEADLINE, Box::pin(resolve)).await
    }

    /// For a call that is let through with no approval, and counts against a rate.
    pub(in crate::daemon::gate) async fn lock_to_count(
        &self,
        call: &CheckedCall<'_>,
        snapshot: &Snapshot,
    ) -> Result<Resolution<'_>, GateError> {
        let turn = self.take_turn(call).await?;
        let transaction = within(DECISION_DEADLINE, self.begin(call, snapshot, Some(turn))).await?;
        Ok(transaction.map_or(Resolution::Stale, Resolution::ToCount))
    }

    /// `None` if the policy has moved.
    async fn begin<'a>(
        &self,
        call: &CheckedCall<'_>,
        snapshot: &Snapshot,
        turn: Option<SemaphorePermit<'a>>,
    ) -> Result<Option<Transaction<'a>>, StoreError> {
        let mut write = self.store.write_transaction().await?;
        write.lock_subject(&call.caller.id.subject).await?;
        if let Some(revision) = snapshot.revision_to_confirm()
            && write.revision().await?.id != revision
        {
            return Ok(None);
        }
        Ok(Some(Transaction {
            decision_id: Uuid::now_v7(),
            earlier: CallLinks::default(),
            write,
            _turn: turn,
        }))
    }

    async fn may_have_answer(&self, call: &CheckedCall<'_>) -> Result<bool, GateError> {
        let look = self.lookups.may_have_answer(&call.caller.id);
        within(DECISION_DEADLINE, look).await.map_err(GateError::Store)
    }

    async fn take_turn(&self, call: &CheckedCall<'_>) -> Result<SemaphorePermit<'_>, GateError> {
        let deadline = call.waits_until.max(Instant::now() + DECISION_DEADLINE);
        timeout_at(deadline, self.turns.acquire()).await.ok().and_then(Result::ok).ok_or(GateError::Busy)
    }
}

/// One `ask`, under its subject's lock.
struct Resolver<'a, 'c> {
    approvals: &'a Approvals,
    call: &'c CheckedCall<'c>,
    policy: &'c Policy,
    question: Question<'c>,
    transaction: Transaction<'a>,
}

impl<'a> Resolver<'a, '_> {
    /// `joined` is the request that this call has been waiting on. There is a `draft` if the call is to be held.
    async fn resolve(
        mut self,
        joined: Option<Uuid>,
        draft: Option<DraftRequest>,
    ) -> Result<Resolution<'a>, GateError> {
        let pending = match self.find_request(joined).await? {
            Some(approval) if approval.status == ApprovalStatus::Pending => Some(approval),
            Some(ended) => match self.pick_up(&ended).await? {
                Some(settlement) => return Ok(Resolution::Settled(settlement, self.transaction)),
                None => None,
            },
            None => None,
        };
        if let Some(settlement) = self.use_earlier_yes(pending.as_ref()).await? {
            return Ok(Resolution::Settled(settlement, self.transaction));
        }
        let Self { approvals, call, policy, question, mut transaction } = self;
        let Some(draft) = draft else {
            transaction.write.commit().await?;
            return Ok(Resolution::Unanswered);
        };
        let approval = match pending {
            Some(approval) => approval,
            None => approvals.open_request(&mut transaction.write, policy, &question, draft).await?,
        };
        let pending = Settlement::pending(approvals.inbox.link(&approval), &approval.request.message);
        if Instant::now() >= call.waits_until || approvals.stopping.is_cancelled() {
            return Ok(Resolution::Settled(pending, transaction));
        }
        // Before the commit, while the row is locked, so that no answer can come first.
        let waiter = approvals.inbox.waiters.wait_on(approval.id);
        transaction.write.commit().await?;
        let (binding, expires_at) = (question.approval_binding(), approval.expires_at);
        Ok(Resolution::Held(Box::new(Hold { approval: approval.id, binding, expires_at, waiter, pending })))
    }

    /// The request that this call repeats.
    async fn find_request(&mut self, joined: Option<Uuid>) -> Result<Option<Approval>, StoreError> {
        let write = &mut self.transaction.write;
        let open =
            write.open_approval(&self.call.caller.id.subject, &self.question.approval_binding()).await?;
        // Another call that waited with this one may have picked up the refusal already.
        let refused = match joined.filter(|id| open.as_ref().is_none_or(|open| open.id != *id)) {
            Some(id) => write
                .approval(id)
                .await?
                .filter(|closed| !matches!(closed.status, ApprovalStatus::Approved | ApprovalStatus::Lapsed)),
            None => None,
        };
        let request = refused.or(open);
        self.transaction.earlier.repeats = request.as_ref().map(|request| request.id);
        Ok(request)
    }

    /// None for a yes that no longer counts: its grant has ended, or the server has since been given approvers that
    /// its giver is not among.
    async fn pick_up(&mut self, approval: &Approval) -> Result<Option<Settlement>, StoreError> {
        let answer = approval.answer.as_ref();
        let grant = match answer.and_then(|answer| answer.grant_id) {
            Some(id) => self.transaction.write.grant(id).await?,
            None => None,
        };
        let is_yes = approval.status == ApprovalStatus::Approved
            && answer.is_some_and(|it| {
                it.grant_id.is_some() == grant.is_some()
                    && check_may_answer(self.policy, approval, &it.by, it.role, &it.groups).is_ok()
            });
        let released = is_yes.then_some(self.transaction.decision_id);
        self.transaction.write.close_approval(approval.id, released).await?;
        let link = self.approvals.inbox.link(approval);
        Ok(match approval.status {
            ApprovalStatus::Approved if is_yes => {
                // Revoking a grant voids the tickets that have its request's id.
                self.leave_ticket(grant.map_or(approval.id, |grant| grant.approval_id)).await?;
                Some(Settlement { link: Some(link), ..self.approved(approval.id) })
            }
            ApprovalStatus::Approved => None,
            ApprovalStatus::Rejected => {
                let note = answer.and_then(|answer| answer.note.as_deref()).map(|it| Remark::Note(it.into()));
                Some(Settlement::denied(Reason::Rejected, link, note))
            }
            ApprovalStatus::Withdrawn => {
                Some(Settlement::denied(Reason::Rejected, link, Some(Remark::Withdrawn)))
            }
            ApprovalStatus::Pending | ApprovalStatus::Expired | ApprovalStatus::Lapsed => {
                Some(Settlement::denied(Reason::Expired, link, None))
            }
        })
    }

    /// A continuation's ticket, the ticket that a hook left for the proxy, or a grant.
    async fn use_earlier_yes(
        &mut self,
        pending: Option<&Approval>,
    ) -> Result<Option<Settlement>, StoreError> {
        let (call, caller, write) = (self.call, &self.call.caller.id, &mut self.transaction.write);
        if let Some(continues) = &call.request.continues
            && let ticket = continuation_binding(&self.question.digest(), call.origin.witness, continues)
            && let Some((approval, earlier)) = write.redeem_ticket(&caller.subject, &ticket).await?
        {
            self.transaction.earlier.follows = Some(earlier);
            return Ok(Some(self.approved(approval)));
        }
        if call.is_from_proxy()
            && let Some(ticket) = self.question.ticket_needed()
            && let Some((approval, earlier)) = write.redeem_ticket(&caller.subject, &ticket).await?
        {
            self.transaction.earlier.follows = Some(earlier);
            self.end_as_answered_by(pending, approval).await?;
            return Ok(Some(self.approved(approval)));
        }
        if !self.question.is_grantable() {
            return Ok(None);
        }
        let terms = &self.question.terms;
        let grants = covering_grants(write, self.policy, caller, call.session_id.as_deref(), terms).await?;
        let Some(grant) = grants.first() else { return Ok(None) };
        self.end_as_answered_by(pending, grant.approval_id).await?;
        // A ticket ends with one grant, so it cannot stand for several.
        if grants.len() == 1 {
            self.leave_ticket(grant.approval_id).await?;
        }
        Ok(Some(Settlement { grant: Some(grant.id), ..self.approved(grant.approval_id) }))
    }

    /// A request that an earlier yes has made needless leaves the inbox, and cannot release a second call.
    async fn end_as_answered_by(
        &mut self,
        pending: Option<&Approval>,
        earlier: Uuid,
    ) -> Result<(), StoreError> {
        let Some(pending) = pending else { return Ok(()) };
        let Transaction { write, decision_id, .. } = &mut self.transaction;
        let answer = write.approval(earlier).await?.and_then(|earlier| earlier.answer);
        let answer = answer.map(|answer| ApprovalAnswer { always: None, ..answer });
        let which = Ending::One(pending.id, answer.as_ref());
        self.approvals.inbox.end(write, which, ApprovalStatus::Approved).await?;
        write.close_approval(pending.id, Some(*decision_id)).await
    }

    /// So that the proxy behind a hook does not ask the person a second time.
    async fn leave_ticket(&mut self, approval_id: Uuid) -> Result<(), StoreError> {
        if self.call.is_from_proxy() {
            return Ok(());
        }
        let (caller, expires_at) = (&self.call.caller.id, Utc::now() + TICKET_LIFETIME);
        let ticket = Ticket { decision_id: self.transaction.decision_id, approval_id, caller, expires_at };
        for binding in self.question.tickets_left() {
            self.transaction.write.insert_ticket(&ticket, &binding).await?;
        }
        Ok(())
    }

    fn approved(&self, approval: Uuid) -> Settlement {
        Settlement::approved(&self.question, approval)
    }
}
