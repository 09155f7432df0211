//! Servers as the API and the MCP tools show them.

use serde::Serialize;
use utoipa::ToSchema;

use super::edit::find_server;
use super::{Gate, GateError};
use crate::policy::{self, Policy, Registered, Server};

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
}
