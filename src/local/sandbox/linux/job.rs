//! Init's part in job control: it passes the supervisor's signals to the command, and reports the command's state.

use std::fs::File;

use anyhow::Result;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, wait, waitid};

use super::channel::{Notice, PLAIN_SIGNALS, Report};

pub struct Job {
    pub command: Pid,
    pub notices: File,
    pub reports: File,
}

impl Job {
    /// Gives the command's status. It fails once the supervisor is gone, since nothing may run on unwatched.
    pub fn attend(mut self) -> Result<u8> {
        let child_changes = SigSet::from(Signal::SIGCHLD);
        child_changes.thread_block()?;
        let child_changes = SignalFd::with_flags(&child_changes, SfdFlags::SFD_NONBLOCK)?;
        loop {
            if let Some(status) = self.reap()? {
                return Ok(status);
            }
            let mut ready =
                [PollFd::new(&self.notices, PollFlags::IN), PollFd::new(&child_changes, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut ready, None))?;
            let has_notice = !ready[0].revents().is_empty();
            child_changes.read_signal()?;
            if has_notice
                && let Notice::Received(signal) = Notice::receive(&mut self.notices)?
                && !reached_the_whole_group(signal)
            {
                self.signal_command(signal);
            }
        }
    }

    /// The command's status, if it has ended.
    fn reap(&mut self) -> Result<Option<u8>> {
        while let Some((id, status)) = wait(WaitOptions::UNTRACED | WaitOptions::NOHANG)? {
            if id != self.command {
                continue;
            }
            if let Some(signal) = status.stopping_signal() {
                self.stop_with_command(signal)?;
            } else if let Some(signal) = status.terminating_signal() {
                Report::Killed(signal).send(&mut self.reports);
                return Ok(Some(u8::try_from(128 + signal)?));
            } else if let Some(code) = status.exit_status() {
                return Ok(Some(u8::try_from(code)?));
            }
        }
        Ok(None)
    }

    /// A stop signal and SIGCONT discard each other, so init's own copy cannot tell here who has had one. Passed on
    /// late, either would undo what came after it. The command's state decides instead.
    fn stop_with_command(&mut self, signal: i32) -> Result<()> {
        Report::Stopped(signal).send(&mut self.reports);
        while let Notice::Received(signal) = Notice::receive(&mut self.notices)? {
            if !reached_the_whole_group(signal) && PLAIN_SIGNALS.contains(&signal) {
                self.signal_command(signal);
            }
        }
        take_own_copy(Signal::SIGCONT);
        if !self.has_changed()? {
            self.signal_command(Signal::SIGCONT);
        }
        Ok(())
    }

    /// Since it was last waited for. The change is left for `reap`.
    fn has_changed(&self) -> Result<bool> {
        let (ended, only_looking) = (WaitIdOptions::EXITED, WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT);
        let has =
            |change| waitid(WaitId::Pid(self.command), change | ended | only_looking).map(|it| it.is_some());
        // Asked for both at once, the kernel looks for the stop first, and misses one that comes in between.
        Ok(has(WaitIdOptions::CONTINUED)? || has(WaitIdOptions::STOPPED)?)
    }

    fn signal_command(&self, signal: Signal) {
        let _ = kill(nix::unistd::Pid::from_raw(self.command.as_raw_pid()), signal);
    }
}

/// As Ctrl-C does. The command has had it then, and a second Ctrl-C makes most runtimes quit.
fn reached_the_whole_group(signal: Signal) -> bool {
    // A sender outside has no id in here.
    take_own_copy(signal).is_some_and(|about| about.ssi_pid == 0)
}

fn take_own_copy(signal: Signal) -> Option<siginfo> {
    SignalFd::with_flags(&signal.into(), SfdFlags::SFD_NONBLOCK).ok()?.read_signal().ok()?
}
