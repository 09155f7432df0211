//! A store that is deleted, emptied or replaced: under a running daemon, and before a start.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::Signal;

use crate::support::actions::judge_command;
use crate::support::hook::{answer, assert_denied, before};
use crate::support::newcomer::DATA;
use crate::support::rig::{Rig, Transport};
use crate::support::*;

on_both_transports!(no_call_reaches_a_server_once_the_store_is_lost);

async fn with_a_deny(store: Store) -> Daemon {
    let daemon = Daemon::start(store).await;
    daemon.add_server(json!({ "name": "fs", "tool_permissions": { "wipe": "deny", "move": "ask" } })).await;
    assert_eq!(daemon.runtime().verdict("fs", "read").await, "allow/default");
    daemon
}

fn sqlite_file(daemon: &Daemon) -> PathBuf {
    daemon.database.url.strip_prefix("sqlite:").unwrap().into()
}

/// Runs it in the store's folder.
async fn shell(daemon: &Daemon, script: &str) {
    let folder = sqlite_file(daemon).with_file_name("");
    run(node::clean_command("sh").args(["-ec", script]).current_dir(folder), "").await.ok();
}

async fn store_command(daemon: &Daemon, arguments: &[&str]) -> Output {
    daemon.cli(&[&["store", "--database-url", &daemon.database.url], arguments].concat()).await
}

async fn back_up(daemon: &Daemon, file: &Path) {
    store_command(daemon, &["backup", file.to_str().unwrap()]).await.ok();
}

async fn assert_lost(daemon: &Daemon, cause: &str) {
    for tool in ["mcp__fs__read", "mcp__fs__move"] {
        let decided =
            daemon.runtime().decide(json!({ "handler": "claude", "tool": tool, "on_ask": "prompt" })).await;
        assert_eq!(
            (&decided["decision"], &decided["store_lost"]),
            (&json!("deny"), &json!(true)),
            "{cause}: {decided}"
        );
        assert_has(&decided["message"], cause);
    }
    assert_has(daemon.runtime().get("/readyz").await.problem(503, "store_unavailable"), cause);
    let edit = daemon.admin().post("/v1/servers", json!({ "name": "db" })).await;
    assert_has(edit.problem(503, "store_unavailable"), cause);
}

/// An empty `url` stands for SQLite in the data folder.
async fn assert_refuses(daemon: &Daemon, url: &str, finding: &str) {
    let serve = ["serve", "--listen=127.0.0.1:0", "--database-url", url];
    let error =
        tokio::time::timeout(Duration::from_secs(30), daemon.cli(&serve)).await.expect("it started").error();
    for part in [finding, "restore a backup", "toolgate store start-afresh"] {
        assert_has(&error, part);
    }
}

async fn no_call_reaches_a_server_once_the_store_is_lost(transport: Transport) {
    let rig = Rig::start_on(Store::Sqlite, transport, json!({}), &[]).await;
    let mut client = rig.connect().await;
    client.call("read", json!({})).await.unwrap();
    shell(&rig.daemon, "rm toolgate.db*").await;
    for tool in ["read", "wipe"] {
        client.call(tool, json!({})).await.unwrap_err();
    }
    assert_eq!(rig.server.calls(), json!(["read"]));
}

