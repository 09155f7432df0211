//! What a runtime sends to a hook, and what it takes for an answer.

use serde_json::value::RawValue;

use crate::json::JsonError;

pub trait Dialect {
    fn read(&self, payload: &[u8]) -> Result<Event, JsonError>;

    /// The exact text for standard output, or `None` to print nothing.
    fn write(&self, answer: &Answer) -> Option<String>;
}

pub enum Event {
    BeforeCall(ToolCall),
    /// A built-in tool, or an event that decides nothing.
    Other,
}

pub struct ToolCall {
    pub tool: String,
    /// The raw server name, where the runtime gives it.
    pub server: Option<String>,
    pub arguments: Option<Box<RawValue>>,
    pub session_id: Option<String>,
    /// Whether the runtime's own prompt is known to reach a person in the mode it is running in.
    pub can_prompt: bool,
}

pub enum Answer {
    /// Leave the call to the runtime's own rules (law 4).
    NoOpinion,
    Ask(String),
    Deny(String),
}
