//! The rules of a decision, written the slow and obvious way: try every server and every tool.

use super::generate::{Planned, World};
use super::*;

impl Planned {
    fn lists(&self, tool: &str) -> bool {
        self.list.as_ref().is_some_and(|list| list.contains(tool))
    }

    fn known_tools(&self) -> impl Iterator<Item = &str> {
        self.server.tool_permissions.keys().map(ToolName::as_str).chain(self.list.iter().flatten().copied())
    }

    fn written_as(&self, handler: Handler, form: &str) -> Vec<&str> {
        self.known_tools()
            .filter(|tool| handler.runtime().forms(tool).iter().any(|own| own == form))
            .collect()
    }

    pub fn permission(&self, tool: &str) -> Permission {
        match self.server.tool_permissions.get(tool) {
            _ if !self.server.enabled => Permission::Deny,
            Some(entry) => *entry,
            None => self.server.default_permission.at_most(),
        }
    }
}

impl World {
    pub fn verdict(&self, call: &Call<'_>) -> Permission {
        match call.server {
            Some(server) => self.raw(server, call.tool),
            None => self.spelled(call.handler, call.tool),
        }
    }

    fn raw(&self, server: &str, tool: &str) -> Permission {
        let strictest = |same: fn(&str, &str) -> bool| {
            let named =
                self.servers.iter().filter(|planned| planned.server.names().any(|name| same(name, server)));
            named.map(|planned| planned.permission(tool)).max()
        };
        strictest(|a, b| a == b).or(strictest(str::eq_ignore_ascii_case)).unwrap_or(self.unknown_servers)
    }

    fn spelled(&self, handler: Handler, name: &str) -> Permission {
        let runtime = handler.runtime();
        let mut readings = Vec::new();
        for planned in &self.servers {
            for prefix in planned.server.names().flat_map(|name| runtime.prefixes(name)) {
                let Some(rest) = name.strip_prefix(&prefix) else { continue };
                let tools = planned.written_as(handler, rest);
                let tools = if tools.is_empty() { vec![rest] } else { tools };
                readings.extend(tools.into_iter().map(|tool| (prefix.len(), planned, tool)));
            }
        }
        let longest = readings.iter().map(|(length, ..)| *length).max();
        let longest_has_it =
            readings.iter().any(|(length, planned, tool)| Some(*length) == longest && planned.lists(tool));
        let counts = |(length, planned, tool): &&(usize, &Planned, &str)| {
            let lacks_it = planned.list.is_some() && !planned.known_tools().any(|known| known == *tool);
            Some(*length) == longest || !(lacks_it && longest_has_it)
        };
        let mut verdicts: Vec<_> =
            readings.iter().filter(counts).map(|(_, planned, tool)| planned.permission(tool)).collect();
        for planned in self.servers.iter().filter(|_| runtime.has_bare_names()) {
            verdicts
                .extend(planned.written_as(handler, name).into_iter().map(|tool| planned.permission(tool)));
        }
        if (readings.is_empty() && runtime.looks_namespaced(name))
            || (verdicts.is_empty() && runtime.only_sees_mcp())
        {
            verdicts.push(self.unknown_servers);
        }
        verdicts.into_iter().max().unwrap_or(Permission::Allow)
    }
}
