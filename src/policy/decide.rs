//! The one decision (law 1).

use std::cmp::Reverse;

use serde::Serialize;
use utoipa::ToSchema;

use super::reading::{Owner, Reading, read};
use super::{
    CallerId, DefaultPermission, Permission, Policy, Reason, Registered, Served, Standing, ToolState, Verdict,
};
use crate::runtime::Handler;

#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub caller: &'a CallerId,
    pub handler: Handler,
    /// The name as the handler spells it.
    pub tool: &'a str,
    /// A raw server name or an id, where the runtime gives one.
    pub server: Option<&'a str>,
    pub served: Served<'a>,
}

impl<'a> Call<'a> {
    /// A call of which only the name is known.
    pub fn new(caller: &'a CallerId, handler: Handler, tool: &'a str, server: Option<&'a str>) -> Self {
        Self { caller, handler, tool, server, served: Served::Unstated }
    }
}

/// Judges every reading of the call's name. The strictest gives the answer (law 3).
pub fn decide<'a>(policy: &'a Policy, call: &Call<'a>) -> Verdict<'a> {
    let readings = read(policy, call);
    readings
        .iter()
        .filter(|reading| !reading.ruled_out)
        .map(|reading| (reading.reach, judge(policy, call, reading).verdict))
        // Among equals the longest prefix names the call; the rest only makes the choice repeatable.
        .min_by_key(|(reach, verdict)| {
            (Reverse(verdict.permission), Reverse(*reach), verdict.reason, verdict.server, verdict.tool)
        })
        .map_or(Verdict::unread(call.tool), |(_, verdict)| Verdict {
            is_self_evident: verdict.is_self_evident && readings.len() == 1,
            ..verdict
        })
}

/// What one reading comes to, and how.
#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub verdict: Verdict<'a>,
    /// The verdict before anything tightened it.
    base: Verdict<'a>,
    pub registered: Option<&'a Registered>,
    pub standing: Option<Standing<'a>>,
    /// Whether a remembered yes may settle this reading's `ask`.
    pub is_grantable: bool,
}

impl<'a> Judged<'a> {
    fn plain(verdict: Verdict<'a>) -> Self {
        Self { verdict, base: verdict, registered: None, standing: None, is_grantable: true }
    }

    /// At equal strictness a later step gives the reason, since it says more than the base does.
    fn tighten(&mut self, permission: Permission, reason: Reason) {
        if permission >= self.verdict.permission {
            self.verdict = self.verdict.settled(permission, reason);
        }
        self.is_grantable = false;
    }

    /// Whether the runtime's own prompt will not do, since the yes has to be on record.
    pub fn needs_recorded_yes(&self) -> bool {
        self.standing.is_some_and(|standing| standing.needs_review())
            || self.registered.is_some_and(|registered| !registered.server.approvers.is_empty())
    }
}

pub(super) fn judge<'a>(policy: &'a Policy, call: &Call<'a>, reading: &Reading<'a>) -> Judged<'a> {
    let tool = reading.tool;
    let plain = |permission, reason, server| Judged::plain(Verdict::new(permission, reason, server, tool));
    let unregistered = |server| plain(policy.unknown_servers, Reason::UnknownServer, server);
    let mut judged = match reading.owner {
        Owner::Runtime => plain(Permission::Allow, Reason::NotMcp, None),
        Owner::Unregistered => unregistered(call.server),
        Owner::Server(registered) => {
            let (server, name) = (&registered.server, Some(registered.server.name.as_str()));
            match (registered.is_builtin(), server.enabled) {
                (true, _) if server.tool_permissions.contains_key(tool) => {
                    plain(Permission::Allow, Reason::Builtin, name)
                }
                (true, _) => unregistered(name),
                (false, false) => return plain(Permission::Deny, Reason::ServerDisabled, name),
                (false, true) => judge_registered(policy, call, registered, tool),
            }
        }
    };
    let served_flaw = if let Served::Definition(facts) = call.served { facts.flaw } else { None };
    if let Some(flaw) = judged.standing.and_then(|standing| standing.flaw).or(served_flaw) {
        judged.tighten(Permission::Deny, Reason::ToolUnsafe);
        judged.verdict.flaw = Some(flaw);
    }
    judged
}

