//! The gate in the path of the call. [`Relay`] is what happens to messages; `stdio` and `http` only carry them.

mod admit;
mod answer;
mod catalog;
mod definitions;
pub mod discover;
pub mod http;
mod listing;
mod options;
mod refusal;
pub mod stdio;
mod watch;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::gate::{Continuation, Decider, Permit};
use crate::policy::{ServerName, ToolList};
use crate::wire::Message;
use catalog::Catalog;
pub use options::Options;
use refusal::Refusal;

pub type Definition = Box<RawValue>;

/// One caller's use of one server.
struct Relay<D> {
    daemon: D,
    /// Its name or id.
    server: ServerName,
    session_id: Option<String>,
    trace_id: Option<String>,
    catalog: Arc<Catalog>,
    options: Arc<Options>,
    /// Work that outlives the request that started it.
    errands: TaskTracker,
}

/// What a relay needs of the daemon, whether it runs inside it or not. An error is the cause, in words.
trait Daemon: Decider + Clone + Send + 'static {
    /// One item for each definition, in order.
    fn judge_tools(&self, tools: &[Definition]) -> impl Future<Output = Result<Vec<Listed>, String>> + Send;

    /// `list` is what was read from `tools`. A server that is not registered is no error.
    fn report_tools(
        &self,
        tools: &[Definition],
        list: &ToolList,
    ) -> impl Future<Output = Result<(), String>> + Send;

    /// Whether the list that the daemon has for this caller says of `tool` what `list` does. It does no I/O.
    fn agrees(&self, list: &ToolList, tool: &str) -> bool;

    fn report_outcome(
        &self,
        decision: Uuid,
        success: bool,
    ) -> impl Future<Output = Result<(), String>> + Send;

    /// Lets the approval behind `decision` cover the one request that continues its call.
    fn cover_continuation(
        &self,
        decision: Uuid,
        continuation: &Continuation,
    ) -> impl Future<Output = Result<(), String>> + Send;

    fn withdraw(&self, approval: Uuid) -> impl Future<Output = Result<(), String>> + Send;
}

/// In plain strings, so that a newer daemon's values do no harm.
#[derive(Deserialize)]
struct Listed {
    name: String,
    permission: String,
    reason: String,
    state: Option<String>,
}

/// A server, as the proxy's own requests reach it.
trait Peer: Sync {
    /// Gives the response to a request, and nothing for a notification.
    fn exchange(&self, message: Permit) -> impl Future<Output = Result<Option<Message>, Refusal>> + Send;
}
