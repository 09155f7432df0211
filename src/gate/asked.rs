//! A request for a decision that has been checked, and how its reply and its record are made.

use chrono::Utc;
use smol_str::SmolStr;
use uuid::Uuid;

use super::approvals::{ApprovalLink, Binding, Question};
use super::arguments::Arguments;
use super::{Decision, DecisionRequest, OnAsk};
use crate::auth::Caller;
use crate::json::{JsonError, Node};
use crate::policy::{self, Call, Judged, Permission, Policy, Reason, Verdict};
use crate::store::decisions::{Detail, NewRecord, Unpinned};
use crate::text::visible;

pub(super) struct Asked<'a> {
    pub caller: &'a Caller,
    pub request: &'a DecisionRequest,
    pub parsed: Node<'a>,
    pub arguments: Arguments,
    /// As it is stored.
    pub session_id: Option<SmolStr>,
}

/// What became of an `ask`.
#[derive(Clone)]
pub(super) struct Settlement {
    pub permission: Permission,
    pub reason: Reason,
    /// Follows the verdict's own message.
    pub more: Option<String>,
    pub link: Option<ApprovalLink>,
    /// The approval that the yes came from.
    pub approval: Option<Uuid>,
    pub grant: Option<Uuid>,
    pub unpinned: Vec<Unpinned>,
    pub continuable: Option<String>,
}

impl Settlement {
    pub fn new(permission: Permission, reason: Reason) -> Self {
        Self {
            permission,
            reason,
            more: None,
            link: None,
            approval: None,
            grant: None,
            unpinned: Vec::new(),
            continuable: None,
        }
    }
}

impl<'a> Asked<'a> {
    pub fn new(caller: &'a Caller, request: &'a DecisionRequest) -> Result<Self, JsonError> {
        let parsed = request.checked_arguments()?;
        let session_id = request.session_id.as_deref().map(|id| SmolStr::new(visible(id)));
        Ok(Self { caller, request, arguments: Arguments::of(&parsed), parsed, session_id })
    }

    pub fn call(&self) -> Call<'_> {
        self.request.call(self.caller, &self.parsed)
    }

    pub fn verdict<'p>(&'p self, policy: &'p Policy) -> Verdict<'p> {
        policy::decide(policy, &self.call())
    }

    /// Whether an `ask` that nothing has settled goes to the daemon's own approvals.
    pub fn holds(&self, policy: &Policy) -> bool {
        match self.request.on_ask {
            OnAsk::Deny => false,
            OnAsk::Prompt => policy::asking(policy, &self.call()).iter().any(Judged::needs_recorded_yes),
            OnAsk::Hold => true,
        }
    }

    pub fn approval_binding(&self, question: &Question<'_>) -> Binding {
        question.approval_binding(self.request.session_id.as_deref(), &self.arguments.digest)
    }

    /// Whether this policy, too, puts that very question to a person.
    pub fn still_asks(&self, policy: &Policy, binding: &Binding) -> bool {
        self.verdict(policy).permission == Permission::Ask
            && self.approval_binding(&Question::of(policy, &self.call())) == *binding
    }

    /// `judged` is the verdict under `policy`. With no settlement, its `ask` stays one only for a caller that prompts.
    pub fn conclude(
        &self,
        id: Uuid,
        policy: &Policy,
        judged: Verdict<'_>,
        settlement: Option<Settlement>,
    ) -> (Decision, Box<NewRecord>) {
        let Self { caller, request, arguments, .. } = self;
        let mut detail = Detail {
            named_server: request.server.as_deref().map(str::to_owned),
            trace_id: request.trace_id.clone(),
            groups: caller.groups.to_vec(),
            issued_by: caller.issued_by().cloned(),
            arguments_altered: arguments.altered,
            ..Detail::default()
        };
        let decision = match settlement {
            Some(Settlement { permission, reason, more, link, approval, grant, unpinned, continuable }) => {
                detail.approval_id = approval.or(link.as_ref().map(|link| link.id));
                (detail.grant_id, detail.unpinned, detail.continuable) = (grant, unpinned, continuable);
                let mut decision = Decision::new(Some(id), policy, judged.settled(permission, reason));
                decision.message.extend(more.iter().flat_map(|more| [" ", more]));
                Decision { approval: link, ..decision }
            }
            None if judged.permission == Permission::Ask && request.on_ask != OnAsk::Prompt => {
                Decision::new(Some(id), policy, judged.settled(Permission::Deny, Reason::NoApprovalChannel))
            }
            None => Decision::new(Some(id), policy, judged),
        };
        if !judged.is_self_evident || decision.reason != judged.reason {
            detail.keep_steps(policy::explain(policy, &self.call()));
        }
        let record = Box::new(NewRecord {
            id,
            at: Utc::now(),
            revision: policy.revision.number,
            caller: caller.id.clone(),
            session_id: self.session_id.clone(),
            handler: request.handler.id(),
            called: request.tool.shared(),
            server: judged.server.map(SmolStr::new),
            tool: SmolStr::new(visible(judged.tool)),
            decision: decision.decision.as_str(),
            reason: decision.reason.into(),
            arguments_digest: arguments.digest,
            arguments: arguments.copy.clone(),
            detail: detail.stored(),
        });
        (decision, record)
    }
}
