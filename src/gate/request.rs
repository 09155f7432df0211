//! What a runtime asks before a dispatch.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::Witness;
use crate::auth::Caller;
use crate::json::{JsonError, Node};
use crate::limits;
use crate::policy::admission::Enforcement;
use crate::policy::{Call, Fingerprint, Served, ServerName, ToolName};
use crate::runtime::Handler;

/// Unknown fields are ignored, so that a newer hook works with this daemon. None of them can loosen.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct DecisionRequest {
    pub handler: Handler,
    /// The name as the handler spells it.
    pub tool: ToolName,
    /// A raw server name or an id. Required with the handler `exact`.
    pub server: Option<ServerName>,
    #[schema(value_type = Option<Object>)]
    pub arguments: Option<Box<RawValue>>,
    pub session_id: Option<String>,
    /// Of the definition that this caller was served.
    pub fingerprint: Option<Fingerprint>,
    #[serde(default)]
    pub on_ask: OnAsk,
    /// How long to wait for the answer to a held call.
    #[serde(default)]
    #[schema(maximum = 600)]
    pub wait_seconds: u64,
    /// The proxy says `proxy`, and so redeems the ticket that a hook's approval of the same call has left.
    pub enforcement: Option<Enforcement>,
    /// From the `traceparent` header.
    #[serde(skip)]
    pub trace_id: Option<String>,
    /// For a call that answers an `input_required` result: the `continues` that its continuation was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continues: Option<String>,
    #[serde(skip)]
    pub witness: Witness,
}

/// What becomes of a call that needs a person's yes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnAsk {
    /// There is nobody to ask.
    #[default]
    Deny,
    /// The caller can ask its user.
    Prompt,
    /// The daemon finds a person.
    Hold,
}

impl DecisionRequest {
    pub fn new(handler: Handler, tool: ToolName, server: Option<ServerName>) -> Self {
        Self {
            handler,
            tool,
            server,
            arguments: None,
            session_id: None,
            fingerprint: None,
            on_ask: OnAsk::Deny,
            wait_seconds: 0,
            enforcement: None,
            trace_id: None,
            continues: None,
            witness: Witness::Caller,
        }
    }

    pub(super) fn is_from_proxy(&self) -> bool {
        self.enforcement == Some(Enforcement::Proxy)
    }

    /// Checks what the types cannot, and gives the arguments. Absent arguments are `{}`.
    pub(super) fn checked_arguments(&self) -> Result<Node<'_>, JsonError> {
        let wrong = |why: String| Err(JsonError::WrongShape(why));
        if self.handler == Handler::EXACT && self.server.is_none() {
            return wrong("server: the handler \"exact\" needs the server's raw name or id".into());
        }
        if self.session_id.as_ref().is_some_and(|id| id.chars().nth(limits::LABEL_CHARS).is_some()) {
            return wrong(format!("session_id: longer than the limit of {} characters", limits::LABEL_CHARS));
        }
        if self.wait_seconds > limits::WAIT_SECONDS {
            return wrong(format!("wait_seconds: more than the limit of {}", limits::WAIT_SECONDS));
        }
        match self.arguments.as_deref().map(RawValue::get) {
            None => Ok(Node::Object(Vec::new())),
            Some(text) if text.starts_with('{') => Node::parse(text),
            Some(_) => wrong("arguments: expected a JSON object".into()),
        }
    }

    pub(super) fn call<'a>(&'a self, caller: &'a Caller, arguments: &'a Node<'a>) -> Call<'a> {
        let served = self.fingerprint.as_ref().map_or(Served::Unstated, Served::Fingerprint);
        let (arguments, groups) = (Some(arguments), Some(&*caller.groups));
        Call {
            served,
            arguments,
            groups,
            ..Call::new(&caller.id, self.handler, &self.tool, self.server.as_deref())
        }
    }
}
