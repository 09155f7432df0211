//! Keeps the work on a large request from holding up the others, of which one thread may serve all.

use std::future::poll_fn;
use std::pin::Pin;

use axum::body::Body;
use hyper::body::Body as _;
use tokio::task::block_in_place;

/// Reading and judging this much takes a few milliseconds at worst.
const SMALL_BYTES: u64 = 64 << 10;

/// One that does not state its length may be.
pub(super) fn is_large(body: &Body) -> bool {
    body.size_hint().upper().is_none_or(|bytes| bytes > SMALL_BYTES)
}

/// While each step of large work runs, the thread's other tasks move to another thread.
pub(super) fn aside_if<F: Future>(is_large: bool, mut work: Pin<&mut F>) -> impl Future<Output = F::Output> {
    poll_fn(move |context| match is_large {
        true => block_in_place(|| work.as_mut().poll(context)),
        false => work.as_mut().poll(context),
    })
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::time::Duration;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_run_while_large_work_does() {
        let unknown = Body::from_stream(futures_util::stream::pending::<std::io::Result<Vec<u8>>>());
        for body in [Body::from(vec![0; SMALL_BYTES as usize + 1]), unknown] {
            let (is_large, (other, has_run)) = (is_large(&body), std::sync::mpsc::channel());
            let work = async move {
                tokio::spawn(async move { other.send(()) });
                has_run.recv_timeout(Duration::from_secs(30))
            };
            tokio::spawn(async move { aside_if(is_large, pin!(work)).await }).await.unwrap().unwrap();
        }
    }
}
