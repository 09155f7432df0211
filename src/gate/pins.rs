//! The three ways in which a definition gets pinned: as the baseline, by an admin, and by an approved call.

use std::sync::Arc;

use super::edit::{Editing, find_server};
use super::{Gate, GateError, ListedTool, STORE_DEADLINE};
use crate::auth::Caller;
use crate::policy::{Fingerprint, Pinning, Policy, Registered, Server, ToolFacts, ToolList};
use crate::store::pins::NewPin;
use crate::store::{StoreError, within};

impl Editing<'_> {
    /// Pins the shared `list` whole, if the server is waiting for its baseline.
    pub(super) async fn pin_baseline(&mut self, server: &Server, list: &ToolList) -> Result<(), StoreError> {
        let has_baseline = self.policy.pins(None, server.id).is_some_and(|pins| pins.has_baseline);
        if has_baseline || server.pinning != Pinning::FirstUse {
            return Ok(());
        }
        let definitions = self.edit.connection.definitions(list).await?.unwrap_or_default();
        let safe = list.tools.iter().filter(|(_, facts)| facts.flaw.is_none());
        let pins = safe.map(|(tool, facts)| NewPin {
            tool,
            fingerprint: &facts.fingerprint,
            hints: facts.hints,
            definition: definitions.get(&**tool).map(|raw| raw.get()),
        });
        self.edit.pin_baseline(server, pins.collect()).await
    }
}

/// A list, of anyone's, that has this very definition. The shared one comes first.
pub(super) fn list_with<'a>(
    policy: &'a Policy,
    registered: &'a Registered,
    tool: &str,
    fingerprint: &str,
) -> Option<(&'a ToolList, &'a ToolFacts)> {
    let own = policy.reporters(registered.server.id).map(|(_, list)| list);
    registered.shared_list.iter().chain(own).find_map(|list| {
        list.tools
            .get(tool)
            .filter(|facts| facts.fingerprint.as_str() == fingerprint)
            .map(|facts| (&**list, facts))
    })
}

impl Gate {
    /// Pins a reviewed definition for everyone.
    pub async fn accept_tool(
        &self,
        caller: &Caller,
        name: &str,
        tool: &str,
        fingerprint: &Fingerprint,
    ) -> Result<ListedTool, GateError> {
        let facts = within(STORE_DEADLINE, async {
            let mut editing = self.begin_edit(caller, None).await?;
            let policy = Arc::clone(&editing.policy);
            let registered = find_server(&policy, name)?;
            let (list, facts) = list_with(&policy, registered, tool, fingerprint).ok_or(GateError::Conflict(
                "no reported list has this tool with this fingerprint; review its current definition and accept that",
            ))?;
            if facts.flaw.is_some() {
                return Err(GateError::Conflict("an unsafe definition cannot be accepted; its server has to mend it"));
            }
            let definitions = editing.edit.connection.definitions(list).await?.unwrap_or_default();
            let definition = definitions.get(tool).map(|raw| raw.get());
            let pin = NewPin { tool, fingerprint, hints: facts.hints, definition };
            editing.edit.pin(&registered.server, None, pin).await?;
            editing.commit().await.map(|()| facts.clone())
        })
        .await?;
        Ok(ListedTool::served(&self.snapshots.latest(), &caller.id, name, tool, &facts))
    }
}
