//! Runs the hook's work on its own thread, so that neither a panic nor a hang keeps the answer from being given.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::runtime::hook::Answer;

pub enum Failure {
    Error(anyhow::Error),
    Timeout(Duration),
    Panic,
}

enum News {
    Done(Result<Option<Answer>>),
    MoreTime(Duration),
    /// There is no MCP call for a failure to block, so this is the answer to one.
    Harmless(Option<Answer>),
}

pub struct Watch {
    pub start: Instant,
    news: Sender<News>,
}

impl Watch {
    pub fn extend(&self, by: Duration) {
        let _ = self.news.send(News::MoreTime(by));
    }

    /// The daemon may still know better, but the call does not depend on it.
    pub fn is_built_in(&self) {
        let _ = self.news.send(News::Harmless(Some(Answer::NoOpinion)));
    }

    pub fn is_over(&self) {
        let _ = self.news.send(News::Harmless(None));
    }
}

pub fn guarded(
    mut limit: Duration,
    work: impl FnOnce(&Watch) -> Result<Option<Answer>> + Send + 'static,
) -> Result<Option<Answer>, Failure> {
    let (start, (news, heard)) = (Instant::now(), mpsc::channel());
    let watch = Watch { start, news };
    // A thread that cannot start drops the sender, as one that panics does.
    let _ = std::thread::Builder::new().spawn(move || drop(watch.news.send(News::Done(work(&watch)))));
    let mut on_failure = None;
    let failure = loop {
        match heard.recv_timeout(limit.saturating_sub(start.elapsed())) {
            Ok(News::Done(Ok(answer))) => return Ok(answer),
            // Only an MCP call is held, whatever it looked like.
            Ok(News::MoreTime(more)) => (limit, on_failure) = (limit + more, None),
            Ok(News::Harmless(answer)) => on_failure = Some(answer),
            Ok(News::Done(Err(error))) => break Failure::Error(error),
            Err(RecvTimeoutError::Timeout) => break Failure::Timeout(limit),
            Err(RecvTimeoutError::Disconnected) => break Failure::Panic,
        }
    };
    on_failure.ok_or(failure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_failure() {
        assert!(matches!(guarded(Duration::from_secs(60), |_| panic!("on purpose")), Err(Failure::Panic)));
    }
}
