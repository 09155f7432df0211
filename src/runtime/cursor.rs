//! Cursor: bare tool names, with the server beside them in newer versions. No setting hides a tool.

use super::{Runtime, Spelling};

pub struct Cursor;

impl Runtime for Cursor {
    fn id(&self) -> &'static str {
        "cursor"
    }
}

impl Spelling for Cursor {
    fn spell(&self, _server: &str, tool: &str) -> String {
        tool.to_owned()
    }

    fn forms(&self, tool: &str) -> Vec<String> {
        vec![tool.to_owned()]
    }

    fn has_bare_names(&self) -> bool {
        true
    }

    fn only_sees_mcp(&self) -> bool {
        true
    }
}
