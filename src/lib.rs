//! toolgate decides whether an AI agent may make an MCP tool call, and makes the decision stick.
//!
//! Programs use it through its HTTP API and its command line. This library is that command.

mod api;
mod aside;
mod auth;
mod cli;
mod client;
mod console;
mod credentials;
mod daemon;
mod files;
mod gate;
mod hook;
mod install;
mod json;
mod limits;
mod mcp;
mod metrics;
mod net;
mod policy;
mod proxy;
mod runtime;
mod store;
mod text;
mod wire;

pub use cli::run;
