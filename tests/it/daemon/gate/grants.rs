use futures_util::future::join_all;
use sqlx::{Connection, Executor, PgConnection};

use crate::support::approvals::{bank, pay, request_approval, spawn_held_call, yes};
use crate::support::*;

on_both_stores!(
    a_grant_covers_its_scope_and_survives_a_kill,
    asks_that_arrive_together_each_meet_their_own_callers_grant,
    a_hooks_approval_leaves_one_ticket_for_the_proxy,
    a_continuation_is_covered_once_and_only_as_it_was_approved,
);

const ASKS: &str = "deny/no_approval_channel";

fn later(changes: Value) -> Value {
    let mut call = pay(changes);
    (call["on_ask"], call["arguments"]) = ("deny".into(), json!({ "amount": 99 }));
    call
}

async fn grant(daemon: &Daemon, scope: Value) -> Value {
    let path = request_approval(&daemon.runtime(), pay(json!({}))).await;
    let answered = daemon.admin().post(&path, scope).await.ok();
    assert_eq!(daemon.runtime().verdict_of(pay(json!({}))).await, "allow/approved");
    answered["answer"]["grant_id"].clone()
}

async fn a_grant_covers_its_scope_and_survives_a_kill(store: Store) {
    let mut daemon = bank(store, &[]).await;
    let id = grant(&daemon, json!({ "answer": "approve", "scope": "session" })).await;
    let pending = request_approval(&daemon.runtime(), pay(json!({ "session_id": "s2" }))).await;
    daemon.kill_and_restart().await;
    let (caller, other) = (daemon.runtime(), daemon.caller("runtime", "other", &[]));
    assert_eq!(caller.verdict_of(later(json!({}))).await, "allow/approved");
    assert_eq!(other.verdict_of(later(json!({}))).await, ASKS);
    for outside in
        [json!({ "session_id": "s3" }), json!({ "session_id": null }), json!({ "tool": "mcp__bank__close" })]
    {
        assert_eq!(caller.verdict_of(later(outside)).await, ASKS);
    }

    assert_eq!(
        (each(&caller.items("/v1/grants").await, "id"), other.items("/v1/grants").await),
        (json!([id]), json!([]))
    );
    other.delete(&format!("/v1/grants/{}", id.as_str().unwrap())).await.problem(404, "not_found");
    assert_has(daemon.cli(&["grants", "list"]).await.ok(), &id.as_str().unwrap()[28..]);
    daemon.cli(&["grants", "revoke", &id.as_str().unwrap()[28..33]]).await.ok();
    assert_eq!(caller.verdict_of(later(json!({}))).await, ASKS);

    daemon.admin().post(&pending, json!({ "answer": "approve", "scope": "time", "ttl": "4s" })).await.ok();
    assert_eq!(caller.verdict_of(later(json!({ "session_id": null }))).await, "allow/approved");
    eventually("the grant ends", async || (caller.verdict_of(later(json!({}))).await == ASKS).then_some(()))
        .await;
}

async fn asks_that_arrive_together_each_meet_their_own_callers_grant(store: Store) {
    let daemon = bank(store, &[]).await;
    let callers = ["a", "a\",\"b", "null", "b\\", "1", "zo\u{eb}\u{1f600}"]
        .map(|name| daemon.caller("runtime", name, &[]));
    for granted in callers.iter().skip(1).step_by(2) {
        let path = request_approval(granted, pay(json!({}))).await;
        daemon.admin().post(&path, json!({ "answer": "approve", "scope": "session" })).await.ok();
    }
    let asks = callers.iter().cycle().take(60).map(|caller| caller.verdict_of(later(json!({}))));
    assert_eq!(join_all(asks).await, [ASKS, "allow/approved"].repeat(30));
}

#[tokio::test]
async fn an_ask_that_nothing_could_answer_takes_no_lock() {
    let daemon = bank(Store::Postgres, &[]).await;
    let mut holder = PgConnection::connect(&daemon.database.url).await.unwrap();
    holder.execute("SELECT pg_advisory_lock(7341, hashtext('ann'))").await.unwrap();
    assert_eq!(daemon.caller("runtime", "ann", &[]).verdict_of(later(json!({}))).await, ASKS);
}

#[tokio::test]
async fn a_grant_never_beats_deny_and_lapses_with_the_policy() {
    let daemon = bank(Store::Postgres, &[]).await;
    grant(&daemon, json!({ "answer": "approve", "scope": "time", "ttl": "1h" })).await;
    daemon.database.execute("CREATE TABLE kept AS SELECT * FROM grants").await;
    daemon.set("bank", "pay", "deny").await;
    assert_eq!(daemon.admin().items("/v1/grants").await, json!([]));
    daemon.set("bank", "pay", "ask").await;
    assert_eq!(daemon.runtime().verdict_of(later(json!({}))).await, ASKS);
    daemon.set("bank", "pay", "deny").await;
    daemon.database.execute("INSERT INTO grants SELECT * FROM kept").await;
    assert_eq!(daemon.runtime().verdict_of(later(json!({}))).await, "deny/permission");
}

