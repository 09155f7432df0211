//! Tools as lists show them, each with what a call would get.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::edit::find_server;
use super::{Gate, GateError};
use crate::auth::Caller;
use crate::policy::definition::{Difference, differences};
use crate::policy::{
    self, Base, Call, CallerId, Fingerprint, Hints, Permission, Pinning, Policy, Reason, Served, Standing,
    Step, ToolFacts, ToolList, ToolState,
};
use crate::runtime::Handler;
use crate::{aside, limits};

const USUAL_DEFINITION_BYTES: usize = 512;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ListedTool {
    pub name: String,
    /// What a call by this caller would get at the least.
    pub permission: Permission,
    pub reason: Reason,
    /// Present where a rule is stricter with some calls, by their arguments: the strictest that it gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_some_calls: Option<Permission>,
    /// With the reason `observed`: what a call would get otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub would_be: Option<Base>,
    /// Null for a safe tool whose server is not registered, or has pinning off.
    pub state: Option<ToolState>,
    /// Null where no definition has been seen.
    pub fingerprint: Option<Fingerprint>,
    /// The hints that the server declared. One that it left out is absent, and so is this field with none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotations: Option<Hints>,
    /// With the state `unsafe`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsafe_because: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ToolView {
    #[serde(flatten)]
    pub listed: ListedTool,
    /// As the server listed it. Null for an entry that names no listed tool.
    #[schema(value_type = Option<Object>)]
    pub definition: Option<Box<RawValue>>,
    /// With the state `changed`: how it differs from the definition that was pinned last.
    pub changes: Vec<Difference>,
}

/// Whom a list is for.
#[derive(Clone, Copy)]
pub struct Viewer<'a> {
    id: &'a CallerId,
    /// Only a token tells them.
    groups: Option<&'a [String]>,
}

impl<'a> From<&'a Caller> for Viewer<'a> {
    fn from(caller: &'a Caller) -> Self {
        Self { id: &caller.id, groups: Some(&caller.groups) }
    }
}

impl<'a> From<&'a CallerId> for Viewer<'a> {
    fn from(id: &'a CallerId) -> Self {
        Self { id, groups: None }
    }
}

impl ListedTool {
    fn of(policy: &Policy, viewer: Viewer<'_>, server: &str, name: &str, served: Served<'_>) -> Self {
        let tool = ToolList::key(name);
        let Viewer { id: caller, groups } = viewer;
        let worst_case = Call { served, groups, ..Call::new(caller, Handler::EXACT, tool, Some(server)) };
        let call = Call { is_for_listing: true, ..worst_case };
        let verdict = policy::decide(policy, &call);
        let registered = policy.find(verdict.server.unwrap_or(server));
        let standing = registered.map(|registered| Standing::of(policy, caller, registered, tool, served));
        let flaw = verdict.flaw.or(standing.and_then(|standing| standing.flaw));
        let keeps_pins = registered.is_some_and(|registered| registered.server.pinning != Pinning::Off);
        Self {
            name: name.to_owned(),
            permission: verdict.permission,
            reason: verdict.reason,
            for_some_calls: Some(policy::decide(policy, &worst_case).permission)
                .filter(|worst| *worst > verdict.permission),
            would_be: (verdict.reason == Reason::Observed)
                .then(|| Step::unobserved(&policy::explain(policy, &call)))
                .flatten(),
            state: flaw.map(|_| ToolState::Unsafe).or(standing.filter(|_| keeps_pins).map(|it| it.state)),
            fingerprint: standing.and_then(|standing| standing.fingerprint.cloned()),
            annotations: None,
            unsafe_because: flaw.map(|flaw| flaw.explanation().to_owned()),
        }
    }

    pub(super) fn served(
        policy: &Policy,
        viewer: Viewer<'_>,
        server: &str,
        name: &str,
        facts: &ToolFacts,
    ) -> Self {
        Self::of(policy, viewer, server, name, Served::Definition(facts)).described_by(facts)
    }

