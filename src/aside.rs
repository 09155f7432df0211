//! Keeps large work from holding up other requests, of which one thread may serve all.

use std::future::poll_fn;
use std::pin::Pin;

use serde_json::value::RawValue;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::block_in_place;

/// Work on this much stays where it is. Rules can add to its cost, within their own limits.
const SMALL_BYTES: usize = 64 << 10;

/// If the work is on more than a few `bytes`, the thread's other tasks move to another thread while it runs.
pub fn run<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    // A command's runtime has no other thread, and serves one client.
    let can_move = || Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
    if bytes > SMALL_BYTES && can_move() { block_in_place(work) } else { work() }
}

/// As [`run`], for each step of `work`.
pub fn steps<F: Future>(bytes: usize, mut work: Pin<&mut F>) -> impl Future<Output = F::Output> {
    poll_fn(move |context| run(bytes, || work.as_mut().poll(context)))
}

pub fn bytes_of(definitions: &[Box<RawValue>]) -> usize {
    definitions.iter().map(|definition| definition.get().len()).sum()
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::time::Duration;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_run_while_large_work_does() {
        let (other, has_run) = std::sync::mpsc::channel();
        let work = async move {
            tokio::spawn(async move { other.send(()) });
            has_run.recv_timeout(Duration::from_secs(30))
        };
        tokio::spawn(async move { steps(SMALL_BYTES + 1, pin!(work)).await }).await.unwrap().unwrap();
    }

    #[tokio::test]
    async fn a_runtime_of_one_thread_does_large_work_itself() {
        assert_eq!(run(SMALL_BYTES + 1, || std::thread::current().id()), std::thread::current().id());
    }
}