#[tokio::test]
async fn a_daemon_whose_sqlite_store_is_lost_denies_and_says_why() {
    let other = with_a_deny(Store::Sqlite).await;
    let mishap = async |(script, cause, at_next_start): (&str, &str, Option<&str>)| {
        let mut daemon = with_a_deny(Store::Sqlite).await;
        back_up(&daemon, &sqlite_file(&daemon).with_file_name("own")).await;
        back_up(&other, &sqlite_file(&daemon).with_file_name("other")).await;
        shell(&daemon, "cp toolgate.db earlier").await;
        daemon.set("fs", "later", "deny").await;
        daemon.runtime().verdict("fs", "read").await;
        shell(&daemon, script).await;
        assert_lost(&daemon, cause).await;
        daemon.stop(Signal::TERM).await;
        shell(&daemon, "rm -f toolgate.db-wal toolgate.db-shm").await;
        if let Some(finding) = at_next_start {
            return assert_refuses(&daemon, &daemon.database.url, finding).await;
        }
        daemon.start_again().await;
        assert_eq!(daemon.runtime().verdict("fs", "wipe").await, "deny/permission", "{script}");
        if cause.contains("log") {
            assert_eq!(daemon.database.count("SELECT count(*) FROM decisions").await, 3, "{script}");
        }
    };
    let mishaps = [
        ("rm toolgate.db*", "was deleted", Some("there is none at")),
        (": > toolgate.db", "was replaced", Some("there is none at")),
        ("mv other toolgate.db", "was replaced", Some("another has taken its place")),
        ("cp other toolgate.db", "was replaced", Some("another has taken its place")),
        ("cp own toolgate.db", "was replaced", None),
        ("cp earlier toolgate.db", "was replaced", None),
        ("cp other toolgate.db-wal", "was replaced", None),
        ("rm toolgate.db-wal", "write-ahead log", None),
        ("mv other toolgate.db-shm", "write-ahead log", None),
    ];
    join_all(mishaps.map(mishap)).await;
}

#[tokio::test]
async fn a_daemon_whose_postgres_store_is_lost_denies_and_says_why() {
    let mut daemon = with_a_deny(Store::Postgres).await;
    let (database, url) = (Arc::clone(&daemon.database), daemon.database.url.clone());
    database.execute("ALTER SCHEMA public RENAME TO kept; CREATE SCHEMA public").await;
    assert_lost(&daemon, "was emptied").await;
    assert_refuses(&daemon, &url, "there is none in Postgres").await;
    assert_has(store_command(&daemon, &["restored"]).await.error(), "holds no store");

    // A replica with a data folder of its own cannot know.
    let newcomer = daemon.replica().await;
    assert_lost(&daemon, "was replaced").await;
    assert_refuses(&daemon, &url, "is new and empty").await;
    newcomer.add_server(json!({ "name": "fs" })).await;
    assert_lost(&daemon, "was replaced").await;
    assert_refuses(&daemon, &url, "another has taken its place").await;
    drop(newcomer);

    database.execute("DROP SCHEMA public CASCADE; ALTER SCHEMA kept RENAME TO public").await;
    assert_eq!(daemon.runtime().verdict("fs", "wipe").await, "deny/permission");
    database.execute("TRUNCATE policy_head, revisions, servers CASCADE").await;
    assert_lost(&daemon, "was emptied").await;
    assert_refuses(&daemon, &url, "there is none in Postgres").await;

    daemon.database = Arc::new(Database::at(url.clone()));
    drop(database);
    assert_lost(&daemon, "was deleted").await;
    assert_refuses(&daemon, &url, "there is none in Postgres").await;
}

#[tokio::test]
async fn the_hook_and_doctor_name_a_lost_store_and_built_in_calls_are_denied_too() {
    let (daemon, user) = crate::local::install::doctor::installed().await;
    assert_eq!(judge_command(&user, "claude", "ls").await, "");
    shell(&daemon, "rm toolgate.db*").await;
    assert_denied(judge_command(&user, "claude", "ls").await, "store was deleted");
    assert_denied(
        answer("claude", &mut user.command(&["hook", "claude"]), before("claude")).await,
        "store was deleted",
    );
    let failure = crate::local::install::doctor::failure(&user, "claude").await;
    assert_has(failure, "store was deleted while the daemon ran; stop the daemon, then restore a backup");
}

#[tokio::test]
async fn ordinary_work_on_sqlites_files_is_no_loss() {
    let daemon = with_a_deny(Store::Sqlite).await;
    let (replica, caller) = (daemon.replica().await, daemon.runtime());
    let work = async {
        for (round, statement) in
            ["wal_checkpoint(TRUNCATE)", "wal_checkpoint(RESTART)", "optimize"].iter().enumerate()
        {
            daemon.database.execute(&format!("PRAGMA {statement}; VACUUM")).await;
            back_up(&daemon, &sqlite_file(&daemon).with_extension(round.to_string())).await;
            shell(&daemon, "touch toolgate.db*; chmod 600 toolgate.db*; cp toolgate.db copy").await;
            for edit in 0..10 {
                replica.set("fs", &format!("t{round}{edit}"), "deny").await;
            }
        }
    };
    let decide = async || {
        loop {
            assert_eq!(caller.verdict("fs", "read").await, "allow/default");
        }
    };
    tokio::select! { () = work => {}, _ = join_all([decide(), decide()]) => {} }
    replica.runtime().get("/readyz").await.ok();
}

