//! What is known of a server's tools, from one `tools/list` result.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::forms::{Forms, KnownTools};
use crate::json::{self, JsonError, Node};
use crate::limits;
use crate::runtime::Handler;
use crate::text::quoted;

#[derive(Debug, thiserror::Error)]
pub enum ListError {
    #[error("the list has {0} tools, more than the limit of {limit}", limit = limits::TOOLS_PER_SERVER)]
    TooMany(usize),
    #[error("tools[{0}]: {1}")]
    Unreadable(usize, JsonError),
    #[error("tools[{0}]: a tool's name must have 1 to {limit} characters", limit = limits::TOOL_NAME_CHARS)]
    NameLength(usize),
    #[error("the description of {} is longer than the limit of {} bytes", quoted(.0), limits::DESCRIPTION_BYTES)]
    LongDescription(String),
    #[error("the list has two tools named {}", quoted(.0))]
    Repeated(String),
}

/// The part of a list that decisions need. The definitions themselves stay in the store.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ToolList {
    /// Of the definitions, so that reporting the same list again changes nothing.
    pub digest: String,
    pub tools: BTreeMap<Arc<str>, ToolFacts>,
    #[serde(skip)]
    forms: Forms,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolFacts {}

#[derive(Deserialize)]
struct Definition {
    name: String,
    description: Option<String>,
}

impl ToolList {
    pub fn read(definitions: &[Box<RawValue>]) -> Result<Self, ListError> {
        if definitions.len() > limits::TOOLS_PER_SERVER {
            return Err(ListError::TooMany(definitions.len()));
        }
        let mut tools = BTreeMap::new();
        let mut digests = Vec::with_capacity(definitions.len());
        for (index, raw) in definitions.iter().enumerate() {
            let unreadable = |error| ListError::Unreadable(index, error);
            let Definition { name, description } =
                json::from_slice(raw.get().as_bytes()).map_err(unreadable)?;
            if !(1..=limits::TOOL_NAME_CHARS).contains(&name.chars().count()) {
                return Err(ListError::NameLength(index));
            }
            if description.is_some_and(|text| text.len() > limits::DESCRIPTION_BYTES) {
                return Err(ListError::LongDescription(name));
            }
            if tools.insert(name.as_str().into(), ToolFacts {}).is_some() {
                return Err(ListError::Repeated(name));
            }
            digests.push(Sha256::digest(Node::parse(raw.get()).map_err(unreadable)?.canonical()));
        }
        digests.sort();
        Ok(Self { digest: hex::encode(Sha256::digest(digests.concat())), tools, forms: Forms::default() })
    }

    pub fn has(&self, tool: &str) -> bool {
        self.tools.contains_key(tool)
    }
}

impl KnownTools for ToolList {
    fn tools(&self) -> impl Iterator<Item = &str> {
        self.tools.keys().map(AsRef::as_ref)
    }

    fn tool(&self, name: &str) -> Option<&str> {
        self.tools.get_key_value(name).map(|(name, _)| name.as_ref())
    }

    fn written_as(&self, handler: Handler, form: &str) -> &[Arc<str>] {
        self.forms.find(handler, form, || self.tools.keys().cloned())
    }
}
