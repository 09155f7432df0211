//! Claude Code: `mcp__server__tool`.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::hook::{Answer, Dialect, Event, ToolCall};
use super::spelling::sanitise_utf16;
use super::{Abilities, Filter, Runtime, Spelling};
use crate::json::{self, JsonError};

pub struct Claude;

impl Runtime for Claude {
    fn id(&self) -> &'static str {
        "claude"
    }

    fn abilities(&self) -> Abilities {
        Abilities { exclude: true, include: false, prompt: true }
    }

    /// Rules need the spelled name; a raw one silently matches nothing. `permissions.allow` is never
    /// written, since it would skip the user's own prompts.
    fn config(&self, filter: &Filter<'_>) -> Value {
        let mut permissions = Map::new();
        for (key, tools) in [("deny", filter.blocked), ("ask", filter.prompted)] {
            let servers = std::iter::once(&filter.server).chain(filter.also_known_as);
            let mut rules: Vec<String> =
                servers.flat_map(|server| tools.iter().map(|tool| self.spell(server, tool))).collect();
            rules.sort();
            rules.dedup();
            if !rules.is_empty() {
                permissions.insert(key.into(), rules.into());
            }
        }
        json!({ "permissions": permissions })
    }

    fn dialect(&self) -> Option<&dyn Dialect> {
        Some(self)
    }
}

impl Spelling for Claude {
    fn spell(&self, server: &str, tool: &str) -> String {
        let mut spelled = sanitise(server);
        if server.starts_with("claude.ai ") {
            spelled = spelled.split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        }
        format!("mcp__{spelled}__{}", sanitise(tool))
    }

    fn prefixes(&self, server: &str) -> Vec<String> {
        vec![self.spell(server, "")]
    }

    fn forms(&self, tool: &str) -> Vec<String> {
        vec![sanitise(tool)]
    }

    fn looks_namespaced(&self, name: &str) -> bool {
        name.starts_with("mcp__")
    }
}

fn sanitise(text: &str) -> String {
    sanitise_utf16(text, "_-", '_')
}

#[derive(Deserialize)]
struct Payload {
    hook_event_name: Option<String>,
    tool_name: String,
    tool_input: Option<Box<RawValue>>,
    session_id: Option<String>,
    permission_mode: Option<String>,
    mcp_server: Option<McpServer>,
}

#[derive(Deserialize)]
struct McpServer {
    name: String,
}

impl Dialect for Claude {
    fn read(&self, payload: &[u8]) -> Result<Event, JsonError> {
        let payload: Payload = json::from_slice(payload)?;
        let is_mcp = payload.mcp_server.is_some() || self.looks_namespaced(&payload.tool_name);
        let is_over =
            matches!(payload.hook_event_name.as_deref(), Some("PostToolUse" | "PostToolUseFailure"));
        if !is_mcp || is_over {
            return Ok(Event::Other);
        }
        Ok(Event::BeforeCall(ToolCall {
            tool: payload.tool_name,
            server: payload.mcp_server.map(|server| server.name),
            arguments: payload.tool_input,
            session_id: payload.session_id,
            // Some versions run an `ask` unprompted in the `auto` and `bypassPermissions` modes.
            can_prompt: matches!(
                payload.permission_mode.as_deref(),
                Some("default" | "acceptEdits" | "plan")
            ),
        }))
    }

    fn write(&self, answer: &Answer) -> Option<String> {
        let (decision, reason) = match answer {
            Answer::NoOpinion => return None,
            Answer::Ask(reason) => ("ask", reason),
            Answer::Deny(reason) => ("deny", reason),
        };
        let output = json!({
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        });
        Some(json!({ "hookSpecificOutput": output }).to_string())
    }
}