    fn described_by(self, facts: &ToolFacts) -> Self {
        let annotations = Some(facts.hints).filter(|hints| *hints != Hints::default());
        Self { annotations, fingerprint: Some(facts.fingerprint.clone()), ..self }
    }
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Gate {
    /// One item for each definition, in order. It stores nothing, so a page of a list will do.
    pub async fn judge_tools(
        &self,
        caller: &Caller,
        server: &str,
        definitions: &[Box<RawValue>],
    ) -> Result<Vec<ListedTool>, GateError> {
        let (list, policy) = (ToolList::read(definitions)?, self.current().await?);
        let names = definitions.iter().filter_map(|raw| serde_json::from_str::<Named>(raw.get()).ok());
        let judge = |Named { name }| {
            Some(ListedTool::served(
                &policy,
                caller.into(),
                server,
                &name,
                list.tools.get(ToolList::key(&name))?,
            ))
        };
        Ok(names.filter_map(judge).collect())
    }

    /// The tools that have an entry or a rule, or are in the shared list or the viewer's own, in order of name.
    pub async fn tools(&self, viewer: Viewer<'_>, name: &str) -> Result<Vec<ToolView>, GateError> {
        let policy = self.current().await?;
        let registered = find_server(&policy, name)?;
        let (server, id) = (&registered.server, registered.server.id.to_string());
        let lists: Vec<_> =
            policy.own_list(viewer.id, server.id).into_iter().chain(&registered.shared_list).collect();
        let entries =
            server.tool_permissions.keys().map(|tool| tool.as_str()).chain(server.rules.named_tools());
        let names: BTreeSet<&str> =
            entries.chain(lists.iter().flat_map(|list| list.tools.keys().map(AsRef::as_ref))).collect();
        let judged = names.iter().map(|tool| ListedTool::of(&policy, viewer, &id, tool, Served::Unstated));
        let listed: Vec<_> = aside::run(names.len() * USUAL_DEFINITION_BYTES, || judged.collect());

        let has_changed = |tool: &ListedTool| tool.state == Some(ToolState::Changed);
        let (stored, pinned) = self
            .read(async |store| {
                let (mut connection, mut stored) = (store.connection().await?, Vec::new());
                for list in &lists {
                    stored.push(connection.definitions(list).await?);
                }
                let pinned = match listed.iter().any(has_changed) {
                    true => connection.pinned_definitions(server.id, viewer.id, None).await?,
                    false => BTreeMap::new(),
                };
                Ok((stored, pinned))
            })
            .await?;
        let replaced = GateError::Conflict("the server's list of tools has just changed; ask again");
        let mut stored = stored.into_iter().collect::<Option<Vec<_>>>().ok_or(replaced)?;

        let view = |listed: ListedTool| {
            let judged = lists.iter().zip(&mut stored).find_map(|(list, definitions)| {
                let facts = list.tools.get(&*listed.name)?;
                (Some(&facts.fingerprint) == listed.fingerprint.as_ref())
                    .then(|| definitions.remove(&listed.name).map(|definition| (facts, definition)))?
            });
            let Some((facts, definition)) = judged else {
                return ToolView { listed, definition: None, changes: Vec::new() };
            };
            let before = pinned.get(&listed.name).filter(|_| has_changed(&listed));
            let changes = before.map(|before| differences(before, definition.get())).unwrap_or_default();
            ToolView { listed: listed.described_by(facts), definition: Some(definition), changes }
        };
        Ok(listed.into_iter().map(view).collect())
    }

    /// The subjects that have reported a list for the server, in order.
    pub async fn reporters(&self, name: &str) -> Result<Vec<String>, GateError> {
        let policy = self.current().await?;
        let reporters = policy.reporters(find_server(&policy, name)?.server.id);
        let subjects: BTreeSet<&str> = reporters.map(|(caller, _)| &*caller.subject).collect();
        Ok(subjects.into_iter().take(limits::PAGE_ITEMS).map(str::to_owned).collect())
    }

    /// The caller with this subject that has reported a list for the server.
    pub async fn reporter(&self, name: &str, subject: &str) -> Result<CallerId, GateError> {
        let policy = self.current().await?;
        let reporters = policy.reporters(find_server(&policy, name)?.server.id).map(|(caller, _)| caller);
        let found = reporters.filter(|caller| *caller.subject == *subject).min().cloned();
        found.ok_or(GateError::Conflict("this subject has reported no list of tools for the server"))
    }
}
