//! Stays outside while the command runs. To its caller it is the command: it takes its signals, stops when it stops,
//! and ends as it ended.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use nix::sys::signal::{SigSet, Signal, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

use super::bubblewrap::{NEEDS, Sandbox};
use super::channel::{Notice, PLAIN_SIGNALS, Report, relayed_signals};
use super::view::View;
use super::watch::Watch;

const BETWEEN_CHECKS: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
/// For a runtime to save its session and put the terminal back.
const GRACE: Duration = Duration::from_secs(1);

pub struct Supervisor<'a> {
    pub sandbox: Sandbox,
    pub watch: Watch,
    pub views: &'a [View],
}

pub struct Ending {
    code: u8,
    signal: Option<Signal>,
}

impl Supervisor<'_> {
    pub fn wait(mut self) -> Result<Ending> {
        let signals = SignalFd::with_flags(&relayed_signals(), SfdFlags::SFD_NONBLOCK)?;
        let (mut was_confined, mut signal, mut lapse) = (false, None, None);
        loop {
            let mut ready =
                [PollFd::new(&self.sandbox.reports, PollFlags::IN), PollFd::new(&signals, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut ready, Some(&BETWEEN_CHECKS)))?;
            let has_report = !ready[0].revents().is_empty();
            self.relay(&signals)?;
            match (&lapse, self.watch.check()) {
                (None, Err(cause)) => {
                    self.send(Notice::Received(Signal::SIGTERM));
                    lapse = Some((cause, Instant::now()));
                }
                (Some((_, since)), _) if since.elapsed() > GRACE => self.sandbox.process.kill()?,
                _ => {}
            }
            // The next check tries again.
            self.views.iter().for_each(|view| drop(view.copy_token()));
            match has_report.then(|| Report::receive(&mut self.sandbox.reports)) {
                Some(None) => break,
                Some(Some(Report::Confined)) => was_confined = true,
                Some(Some(Report::Stopped(number))) if lapse.is_none() => {
                    self.stop(Signal::try_from(number)?)?
                }
                Some(Some(Report::Stopped(_))) => self.send(Notice::Running),
                Some(Some(Report::Killed(number))) => signal = Signal::try_from(number).ok(),
                None => {}
            }
        }
        let status = self.sandbox.process.wait()?;
        if let Some((cause, _)) = lapse {
            bail!("{cause:#}; the command was ended. If that was not your doing, run `toolgate doctor`");
        }
        if !was_confined {
            bail!("the sandbox could not be made, so the command was not started; {NEEDS}");
        }
        Ok(Ending { code: status.code().and_then(|code| code.try_into().ok()).unwrap_or(1), signal })
    }

    fn stop(&mut self, signal: Signal) -> Result<()> {
        take(signal)?;
        // What came meanwhile acts before the command runs on. A stop signal that waits now is a new one, and follows.
        self.relay(&SignalFd::with_flags(&SigSet::from_iter(PLAIN_SIGNALS), SfdFlags::SFD_NONBLOCK)?)?;
        self.send(Notice::Running);
        Ok(())
    }

    fn relay(&mut self, signals: &SignalFd) -> Result<()> {
        while let Some(received) = signals.read_signal()? {
            self.send(Notice::Received(Signal::try_from(i32::try_from(received.ssi_signo)?)?));
        }
        Ok(())
    }

    fn send(&mut self, notice: Notice) {
        notice.send(&mut self.sandbox.notices);
    }
}

impl Ending {
    /// A shell tells an end by Ctrl-C from status 130, and leaves a loop only for the first.
    pub fn pass_on(self) -> ExitCode {
        if let Some(signal) = self.signal {
            // A dump of this process would hold the secrets that it has read.
            let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable).map(|()| take(signal));
        }
        self.code.into()
    }
}

/// Lets the signal do to this process what it does by default. The SIGCONT that ends a stop is used up with it.
fn take(signal: Signal) -> nix::Result<()> {
    raise(signal)?;
    (signal | Signal::SIGCONT).thread_unblock()?;
    relayed_signals().thread_block()
}
