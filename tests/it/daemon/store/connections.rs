//! The way to Postgres: through a pooler, past a weak default, and to a new primary.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, Executor, PgConnection, Row};

use super::replica_faults::stale_answers_between;
use crate::support::approvals::{pay, spawn_held_call, yes};
use crate::support::cluster::Cluster;
use crate::support::pooler::Pooler;
use crate::support::seed::{api_snapshot, seed_store};
use crate::support::*;

/// Notes the setting that each write is committed with.
const NOTE_COMMITS: &str = "CREATE TABLE commits (of text, setting text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN INSERT INTO commits VALUES (TG_TABLE_NAME, current_setting('synchronous_commit')); RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER note AFTER INSERT OR UPDATE ON decisions INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note();
    CREATE CONSTRAINT TRIGGER note AFTER INSERT ON changes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()";

async fn database_that_commits_with(setting: &str) -> Arc<Database> {
    let database = Database::new(Store::Postgres).await;
    let alter = format!("'ALTER DATABASE %I SET synchronous_commit = {setting}', current_database()");
    database.execute(&format!("DO $$ BEGIN EXECUTE format({alter}); END $$")).await;
    Arc::new(database)
}

/// An edit, a record and an outcome: a transaction, the recorder's statement and one of the pool's.
async fn assert_commits_with(daemon: &Daemon, database: &Database, setting: &str) {
    database.execute(NOTE_COMMITS).await;
    daemon.add_server(json!({ "name": "noted" })).await;
    let decided = daemon.runtime().decide(json!({ "handler": "claude", "tool": "mcp__noted__x" })).await;
    let outcome = format!("/v1/decisions/{}/outcome", decided["id"].as_str().unwrap());
    daemon.runtime().post(&outcome, json!({ "success": true })).await.expect(204);
    assert_eq!(database.count(&format!("SELECT count(*) FROM commits WHERE setting = '{setting}'")).await, 3);
}

#[tokio::test]
async fn commits_are_durable_whatever_the_default_and_a_stronger_one_stays() {
    for (default, used) in [("off", "on"), ("local", "on"), ("remote_apply", "remote_apply")] {
        let database = database_that_commits_with(default).await;
        assert_commits_with(&Daemon::start_on(&database, &[]).await, &database, used).await;
    }
}

#[tokio::test]
async fn no_answer_is_stale_through_pgbouncer_in_session_mode() {
    works_through_pgbouncer("session").await;
}

#[tokio::test]
async fn no_answer_is_stale_through_pgbouncer_in_transaction_mode() {
    works_through_pgbouncer("transaction").await;
}

async fn works_through_pgbouncer(mode: &str) {
    let database = database_that_commits_with("off").await;
    let pooler = Pooler::before(&database, mode).await;
    let start = || Daemon::start_on(&pooler.database, &[]);
    let daemons = <[Daemon; 2]>::from(tokio::join!(start(), start()));
    assert_has(daemons[0].log(), "pooler=true");
    assert_commits_with(&daemons[0], &database, "on").await;

    daemons[0].add_server(json!({ "name": "bank", "tool_permissions": { "pay": "ask" } })).await;
    assert_eq!(stale_answers_between(&daemons, 60).await, 0);
    let (path, reply) = spawn_held_call(&daemons[0].runtime(), pay(json!({}))).await;
    daemons[1].admin().post(&path, yes()).await.ok();
    assert_eq!(reply.await.unwrap()["decision"], "allow");
    daemons.iter().for_each(|daemon| assert!(!daemon.log().contains("ERROR"), "{}", daemon.log()));

    // The pooler's next client inherits nothing.
    let options = pooler.database.url.parse::<PgConnectOptions>().unwrap().extra_float_digits(None);
    let mut other = PgConnection::connect_with(&options).await.unwrap();
    for _ in 0..4 {
        let left = "SELECT concat_ws(' ', current_setting('synchronous_commit'), current_setting('statement_timeout'), \
                    (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_listening_channels()))";
        assert_eq!(other.fetch_one(left).await.unwrap().get::<&str, _>(0), "off 0 0 0");
    }
}

