//! The programs under `examples`, against a scripted model and the real filesystem server.

use rustix::process::Signal;

use crate::support::hook::{answer_pending, last_outcome};
use crate::support::runtime::{Agent, work_folder};
use crate::support::*;

#[tokio::test]
async fn the_agent_sdk_example_is_gated() {
    is_gated("typescript").await;
}

#[tokio::test]
async fn the_python_loop_is_gated() {
    is_gated("python").await;
}

async fn is_gated(example: &str) {
    let mut daemon = Daemon::start(Store::Sqlite).await;
    daemon.add_server(json!({ "name": "fs" })).await;
    daemon.add_server(json!({ "name": "retired", "enabled": false })).await;
    let user = User::new();
    let server = node::mcp_server("filesystem", &[work_folder(&user.home).to_str().unwrap()]);
    let variables = json!({ "TOOLGATE_URL": daemon.url, "TOOLGATE_TOKEN": daemon.runtime().token });
    let job = json!({ "servers": { "fs": server, "retired": server }, "env": variables });
    let mut agent = Agent::start(example, &user.home, &[daemon.address()], job).await;
    let mut write = async |name: &str, must_run: bool| {
        let file = user.path("work").join(name);
        let call =
            json!({ "server": "fs", "tool": "write_file", "arguments": { "path": file, "content": "x" } });
        let told = agent.call(call).await;
        assert_eq!(file.exists(), must_run, "{name}: {told}");
        told
    };

    write("allowed", true).await;
    assert_eq!(last_outcome(&daemon).await, true);
    write("../out-of-bounds", false).await;
    assert_eq!(last_outcome(&daemon).await, false);
    daemon.set("fs", "write_file", "deny").await;
    assert_has(write("denied", false).await, "write_file on fs is denied");
    daemon.set("fs", "write_file", "ask").await;
    tokio::join!(write("approved", true), answer_pending(&daemon, "approve"));
    tokio::join!(write("rejected", false), answer_pending(&daemon, "reject"));
    daemon.set("fs", "write_file", "allow").await;
    daemon.stop(Signal::KILL).await;
    assert_has(write("unchecked", false).await, "toolgate could not check this call");

    let offered = agent.finish().await.offered;
    assert!(offered.iter().any(|name| name.ends_with("fs__write_file")), "{offered:?}");
    assert!(!offered.iter().any(|name| name.contains("retired")), "{offered:?}");
}
