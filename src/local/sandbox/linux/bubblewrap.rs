//! Starts bubblewrap.

use std::ffi::OsString;
use std::io::{PipeReader, PipeWriter, Write, pipe};
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;
use std::process::{Child, Command};

use anyhow::{Context, Result};
use rustix::io::{FdFlags, fcntl_setfd};

use super::mounts::Mounts;
use super::terminal_filter;
use crate::engine::runtime::setup::Places;
use crate::local::config::places;
use crate::local::sandbox::SandboxOptions;

pub const NEEDS: &str = "it needs bubblewrap 0.8 or newer (0.5 with --allow-nesting), and a system that lets your \
    user make user namespaces; on Ubuntu that takes an AppArmor profile for bwrap";

pub struct Bubblewrap {
    pub program: PathBuf,
}

pub struct Sandbox {
    pub process: Child,
    pub notices: PipeWriter,
    pub reports: PipeReader,
}

impl Bubblewrap {
    /// The system's comes first, since an agent may have put another on `PATH`.
    pub fn find(places: &Places) -> Result<Self> {
        let program = places::find_program(&places.root.join("usr/bin/bwrap"));
        let program = program.or_else(|| places::find_program("bwrap".as_ref())).context(
            "bwrap is not installed; install the package bubblewrap, as with `sudo apt install bubblewrap`",
        )?;
        Ok(Self { program })
    }

    pub fn start(
        &self,
        command: &[OsString],
        mounts: &Mounts,
        variables: &[(OsString, OsString)],
        options: &SandboxOptions,
    ) -> Result<Sandbox> {
        let ((notices_inside, notices), (reports, reports_inside)) = (pipe()?, pipe()?);
        let (filter, mut filter_source) = pipe()?;
        filter_source.write_all(&terminal_filter::program()?)?;
        drop(filter_source);

        let mut bwrap = Command::new(&self.program);
        bwrap.env_clear().envs(variables.iter().cloned());
        bwrap.args(["--unshare-user", "--unshare-pid", "--as-pid-1", "--die-with-parent"]);
        bwrap.args((!options.allow_nesting).then_some("--disable-userns"));
        bwrap.args(["--seccomp", &inherited(&filter)?, "--cap-drop", "ALL"]);
        if options.allow_nesting && rustix::process::getuid().is_root() {
            // Without it, root can start no sandbox inside this one.
            bwrap.args(["--cap-add", "CAP_SETFCAP"]);
        }
        if !mounts.links.is_empty() {
            // For init, which gives it up before the command starts.
            bwrap.args(["--cap-add", "CAP_SYS_ADMIN"]);
        }
        bwrap.args(mounts.arguments()).arg("--chdir").arg(places::working_folder()?);

        bwrap.arg("--").arg(std::env::current_exe()?).arg("sandbox-init");
        bwrap.args(["--notices", &inherited(&notices_inside)?, "--reports", &inherited(&reports_inside)?]);
        for link in &mounts.links {
            bwrap.arg("--link").arg(link);
        }
        let process = bwrap.arg("--").args(command).spawn();
        let process = process.with_context(|| format!("cannot start {}", self.program.display()))?;
        Ok(Sandbox { process, notices, reports })
    }
}

/// The number under which the next child will have it.
fn inherited(pipe: &impl AsFd) -> Result<String> {
    fcntl_setfd(pipe, FdFlags::empty())?;
    Ok(pipe.as_fd().as_raw_fd().to_string())
}
