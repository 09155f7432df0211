use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// Asks for admission and decisions.
    Runtime,
    /// The same, and uses the MCP tools at /mcp.
    Agent,
    /// Reads and answers approvals.
    Approver,
    /// Makes runtime, agent and approver tokens for its own users.
    Issuer,
    /// May do everything.
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.into())
    }
}

/// The roles that a route is for.
#[derive(Clone, Copy, Debug)]
pub struct Roles(pub &'static [Role]);

impl Roles {
    pub const ADMIN: Self = Self(&[Role::Admin]);
    pub const AGENT: Self = Self(&[Role::Agent, Role::Admin]);
    pub const RUNTIME: Self = Self(&[Role::Runtime, Role::Agent, Role::Admin]);
    pub const ISSUER: Self = Self(&[Role::Issuer, Role::Admin]);
    /// Who may sign in to the console.
    pub const PEOPLE: Self = Self(&[Role::Approver, Role::Admin]);
    pub const ANY: Self = Self(&[Role::Runtime, Role::Agent, Role::Approver, Role::Issuer, Role::Admin]);

    pub fn names(self) -> Vec<&'static str> {
        self.0.iter().map(Into::into).collect()
    }
}
