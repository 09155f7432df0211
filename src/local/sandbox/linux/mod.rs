//! Linux: bubblewrap makes the namespaces and the mounts.
//!
//! ```text
//! toolgate run (supervisor)  >  bwrap  >  toolgate sandbox-init (process 1 inside)  >  the command
//! ```
//!
//! All four stay in the caller's process group, so the terminal treats them as the one job that it started.

mod bubblewrap;
mod channel;
pub mod init;
mod job;
mod mounts;
mod scaffold;
mod scope;
mod supervisor;
mod terminal_filter;
mod view;
mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::SandboxOptions;
use super::boundary::Boundary;
use crate::engine::runtime::setup::Places;
use bubblewrap::Bubblewrap;
use mounts::Mounts;
use scaffold::Scaffold;
use supervisor::Supervisor;
use watch::Watch;

pub(super) fn run(
    command: &[OsString],
    boundary: &Boundary,
    places: &Places,
    options: &SandboxOptions,
) -> Result<ExitCode> {
    let bubblewrap = Bubblewrap::find(places)?;
    scope::check()?;
    // From here on a signal waits for the command, and cannot leave the scaffold standing.
    channel::relayed_signals().thread_block()?;
    // The hooks' own, which every sandbox over the same settings will choose too.
    let data_folder = boundary
        .data_folders
        .iter()
        .min_by_key(|folder| folder.handlers.is_empty())
        .context("there is no data folder")?;
    let mut scaffold = Scaffold::join(&data_folder.path)?;
    let mounts = Mounts::plan(boundary, &bubblewrap.program, &mut scaffold)?;
    let watch = Watch::over(mounts.protected(), boundary.switches.clone())?;
    scaffold.let_others_in()?;

    let sandbox = bubblewrap.start(command, &mounts, &boundary.variables, options)?;
    view::keep_policies_current(boundary.data_folders.clone());
    let ending = Supervisor { sandbox, watch, views: &mounts.views }.wait();
    drop(scaffold);
    Ok(ending?.pass_on())
}
