use anyhow::Result;
use serde_json::Value;

use super::Context;
use super::output::{cell, items, say, table};
use crate::credentials::Holder;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many of the latest decisions to show
    #[arg(long, short = 'n', default_value_t = 50)]
    limit: usize,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<()> {
    let page = context.client(Holder::Person)?.list(&["v1", "decisions"], &(), arguments.limit).await?;
    context.show(&page, |page| {
        let row = |record: &Value| {
            ["at", "subject", "server", "tool", "decision", "reason"].map(|field| cell(&record[field]))
        };
        match items(&page["items"]) {
            [] => say("No decision is on record."),
            records => table(
                &["TIME", "CALLER", "SERVER", "TOOL", "VERDICT", "REASON"],
                records.iter().rev().map(row),
            ),
        }
    })
}