#[tokio::test]
async fn a_grant_releases_the_calls_that_were_waiting_beside_it() {
    let daemon = bank(Store::Sqlite, &[]).await;
    let (sibling, reply) = spawn_held_call(&daemon.runtime(), pay(json!({ "arguments": {} }))).await;
    grant(&daemon, json!({ "answer": "approve", "scope": "session" })).await;
    assert_eq!(reply.await.unwrap()["decision"], "allow");
    daemon.admin().post(&sibling, yes()).await.problem(409, "not_pending");
}

#[tokio::test]
async fn a_scope_that_cannot_be_kept_is_refused_and_answers_nothing() {
    let daemon = bank(Store::Sqlite, &[]).await;
    let path = request_approval(&daemon.runtime(), pay(json!({ "session_id": null }))).await;
    for (answer, cause) in [
        (json!({ "answer": "approve", "scope": "session" }), "no session_id"),
        (json!({ "answer": "approve", "scope": "time" }), "needs one"),
        (json!({ "answer": "approve", "scope": "time", "ttl": "31d" }), "limit of 30d"),
        (json!({ "answer": "approve", "ttl": "1h" }), "goes with the scope"),
        (json!({ "answer": "reject", "scope": "time", "ttl": "1h" }), "this one request"),
        (json!({ "answer": "maybe" }), "unknown variant"),
    ] {
        assert_has(daemon.admin().post(&path, answer).await.problem(422, "invalid_request"), cause);
    }
    daemon.admin().post(&path, yes()).await.ok();
}

async fn a_hooks_approval_leaves_one_ticket_for_the_proxy(store: Store) {
    let daemon = bank(store, &[]).await;
    let from_proxy = |amount: i32| {
        json!({ "handler": "exact", "server": "bank", "tool": "pay", "arguments": { "amount": amount },
                "fingerprint": "v1:served", "enforcement": "proxy" })
    };
    grant(&daemon, yes()).await;
    let caller = daemon.runtime();
    assert_eq!(caller.verdict_of(pay(json!({ "on_ask": "deny", "enforcement": "hook" }))).await, ASKS);
    assert_eq!(caller.verdict_of(from_proxy(6)).await, ASKS);
    assert_eq!(daemon.caller("runtime", "other", &[]).verdict_of(from_proxy(5)).await, ASKS);
    assert_eq!(caller.verdict_of(from_proxy(5)).await, "allow/approved");
    assert_eq!(caller.verdict_of(from_proxy(5)).await, ASKS);

    // With no proxy behind the hook, the outcome ends the ticket.
    let record = approved_call(&daemon).await;
    caller.post(&format!("{record}/outcome"), json!({ "success": true })).await.expect(204);
    assert_eq!(caller.verdict_of(from_proxy(5)).await, ASKS);
}

/// Gives the path of its record.
async fn approved_call(daemon: &Daemon) -> String {
    let path = request_approval(&daemon.runtime(), pay(json!({}))).await;
    daemon.admin().post(&path, yes()).await.ok();
    let decided = daemon.runtime().decide(pay(json!({}))).await;
    assert_eq!(decided["reason"], "approved");
    format!("/v1/decisions/{}", decided["id"].as_str().unwrap())
}

async fn a_continuation_is_covered_once_and_only_as_it_was_approved(store: Store) {
    let daemon = bank(store, &[]).await;
    let caller = daemon.runtime();
    let cover = async |record: &str| {
        caller.post(&format!("{record}/continuation"), json!({ "continues": "x" })).await.status
    };
    let continued = async || caller.verdict_of(pay(json!({ "continues": "x", "on_ask": "deny" }))).await;
    let record = approved_call(&daemon).await;
    assert_eq!((cover(&record).await, continued().await), (204, "allow/approved".into()));
    assert_eq!((cover(&record).await, continued().await), (409, ASKS.into()));

    // Neither a later policy nor a later definition was approved.
    let record = approved_call(&daemon).await;
    daemon.set("bank", "close", "deny").await;
    assert_eq!((cover(&record).await, continued().await), (204, ASKS.into()));
    let record = approved_call(&daemon).await;
    daemon.admin().put("/v1/servers/bank/tools", tool_list(&["pay", "close"])).await.ok();
    assert_eq!((cover(&record).await, continued().await), (204, ASKS.into()));

    let record = approved_call(&daemon).await;
    daemon.database.execute("UPDATE decisions SET at = '2020-01-01T00:00:00+00:00'").await;
    assert_eq!(cover(&record).await, 409);
}

#[tokio::test]
async fn the_command_says_when_a_grant_will_not_spare_the_next_question() {
    let daemon = bank(Store::Sqlite, &[]).await;
    let approve = async || {
        let path = request_approval(&daemon.runtime(), pay(json!({}))).await;
        daemon.cli(&["approvals", "approve", path.rsplit('/').next().unwrap(), "--for", "1h"]).await.ok()
    };
    assert!(!approve().await.contains("ask again"));
    assert_eq!(daemon.runtime().verdict_of(pay(json!({}))).await, "allow/approved");

    let rules = json!({ "rules": [{ "tool": "*", "permission": "ask" }] });
    daemon.admin().patch("/v1/servers/bank", rules).await.ok();
    assert_has(approve().await, "will ask again");
    assert_eq!(daemon.admin().items("/v1/grants").await, json!([]));
    assert_eq!(daemon.runtime().verdict_of(later(json!({}))).await, ASKS);
}
