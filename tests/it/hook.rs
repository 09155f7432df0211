//! `toolgate hook claude` on recorded payloads.

use rustix::process::Signal;

use crate::support::*;

fn payload(change: Value) -> String {
    let mut payload: Value = serde_json::from_str(&data("hooks/claude-PreToolUse.json")).unwrap();
    payload.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
    payload.to_string()
}

/// `decision: reason`, or nothing for no opinion.
async fn answer(hook: &mut tokio::process::Command, payload: impl AsRef<[u8]>) -> String {
    let printed = run(hook, payload).await.ok();
    if printed.is_empty() {
        return printed;
    }
    let output = &serde_json::from_str::<Value>(&printed).unwrap()["hookSpecificOutput"];
    format!("{}: {}", output["permissionDecision"].as_str().unwrap(), output["permissionDecisionReason"])
}

#[tokio::test]
async fn allow_gives_no_opinion_and_ask_prompts_only_where_a_person_sees_it() {
    let daemon = Daemon::start(Store::Sqlite).await;
    let mut hook = daemon.command(&["hook", "claude"]);
    daemon.add_server(json!({ "name": "fs", "tool_permissions": { "write_file": "allow" } })).await;
    assert_eq!(answer(&mut hook, payload(json!({}))).await, "");

    daemon.set("fs", "write_file", "ask").await;
    assert!(answer(&mut hook, payload(json!({}))).await.starts_with("ask: "));
    let bypassing = answer(&mut hook, payload(json!({ "permission_mode": "bypassPermissions" }))).await;
    assert!(bypassing.starts_with("deny: "), "{bypassing}");
}

#[tokio::test]
async fn every_failure_is_a_denial_with_its_cause() {
    let daemon = Daemon::start(Store::Sqlite).await;
    let hook = || daemon.command(&["hook", "claude"]);
    let denied = |answer: String, cause: &str| {
        assert!(answer.starts_with("deny: ") && answer.contains(cause), "{answer}")
    };

    denied(answer(&mut hook(), "not json").await, "malformed JSON");
    denied(answer(&mut hook(), r#"{"tool_name":"Bash","tool_name":"mcp__fs__x"}"#).await, "repeated");
    denied(answer(&mut hook(), vec![b' '; 17 << 20]).await, "16 MiB");
    denied(answer(hook().env("TOOLGATE_TOKEN", "wrong"), payload(json!({}))).await, "the token");
    denied(answer(hook().env("TOOLGATE_URL", "nonsense"), payload(json!({}))).await, "not an address");

    daemon.signal(Signal::STOP);
    denied(answer(hook().args(["--deadline", "300ms"]), payload(json!({}))).await, "no verdict within 300ms");
    assert_eq!(answer(&mut hook(), data("hooks/claude-PreToolUse-builtin.json")).await, "");

    let unreadable_settings = run(hook().args(["--config", "missing.toml"]), payload(json!({}))).await;
    assert_eq!(unreadable_settings.code, Some(2));
}
