//! The daemon, as its own proxy reaches it.

use std::sync::Arc;

use uuid::Uuid;

use crate::auth::Caller;
use crate::gate::{Continuation, Decider, DecisionRequest, Gate, ListedTool, Ruling, Witness};
use crate::policy::{ServerName, ToolList};
use crate::proxy::watch::stored_list;
use crate::proxy::{Daemon, Definition, Listed};

#[derive(Clone)]
pub struct Local {
    pub gate: Arc<Gate>,
    pub caller: Arc<Caller>,
    pub server: ServerName,
}

fn words(error: impl ToString) -> String {
    error.to_string()
}

impl Decider for Local {
    const WITNESS: Witness = Witness::Daemon;

    async fn decide(&self, request: &DecisionRequest) -> Result<Ruling, String> {
        self.gate.decide(&self.caller, request).await.map(Ruling::from).map_err(words)
    }
}

impl Daemon for Local {
    async fn judge_tools(&self, tools: &[Definition]) -> Result<Vec<Listed>, String> {
        let listed = self.gate.judge_tools(&self.caller, &self.server, tools).await.map_err(words)?;
        let plain = |tool: ListedTool| Listed {
            name: tool.name,
            permission: tool.permission.as_str().to_owned(),
            reason: <&str>::from(tool.reason).to_owned(),
            state: serde_json::json!(tool.state).as_str().map(str::to_owned),
        };
        Ok(listed.into_iter().map(plain).collect())
    }

    async fn report_tools(&self, tools: &[Definition], _: &ToolList) -> Result<(), String> {
        self.gate.report_tools(&self.caller, &self.server, tools).await.map_err(words)
    }

    fn agrees(&self, list: &ToolList, tool: &str) -> bool {
        let policy = self.gate.latest();
        let stored = stored_list(&policy, &self.caller, &self.server);
        stored.is_none_or(|stored| stored.and_then(|stored| stored.tools.get(tool)) == list.tools.get(tool))
    }

    async fn report_outcome(&self, decision: Uuid, success: bool) -> Result<(), String> {
        self.gate.report_outcome(&self.caller, decision, success).await.map_err(words)
    }

    async fn cover_continuation(&self, decision: Uuid, continuation: &Continuation) -> Result<(), String> {
        self.gate
            .cover_continuation(&self.caller, decision, continuation, Witness::Daemon)
            .await
            .map_err(words)
    }

    async fn withdraw(&self, approval: Uuid) -> Result<(), String> {
        self.gate.withdraw(&self.caller, approval).await.map_err(words)
    }
}
