//! `toolgate hook`: a runtime runs it before each call. Runtimes run the tool when a hook crashes or hangs,
//! so every failure here has to end in an answer that blocks.

use std::io::{Read, Write};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use reqwest::Method;
use serde::Deserialize;

use crate::cli::{self, Context};
use crate::credentials::Holder;
use crate::gate::{DecisionRequest, OnAsk};
use crate::limits;
use crate::policy::{ServerName, ToolName};
use crate::runtime::Handler;
use crate::runtime::hook::{Answer, Event};

/// The exit status that blocks a call in every runtime, given a reason on standard error.
pub const BLOCK: u8 = 2;

#[derive(Clone, clap::Args)]
pub struct Arguments {
    #[arg(value_name = "RUNTIME")]
    handler: Handler,

    /// Deny the call if there is no verdict by then; keep it below the runtime's own timeout
    #[arg(long, default_value = "5s", value_parser = humantime::parse_duration)]
    deadline: Duration,
}

/// Only the fields that are needed, so that a newer daemon's reasons do no harm.
#[derive(Deserialize)]
struct Reply {
    decision: String,
    message: String,
}

pub fn run(arguments: &Arguments, context: &Context) -> ExitCode {
    let Some(dialect) = arguments.handler.runtime().dialect() else {
        cli::output::warn(format_args!("toolgate: there is no hook for {}", arguments.handler));
        return ExitCode::from(BLOCK);
    };
    let (handler, context) = (arguments.handler, context.clone());
    let answer = guarded(arguments.deadline, move || consult(handler, &context));
    match dialect.write(&answer).map_or(Ok(()), |text| writeln!(std::io::stdout(), "{text}")) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::output::warn(format_args!("toolgate: cannot write the hook's answer: {error}"));
            ExitCode::from(BLOCK)
        }
    }
}

/// Runs `work` on its own thread, so that neither a panic nor a hang can keep the answer from being given.
fn guarded(deadline: Duration, work: impl FnOnce() -> Result<Answer> + Send + 'static) -> Answer {
    let (done, outcome) = mpsc::channel();
    // A thread that cannot start drops `done`, as one that panics does.
    let _ = std::thread::Builder::new().spawn(move || done.send(work()));
    let cause = match outcome.recv_timeout(deadline) {
        Ok(Ok(answer)) => return answer,
        Ok(Err(error)) => format!("{error:#}"),
        Err(mpsc::RecvTimeoutError::Timeout) => {
            format!("there was no verdict within {}; check the daemon", humantime::format_duration(deadline))
        }
        Err(mpsc::RecvTimeoutError::Disconnected) => "the hook failed".into(),
    };
    Answer::Deny(format!("toolgate could not check this call, so it was not made: {cause}."))
}

fn consult(handler: Handler, context: &Context) -> Result<Answer> {
    let mut payload = Vec::new();
    std::io::stdin().take(limits::MESSAGE_BYTES as u64 + 1).read_to_end(&mut payload)?;
    if payload.len() > limits::MESSAGE_BYTES {
        bail!("the call is larger than the limit of {} MiB", limits::MESSAGE_BYTES >> 20);
    }
    let dialect = handler.runtime().dialect().context("there is no such hook")?;
    let Event::BeforeCall(call) = dialect.read(&payload).context("the runtime's payload cannot be read")?
    else {
        return Ok(Answer::NoOpinion);
    };
    let server = call.server.as_deref().map(ServerName::new).transpose()?;
    let request = DecisionRequest {
        arguments: call.arguments,
        session_id: call.session_id,
        on_ask: if call.can_prompt { OnAsk::Prompt } else { OnAsk::Deny },
        ..DecisionRequest::new(handler, ToolName::new(&call.tool)?, server)
    };
    let client = context.client(Holder::Runtime)?;
    let asking = client.request(Method::POST, &["v1", "decisions"]).json(&request);
    let reply: Reply = cli::block_on(async { Ok(client.send(asking).await?) })?;
    Ok(match reply.decision.as_str() {
        "allow" => Answer::NoOpinion,
        "ask" if call.can_prompt => Answer::Ask(reply.message),
        _ => Answer::Deny(reply.message),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_denial() {
        let answer = guarded(Duration::from_secs(60), || panic!("on purpose"));
        assert!(matches!(answer, Answer::Deny(reason) if reason.contains("the hook failed")));
    }
}
