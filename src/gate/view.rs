//! Servers and tools as the API and the MCP tools show them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::edit::find_server;
use super::{Gate, GateError};
use crate::auth::Caller;
use crate::policy::{self, Call, Permission, Policy, Reason, Registered, Server};
use crate::runtime::Handler;
use crate::store::StoreError;

#[derive(Debug, Serialize, ToSchema)]
pub struct ServerView {
    #[serde(flatten)]
    pub server: Server,
    /// What was stored all the same, and may not do what was meant.
    pub warnings: Vec<String>,
}

impl ServerView {
    pub fn of(policy: &Policy, registered: &Registered) -> Self {
        Self { server: registered.server.clone(), warnings: policy::warnings(policy, registered) }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ToolView {
    pub name: String,
    /// What a call by this caller would get.
    pub permission: Permission,
    pub reason: Reason,
    /// As the server listed it. Null for an entry that names no listed tool.
    #[schema(value_type = Option<Object>)]
    pub definition: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Gate {
    pub async fn server(&self, name: &str) -> Result<ServerView, GateError> {
        let policy = self.current().await?;
        Ok(ServerView::of(&policy, find_server(&policy, name)?))
    }

    /// In order of name, starting after `after`.
    pub async fn servers(&self, after: Option<&str>, limit: usize) -> Result<Vec<ServerView>, GateError> {
        let policy = self.current().await?;
        Ok(policy.servers(after).take(limit).map(|registered| ServerView::of(&policy, registered)).collect())
    }

    /// The tools that have an entry, or are in the shared list or the caller's own, in order of name.
    pub async fn tools(&self, caller: &Caller, name: &str) -> Result<Vec<ToolView>, GateError> {
        let policy = self.current().await?;
        let Registered { server, shared_list, .. } = &**find_server(&policy, name)?;
        let mut definitions = BTreeMap::new();
        for list in shared_list.iter().chain(policy.own_list(&caller.id, server.id)) {
            definitions.extend(self.definitions(&list.digest).await?);
        }
        let entries = server.tool_permissions.keys().map(ToString::to_string);
        let names: BTreeSet<String> = entries.chain(definitions.keys().cloned()).collect();
        let id = server.id.to_string();
        let view = |name: String| {
            let call = Call { caller: &caller.id, handler: Handler::EXACT, tool: &name, server: Some(&id) };
            let policy::Verdict { permission, reason, .. } = policy::decide(&policy, &call);
            ToolView { permission, reason, definition: definitions.remove(&name), name }
        };
        Ok(names.into_iter().map(view).collect())
    }

    async fn definitions(&self, digest: &str) -> Result<BTreeMap<String, Box<RawValue>>, GateError> {
        let replaced = GateError::Conflict("the server's list of tools has just changed; ask again");
        let text = self.read(|store| store.definitions(digest)).await?.ok_or(replaced)?;
        let named = |raw: Box<RawValue>| Ok((serde_json::from_str::<Named>(raw.get())?.name, raw));
        let definitions =
            serde_json::from_str::<Vec<_>>(&text).and_then(|all| all.into_iter().map(named).collect());
        Ok(definitions.map_err(|error| StoreError::Unreadable("tool list", error.to_string()))?)
    }
}
