//! Process 1 in the sandbox. It completes the confinement, starts the command, and stands in for the supervisor.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::{OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use nix::sched::{CloneFlags, unshare};
use rustix::fs::CWD;
use rustix::mount::{MoveMountFlags, OpenTreeFlags, move_mount, open_tree};
use rustix::process::Pid;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::channel::{Report, relayed_signals};
use super::job::Job;
use super::mounts::top_folder;
use super::scope;
use crate::engine::text::quoted;
use crate::sys::terminal::warn;

#[derive(clap::Args)]
pub struct InitArgs {
    #[arg(long)]
    notices: RawFd,
    #[arg(long)]
    reports: RawFd,
    #[arg(long)]
    link: Vec<PathBuf>,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(arguments: &InitArgs) -> Result<ExitCode> {
    ensure!(std::process::id() == 1, "only `toolgate run` starts this");
    let (notices, mut reports) = (take_pipe(arguments.notices, false)?, take_pipe(arguments.reports, true)?);
    hold_in_place(&arguments.link)?;
    give_up_capabilities()?;
    scope::enter()?;
    Report::Confined.send(&mut reports);

    let (program, words) = arguments.command.split_first().context("there is no command")?;
    // The command inherits the mask. Meanwhile the kernel drops what process 1 does not handle.
    relayed_signals().thread_unblock()?;
    let started = Command::new(program).args(words).spawn();
    relayed_signals().thread_block()?;
    let command = match started {
        Ok(command) => Pid::from_child(&command),
        Err(error) => {
            warn(format_args!("toolgate: cannot start {}: {error}", quoted(&program.to_string_lossy())));
            return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    Job { command, notices, reports }.attend().map(ExitCode::from)
}

/// Opened anew, which is the safe way to own it, and keeps it from the command.
fn take_pipe(number: RawFd, is_written: bool) -> Result<File> {
    let pipe = File::options().read(!is_written).write(is_written).open(format!("/proc/self/fd/{number}"))?;
    nix::unistd::close(number)?;
    Ok(pipe)
}

/// Makes each link a covered mount point, as `Mounts` does with folders. bubblewrap would follow it.
fn hold_in_place(links: &[PathBuf]) -> Result<()> {
    let Some(first) = links.first() else { return Ok(()) };
    let advice = |link: &Path| {
        format!("cannot protect the link {}; put what it leads to in its place", link.display())
    };
    let working = std::env::current_dir()?;
    // The capability does not count in the namespace that bubblewrap has made, if it has also forbidden nesting.
    unshare(CloneFlags::CLONE_NEWNS).with_context(|| advice(first))?;
    for top in links.iter().map(|link| top_folder(link)).collect::<BTreeSet<_>>() {
        let copy = |path: &Path, flags| open_tree(CWD, path, OpenTreeFlags::OPEN_TREE_CLONE | flags);
        let put = |copy: OwnedFd, path: &Path| {
            move_mount(copy, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        };
        let cover = copy(&top, OpenTreeFlags::AT_RECURSIVE).with_context(|| advice(first))?;
        for link in links.iter().filter(|link| link.starts_with(&top)) {
            let held = copy(link, OpenTreeFlags::AT_SYMLINK_NOFOLLOW).and_then(|same| put(same, link));
            held.with_context(|| advice(link))?;
        }
        put(cover, &top)?;
    }
    Ok(std::env::set_current_dir(working)?)
}

/// bubblewrap has set `no_new_privs`, so no program gets them back.
fn give_up_capabilities() -> Result<()> {
    let mut sets = capabilities(None)?;
    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
        *set &= CapabilitySet::SETFCAP;
    }
    Ok(set_capabilities(None, sets)?)
}