#[tokio::test]
async fn a_start_without_the_store_is_refused_until_a_restore_or_a_fresh_start() {
    let mut daemon = with_a_deny(Store::Sqlite).await;
    let (file, url) = (sqlite_file(&daemon), daemon.database.url.clone());
    back_up(&daemon, &file.with_file_name("own")).await;
    daemon.set("fs", "last", "deny").await;
    assert_has(store_command(&daemon, &["start-afresh"]).await.error(), "not lost");
    daemon.stop(Signal::KILL).await;
    shell(&daemon, "rm toolgate.db-wal toolgate.db-shm").await;
    daemon.start_again().await;
    assert_eq!(daemon.runtime().verdict("fs", "last").await, "deny/permission");

    daemon.stop(Signal::KILL).await;
    shell(&daemon, "rm toolgate.db*").await;
    assert_refuses(&daemon, &url, "there is none at").await;
    // As 0.1.0 left its data folder, and with a note that is damaged.
    let note = daemon.home.path().join(DATA).join("store.json");
    std::fs::remove_file(&note).unwrap();
    assert_refuses(&daemon, &url, "had a store, and there is none").await;
    std::fs::write(&note, "{").unwrap();
    assert_refuses(&daemon, &url, "had a store, and there is none").await;
    assert!(!file.exists());
    std::fs::remove_file(&note).unwrap();
    shell(&daemon, "cp own toolgate.db").await;
    daemon.start_again().await;
    assert_eq!(daemon.runtime().verdict("fs", "wipe").await, "deny/permission");

    daemon.stop(Signal::KILL).await;
    shell(&daemon, "rm toolgate.db*").await;
    daemon.cli(&["store", "start-afresh"]).await.ok();
    daemon.start_again().await;
    assert_eq!(daemon.runtime().verdict("fs", "wipe").await, "allow/unknown_server");

    // That leave is for one start. To the new store, the backup is another machine's.
    daemon.stop(Signal::KILL).await;
    shell(&daemon, "rm toolgate.db*; cp own toolgate.db").await;
    assert_refuses(&daemon, &url, "another has taken its place").await;
    shell(&daemon, "ln -s . link").await;
    assert_refuses(&daemon, &url.replace("toolgate.db", "link/toolgate.db"), "another has taken its place")
        .await;
    store_command(&daemon, &["restored"]).await.ok();
    daemon.start_again().await;
    assert_eq!(daemon.runtime().verdict("fs", "wipe").await, "deny/permission");
}

#[tokio::test]
async fn a_data_folder_follows_its_store_to_postgres_and_not_back_by_accident() {
    let mut daemon = with_a_deny(Store::Sqlite).await;
    let postgres = Database::new(Store::Postgres).await;
    daemon.stop(Signal::TERM).await;
    assert_refuses(&daemon, &postgres.url, "toolgate store move").await;
    store_command(&daemon, &["move", "--to", &postgres.url]).await.ok();
    let mut serve = daemon.command(&["serve", "--listen=127.0.0.1:0", "--database-url", &postgres.url]);
    let (mut moved, _) = Daemon::spawn(&mut serve, daemon.home.path()).await;
    assert_has(daemon.cli(&["server", "list"]).await.ok(), "fs");
    moved.kill().await.unwrap();
    assert_refuses(&daemon, &daemon.database.url, "had a store in Postgres").await;
    assert_refuses(&daemon, "", "had a store in Postgres").await;
}

#[tokio::test]
async fn a_data_folder_that_cannot_be_written_stops_no_start() {
    let mut daemon = Daemon::start_with(Store::Sqlite, &[("TOOLGATE_DATA_DIR", "/proc/toolgate")]).await;
    daemon.kill_and_restart().await;
    daemon.runtime().get("/readyz").await.ok();
}
