//! The policy and the one function that decides from it (law 1). Pure: no I/O and no clock.

pub mod admission;
pub mod builtin;
mod decide;
pub mod edit;
mod forms;
mod index;
mod names;
mod permission;
mod reading;
mod server;
mod snapshot;
#[cfg(test)]
mod tests;
mod tool_list;
mod verdict;
mod warnings;

pub use decide::{Call, Step, decide, explain};
pub use names::{CallerId, NameError, ServerName, ToolName};
pub use permission::Permission;
pub use server::{Server, ServerPatch};
pub use snapshot::{Policy, Registered, Revision};
pub use tool_list::{ListError, ToolList};
pub use verdict::{Reason, Verdict};
pub use warnings::warnings;