#[tokio::test]
async fn a_connection_that_fell_silent_while_idle_denies_no_call() {
    let cluster = Cluster::started().await;
    let daemon = Daemon::start_on(&cluster.database(), &[]).await;
    daemon.add_server(json!({ "name": "bank" })).await;
    assert_eq!(daemon.runtime().verdict("bank", "x").await, "allow/default");

    // As when a firewall forgets it, and tells neither end.
    let recorder = "SELECT pid::bigint FROM pg_stat_activity WHERE query LIKE '%INSERT INTO decisions%' \
                    AND pid <> pg_backend_pid()";
    let recorder = cluster.database().count(recorder).await.try_into().unwrap();
    kill_process(Pid::from_raw(recorder).unwrap(), Signal::STOP).unwrap();
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!(daemon.runtime().verdict("bank", "x").await, "allow/default");
}

#[tokio::test]
async fn a_store_moves_through_pgbouncer_and_reads_the_same() {
    let mut laptop = Daemon::start(Store::Sqlite).await;
    seed_store(&laptop).await;
    let before = api_snapshot(&laptop).await;
    laptop.stop(Signal::TERM).await;
    let database = Database::new(Store::Postgres).await;
    let pooler = Pooler::before(&database, "transaction").await;
    laptop
        .cli(&["store", "move", "--database-url", &laptop.database.url, "--to", &pooler.database.url])
        .await
        .ok();
    assert_eq!(api_snapshot(&Daemon::start_on(&pooler.database, &[]).await).await, before);
}

#[tokio::test]
async fn the_primary_is_found_after_a_failover_and_the_old_one_is_left_alone() {
    let old = Cluster::started().await;
    let new = old.standby().await;
    let [first, second] =
        [&new, &old].map(|cluster| format!("{}:{}", cluster.host().replace('/', "%2F"), cluster.port()));
    let urls = [
        format!("postgres://toolgate@{first},{second}/postgres?target_session_attrs=read-write"),
        format!(
            "postgres:///postgres?user=toolgate&host={},{}&port={},{}",
            old.host(),
            new.host(),
            old.port(),
            new.port()
        ),
    ];
    let daemons =
        join_all(urls.map(async |url| Daemon::start_on(&Arc::new(Database::at(url)), &[]).await)).await;
    assert_has(daemons[0].log(), "pooler=false");
    daemons[0].add_server(json!({ "name": "bank" })).await;
    for daemon in &daemons {
        assert_eq!(daemon.runtime().verdict("bank", "x").await, "allow/default");
    }
    let refusal = async |url: &str| {
        daemons[0].cli(&["serve", "--listen=127.0.0.1:0", "--database-url", url]).await.error()
    };
    for (url, cause) in [
        (new.url(), "is a standby"),
        (format!("postgres://toolgate@{first},{first}/postgres"), "host 2: the database is a standby"),
        (format!("{}&target_session_attrs=standby", old.url()), "must be read-write"),
        (format!("postgres://toolgate@{first},{second}/postgres?port=1,2,3"), "differ in length"),
    ] {
        assert_has(refusal(&url).await, cause);
    }

    let records = async |cluster: &Cluster| cluster.database().count("SELECT count(*) FROM decisions").await;
    eventually("the standby has caught up", async || (records(&new).await == 2).then_some(())).await;
    old.signal(Signal::STOP);
    new.database().execute("SELECT pg_promote()").await;
    for daemon in &daemons {
        eventually("it has moved", async || {
            (daemon.log().matches("using Postgres").count() == 2).then_some(())
        })
        .await;
    }
    // It still takes itself for the primary, and each recorder still has a connection to it.
    old.signal(Signal::CONT);
    for daemon in &daemons {
        assert_eq!(daemon.runtime().verdict("bank", "x").await, "allow/default");
    }
    daemons[0].set("bank", "x", "deny").await;
    assert_eq!(daemons[1].runtime().verdict("bank", "x").await, "deny/permission");
    assert_eq!((records(&old).await, records(&new).await), (2, 5));
}
