//! What the supervisor and init tell each other, over a pipe each way.

use std::io::{Read, Write};

use anyhow::{Context, Result};
use nix::sys::signal::SigSet;
use nix::sys::signal::Signal::{self, *};

pub const PLAIN_SIGNALS: [Signal; 8] =
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH];
const JOB_CONTROL_SIGNALS: [Signal; 4] = [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT];

/// Both block these, and so does bubblewrap between them, so that only the command acts on one.
pub fn relayed_signals() -> SigSet {
    PLAIN_SIGNALS.into_iter().chain(JOB_CONTROL_SIGNALS).collect()
}

/// What the supervisor says of itself.
#[derive(Clone, Copy)]
pub enum Notice {
    Received(Signal),
    /// The answer to each `Report::Stopped`, once that stop is over.
    Running,
}

impl Notice {
    /// A sandbox that no longer listens has ended.
    pub fn send(self, pipe: &mut impl Write) {
        let _ = pipe.write_all(&[match self {
            Self::Received(signal) => signal as u8,
            Self::Running => 0,
        }]);
    }

    pub fn receive(pipe: &mut impl Read) -> Result<Self> {
        let mut byte = [0];
        pipe.read_exact(&mut byte).context("`toolgate run` is gone, so its command was ended")?;
        Ok(Signal::try_from(i32::from(byte[0])).map_or(Self::Running, Self::Received))
    }
}

/// What init says of the command. The numbers are signals'.
#[derive(Clone, Copy)]
pub enum Report {
    Confined,
    Stopped(i32),
    Killed(i32),
}

impl Report {
    /// If nobody listens, the sandbox is ending anyway.
    pub fn send(self, pipe: &mut impl Write) {
        let _ = pipe.write_all(&match self {
            Self::Confined => [0, 0],
            Self::Stopped(signal) => [1, signal as u8],
            Self::Killed(signal) => [2, signal as u8],
        });
    }

    /// `None` once the sandbox has ended.
    pub fn receive(pipe: &mut impl Read) -> Option<Self> {
        let mut bytes = [0; 2];
        pipe.read_exact(&mut bytes).ok()?;
        Some(match bytes {
            [1, signal] => Self::Stopped(signal.into()),
            [2, signal] => Self::Killed(signal.into()),
            _ => Self::Confined,
        })
    }
}
