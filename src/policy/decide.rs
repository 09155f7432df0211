//! The one decision (law 1).

use std::cmp::Reverse;

use serde::Serialize;
use utoipa::ToSchema;

use super::reading::{Owner, Reading, read};
use super::{CallerId, Permission, Policy, Reason, Verdict};
use crate::runtime::Handler;

#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub caller: &'a CallerId,
    pub handler: Handler,
    /// The name as the handler spells it.
    pub tool: &'a str,
    /// A raw server name or an id, where the runtime gives one.
    pub server: Option<&'a str>,
}

/// Judges every reading of the call's name. The strictest gives the answer (law 3).
pub fn decide<'a>(policy: &'a Policy, call: &Call<'a>) -> Verdict<'a> {
    let readings = read(policy, call);
    readings
        .iter()
        .filter(|reading| !reading.ruled_out)
        .map(|reading| (reading.reach, judge(policy, call, reading)))
        // Among equals the longest prefix names the call; the rest only makes the choice repeatable.
        .min_by_key(|(reach, verdict)| {
            (Reverse(verdict.permission), Reverse(*reach), verdict.reason, verdict.server, verdict.tool)
        })
        .map_or(Verdict::unread(call.tool), |(_, verdict)| Verdict {
            is_self_evident: readings.len() == 1,
            ..verdict
        })
}

fn judge<'a>(policy: &'a Policy, call: &Call<'a>, reading: &Reading<'a>) -> Verdict<'a> {
    let tool = reading.tool;
    let unregistered = |server| Verdict::new(policy.unknown_servers, Reason::UnknownServer, server, tool);
    let registered = match reading.owner {
        Owner::Runtime => return Verdict::new(Permission::Allow, Reason::NotMcp, None, tool),
        Owner::Unregistered => return unregistered(call.server),
        Owner::Server(registered) => registered,
    };
    let server = &registered.server;
    let name = Some(server.name.as_str());
    let (permission, reason) =
        match (registered.is_builtin(), server.enabled, server.tool_permissions.get(tool)) {
            (true, _, Some(_)) => (Permission::Allow, Reason::Builtin),
            (true, _, None) => return unregistered(name),
            (false, false, _) => (Permission::Deny, Reason::ServerDisabled),
            (false, true, Some(entry)) => (*entry, Reason::Permission),
            (false, true, None) => (server.default_permission, Reason::Default),
        };
    Verdict::new(permission, reason, name, tool)
}

/// One reading of the name, and what it comes to.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize, ToSchema)]
pub struct Step {
    pub server: Option<String>,
    pub tool: String,
    pub decision: Permission,
    pub reason: Reason,
    /// False when the shared lists show that the call is not to this server.
    pub counted: bool,
}

/// What [`decide`] weighs, longest prefix first.
pub fn explain(policy: &Policy, call: &Call<'_>) -> Vec<Step> {
    let mut readings = read(policy, call);
    readings.sort_by_key(|reading| Reverse(reading.reach));
    let mut seen = std::collections::BTreeSet::new();
    readings
        .iter()
        .map(|reading| (judge(policy, call, reading), !reading.ruled_out))
        .filter(|(verdict, counted)| seen.insert((verdict.server, verdict.tool, *counted)))
        .map(|(verdict, counted)| Step {
            server: verdict.server.map(str::to_owned),
            tool: verdict.tool.to_owned(),
            decision: verdict.permission,
            reason: verdict.reason,
            counted,
        })
        .collect()
}
