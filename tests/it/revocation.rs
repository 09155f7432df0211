//! Revoking a token or a subject.

use crate::issuers::user_of;
use crate::support::*;

async fn revoke(daemon: &Daemon, what: Value) {
    daemon.admin().post("/v1/revocations", what).await.expect(201);
}

async fn token_id(caller: &Api) -> Value {
    caller.get("/v1/whoami").await.ok()["token_id"].take()
}

async fn statuses<const N: usize>(callers: [&Api; N]) -> Vec<u16> {
    let replies = futures_util::future::join_all(callers.map(|caller| caller.get("/v1/whoami"))).await;
    replies.iter().map(|reply| reply.status).collect()
}

on_both_stores!(a_subject_loses_what_it_had_and_can_start_again);

async fn a_subject_loses_what_it_had_and_can_start_again(store: Store) {
    let mut daemon = Daemon::start(store).await;
    let issuer = daemon.caller("issuer", "orchestrator", &[]);
    let (user, other) = (user_of(&issuer, "runtime", "one").await, user_of(&issuer, "runtime", "two").await);
    let namesake = daemon.caller("runtime", "one", &[]);

    revoke(&daemon, json!({ "subject": "one", "issuer": "toolgate#orchestrator" })).await;
    assert_eq!(statuses([&user, &namesake, &other]).await, [401, 200, 200]);
    let again = user_of(&issuer, "runtime", "one").await;
    assert_eq!(statuses([&again]).await, [200]);

    revoke(&daemon, json!({ "subject": "one" })).await;
    daemon.kill_and_restart().await;
    assert_eq!(statuses([&again, &namesake, &other]).await, [401, 401, 200]);
}

#[tokio::test]
async fn revoking_an_issuer_revokes_its_users() {
    let daemon = Daemon::start(Store::Sqlite).await;
    let (one, two) = (daemon.caller("issuer", "one", &[]), daemon.caller("issuer", "two", &[]));
    let (of_one, of_two) = (user_of(&one, "agent", "dev").await, user_of(&two, "agent", "dev").await);
    revoke(&daemon, json!({ "token_id": token_id(&one).await })).await;
    assert_eq!(statuses([&one, &of_one, &two, &of_two]).await, [401, 401, 200, 200]);
    revoke(&daemon, json!({ "subject": "two" })).await;
    assert_eq!(statuses([&two, &of_two]).await, [401, 401]);
}

#[tokio::test]
async fn the_command_revokes_and_the_history_says_who_and_why() {
    let mut daemon = Daemon::start(Store::Sqlite).await;
    let token = daemon.cli(&["token", "--role=runtime", "--subject=ci", "--jwt-secret", SECRET]).await.ok();
    let token = token.trim_end();
    let id = daemon.cli(&["whoami", "--json", "--token", token]).await.json()["token_id"].take();
    assert_has(daemon.cli(&["revoke", "--token-id", token]).await.error(), "whole token");
    daemon.cli(&["revoke", "--token-id", id.as_str().unwrap(), "--reason=leaked"]).await.ok();
    assert_has(daemon.cli(&["whoami", "--token", token]).await.error(), "revoked");
    assert_has(daemon.cli(&["revoke", "--list"]).await.ok(), id.as_str().unwrap());
    let change = &daemon.admin().items("/v1/changes").await[0];
    assert_eq!(
        [&change["action"], &change["subject"], &change["reason"]],
        ["token_revoked", "dev", "leaked"]
    );

    for unclear in [json!({}), json!({ "subject": "a", "token_id": "b" }), json!({ "subject": "" })] {
        daemon.admin().post("/v1/revocations", unclear).await.problem(422, "invalid_request");
    }

    // Whoever can start the daemon has its secret, and is not locked out for good.
    daemon.cli(&["revoke", "--subject=dev"]).await.ok();
    assert_has(daemon.cli(&["whoami"]).await.error(), "revoked");
    daemon.kill_and_restart().await;
    daemon.cli(&["whoami"]).await.ok();
}