fn judge_registered<'a>(
    policy: &'a Policy,
    call: &Call<'a>,
    registered: &'a Registered,
    tool: &'a str,
) -> Judged<'a> {
    let server = &registered.server;
    let standing = Standing::of(policy, call.caller, registered, tool, call.served);
    let (permission, reason) = match (server.tool_permissions.get(tool), server.default_permission) {
        (Some(entry), _) => (*entry, Reason::Permission),
        (None, DefaultPermission::Fixed(default)) => (default, Reason::Default),
        (None, DefaultPermission::Annotations) if standing.is_read_only => {
            (Permission::Allow, Reason::Annotations)
        }
        (None, DefaultPermission::Annotations) => (Permission::Ask, Reason::Annotations),
    };
    let base = Verdict::new(permission, reason, Some(server.name.as_str()), tool);
    let mut judged = Judged { registered: Some(registered), standing: Some(standing), ..Judged::plain(base) };
    if standing.needs_review() {
        let is_new = standing.state == ToolState::New;
        judged.tighten(Permission::Ask, if is_new { Reason::ToolNew } else { Reason::ToolChanged });
    }
    judged
}

/// The readings that ask, longest prefix first. A yes has to answer every one of them.
pub fn asking<'a>(policy: &'a Policy, call: &Call<'a>) -> Vec<Judged<'a>> {
    let mut all = judge_each(policy, call);
    all.retain(|(judged, counted)| *counted && judged.verdict.permission == Permission::Ask);
    all.into_iter().map(|(judged, _)| judged).collect()
}

/// Each (server, tool) once, longest prefix first, with whether it counts.
fn judge_each<'a>(policy: &'a Policy, call: &Call<'a>) -> Vec<(Judged<'a>, bool)> {
    let mut readings = read(policy, call);
    readings.sort_by_key(|reading| Reverse(reading.reach));
    let mut seen = std::collections::BTreeSet::new();
    readings
        .iter()
        .map(|reading| (judge(policy, call, reading), !reading.ruled_out))
        .filter(|(Judged { verdict, .. }, counted)| {
            readings.len() == 1 || seen.insert((verdict.server, verdict.tool, *counted))
        })
        .collect()
}

/// One reading of the name, and what it comes to.
#[derive(Debug, PartialEq, Serialize, serde::Deserialize, ToSchema)]
pub struct Step {
    pub server: Option<String>,
    pub tool: String,
    pub decision: Permission,
    pub reason: Reason,
    /// False when the shared lists show that the call is not to this server.
    pub counted: bool,
    /// What the tool's entry or the server's default gave, where a later step took over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    /// The tool's pin state, where it has a say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<ToolState>,
}

#[derive(Debug, PartialEq, Serialize, serde::Deserialize, ToSchema)]
pub struct Base {
    pub decision: Permission,
    pub reason: Reason,
}

/// What [`decide`] weighs, longest prefix first.
pub fn explain(policy: &Policy, call: &Call<'_>) -> Vec<Step> {
    let step = |(Judged { verdict, base, standing, .. }, counted): (Judged<'_>, bool)| Step {
        server: verdict.server.map(str::to_owned),
        tool: verdict.tool.to_owned(),
        decision: verdict.permission,
        reason: verdict.reason,
        counted,
        base: (base.reason != verdict.reason)
            .then_some(Base { decision: base.permission, reason: base.reason }),
        state: standing.filter(|standing| standing.pins_apply || standing.flaw.is_some()).map(|it| it.state),
    };
    judge_each(policy, call).into_iter().map(step).collect()
}
