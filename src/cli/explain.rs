use anyhow::{Context as _, Result, bail};
use reqwest::Method;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Context;
use super::output::{cell, items, say, table};
use crate::credentials::Holder;
use crate::gate::DecisionRequest;
use crate::policy::{ServerName, ToolName};
use crate::runtime::Handler;

#[derive(clap::Args)]
#[command(override_usage = "toolgate explain SERVER TOOL\n       toolgate explain NAME --handler RUNTIME")]
pub struct Arguments {
    /// A server and a bare tool name, or one name as a runtime spells it
    #[arg(required = true, num_args = 1..=2, value_name = "NAME")]
    names: Vec<String>,

    /// The runtime that spelled the name [default: claude for a name that starts with mcp__]
    #[arg(long, value_name = "RUNTIME")]
    handler: Option<Handler>,

    /// The call's arguments, as a JSON object
    #[arg(long, value_name = "JSON")]
    arguments: Option<String>,
}

pub async fn run(mut arguments: Arguments, context: &Context) -> Result<()> {
    let tool = ToolName::new(&arguments.names.pop().unwrap_or_default())?;
    let server = arguments.names.first().map(|name| ServerName::new(name)).transpose()?;
    let handler = match arguments.handler {
        Some(handler) => handler,
        None if server.is_some() => Handler::EXACT,
        None if tool.starts_with("mcp__") => "claude".parse()?,
        None => {
            bail!("name the server too (`toolgate explain SERVER {tool}`), or the runtime with --handler")
        }
    };
    let mut request = DecisionRequest::new(handler, tool, server);
    request.arguments =
        arguments.arguments.map(RawValue::from_string).transpose().context("--arguments is not JSON")?;

    let client = context.client(Holder::Person)?;
    let reply: Value = client.send(client.request(Method::POST, &["v1", "explain"]).json(&request)).await?;
    context.show(&reply, |reply| {
        say(format_args!("{}: {}\n", cell(&reply["decision"]), cell(&reply["message"])));
        let row = |step: &Value| {
            let note = if step["counted"] == false { "ruled out by the lists of tools" } else { "" };
            ["server", "tool", "decision", "reason"]
                .map(|field| cell(&step[field]))
                .into_iter()
                .chain([note.into()])
        };
        table(&["SERVER", "TOOL", "VERDICT", "REASON", ""], items(&reply["steps"]).iter().map(row));
    })
}
