//! Tests of the real binary, on real databases. They are one program, to keep linking short.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

#[macro_use]
mod support;

mod activity;
mod admission;
mod agor;
mod approvals;
mod auth;
mod bad_input;
mod claude;
mod cli;
mod console;
mod decisions;
mod doctor;
mod examples;
mod faults;
mod grants;
mod hook;
mod hook_hold;
mod import;
mod install;
mod issuers;
mod log;
mod login;
mod oidc;
mod operations;
mod overload;
mod pins;
mod policy_file;
mod proxy;
mod replay;
mod revocation;
mod rules;
mod runtimes;
mod schemathesis;
mod servers;
mod service;
mod settings;
mod sign_in;
mod store;
mod stored;
mod tls;
mod webhook;
