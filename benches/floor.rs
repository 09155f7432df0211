//! The least that a server can do and still commit a record before each reply. It parses nothing, checks nothing and
//! decides nothing, and Postgres makes up the records. `benches/run peers` loads it beside toolgate.

use std::sync::Arc;

use anyhow::{Context, Result};
use sqlx::{Connection, PgConnection};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, mpsc, oneshot};

const REPLY: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}";
const GROUP_RECORDS: usize = 256;
const WRITERS: usize = 2;
/// Rows like the benchmark's own, with rising ids as toolgate's have.
const INSERT: &str = "INSERT INTO decisions SELECT unnest($1), now(), 1, 'toolgate', 'dev50', 'bench', 'claude', \
    'mcp__server50__tool_25', 'server50', 'tool_25', 'allow', 'tool_permission', sha256(''), \
    '{\"path\":\"/home/dev/project/src/main.rs\"}'";

type Committed = oneshot::Sender<()>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let address = std::env::args().nth(1).context("give the address to listen on")?;
    let database = std::env::args().nth(2).context("give the URL of a database with toolgate's tables")?;
    let (queue, waiting) = mpsc::unbounded_channel();
    let waiting = Arc::new(Mutex::new(waiting));
    for _ in 0..WRITERS {
        tokio::spawn(commit_groups(PgConnection::connect(&database).await?, Arc::clone(&waiting)));
    }
    let listener = TcpListener::bind(address).await?;
    loop {
        tokio::spawn(answer(listener.accept().await?.0, queue.clone()));
    }
}

/// wrk sends each request in one piece, so one read is one request.
async fn answer(mut caller: TcpStream, queue: mpsc::UnboundedSender<Committed>) -> Result<()> {
    let mut request = [0; 2_048];
    while caller.read(&mut request).await? > 0 {
        let (committed, commit) = oneshot::channel();
        queue.send(committed)?;
        commit.await?;
        caller.write_all(REPLY).await?;
    }
    Ok(())
}

async fn commit_groups(
    mut database: PgConnection,
    waiting: Arc<Mutex<mpsc::UnboundedReceiver<Committed>>>,
) -> Result<()> {
    let mut group = Vec::new();
    loop {
        let mut queue = waiting.lock().await;
        queue.recv_many(&mut group, GROUP_RECORDS).await;
        tokio::task::yield_now().await;
        group.extend(std::iter::from_fn(|| queue.try_recv().ok()));
        drop(queue);
        let ids: Vec<_> = group.iter().map(|_| uuid::Uuid::now_v7()).collect();
        sqlx::query(INSERT).bind(ids).execute(&mut database).await?;
        for committed in group.drain(..) {
            let _ = committed.send(());
        }
    }
}
