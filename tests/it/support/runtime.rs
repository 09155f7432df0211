//! A real agent runtime against a scripted model, in a network namespace that has only loopback.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::net::{TcpStream, UnixListener};
use tokio::task::JoinSet;

use super::{Value, json, node, run};

/// What the model saw.
#[derive(Debug, serde::Deserialize)]
pub struct Transcript {
    pub offered: Vec<String>,
    pub results: Vec<Value>,
    /// The runtime's own output, for a failing test to show.
    #[expect(dead_code, reason = "read through Debug")]
    pub log: String,
}

/// The runtime's working folder.
pub fn work_folder(home: &Path) -> PathBuf {
    let folder = home.canonicalize().unwrap().join("work");
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// `job` is described in `tests/node/drive/main.js`. Each of `reachable` is a loopback `host:port` of the
/// test's own that the runtime can connect to; nothing else is there.
pub async fn drive(runtime: &str, home: &Path, reachable: &[&str], mut job: Value) -> Transcript {
    let (sockets, mut relays, mut bridges) = (TempDir::new().unwrap(), JoinSet::new(), Vec::new());
    for address in reachable {
        let port: u16 = address.rsplit_once(':').unwrap().1.parse().unwrap();
        let socket = sockets.path().join(port.to_string());
        relays.spawn(relay(UnixListener::bind(&socket).unwrap(), address.to_string()));
        bridges.push(json!({ "port": port, "socket": socket }));
    }
    let place = json!({ "runtime": runtime, "home": home, "work": work_folder(home), "bridges": bridges });
    job.as_object_mut().unwrap().extend(place.as_object().unwrap().clone());

    let mut unshare = node::bare("unshare");
    if !rustix::process::geteuid().is_root() {
        unshare.arg("--map-root-user");
    }
    let inside = r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec node "$0""#;
    unshare.args(["--net", "sh", "-c", inside, &node::path("drive/main.js")]);
    serde_json::from_value(run(&mut unshare, job.to_string()).await.json()).unwrap()
}

async fn relay(listener: UnixListener, address: String) {
    let mut connections = JoinSet::new();
    while let Ok((mut inside, _)) = listener.accept().await {
        if let Ok(mut outside) = TcpStream::connect(&address).await {
            connections.spawn(async move { tokio::io::copy_bidirectional(&mut inside, &mut outside).await });
        }
    }
}
