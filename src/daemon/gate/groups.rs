//! Goes to the store in groups: whatever arrives during one trip goes with the next.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;

const GROUP_ENTRIES: usize = 256;
/// A group this large is worth a trip of its own, while the one before it waits for the disk.
const OVERLAPPING_ENTRIES: usize = 32;
const WAITING_ENTRIES: usize = 4_096;

pub trait Worker: Send + Sized + 'static {
    type Entry: Send;

    /// Tells each entry's sender how it went.
    fn serve(self, entries: Vec<Self::Entry>) -> impl Future<Output = Self> + Send;
}

/// Returns the queue that these workers serve.
pub fn start<W: Worker>(workers: impl IntoIterator<Item = W>) -> mpsc::Sender<W::Entry> {
    let (queue, waiting) = mpsc::channel(WAITING_ENTRIES);
    tokio::spawn(dispatch(waiting, Vec::from_iter(workers)));
    queue
}

async fn dispatch<W: Worker>(mut waiting: mpsc::Receiver<W::Entry>, mut idle: Vec<W>) {
    let (mut entries, mut busy) = (Vec::new(), FuturesUnordered::new());
    loop {
        let room = GROUP_ENTRIES - entries.len();
        tokio::select! {
            biased;
            Some(worker) = busy.next() => {
                idle.push(worker);
                top_up(&mut entries, &mut waiting);
            }
            1.. = waiting.recv_many(&mut entries, room), if !idle.is_empty() && room > 0 => {}
            else => return,
        }
        if busy.is_empty() && !entries.is_empty() {
            // Requests that have arrived already join this group, and need not wait for the next.
            tokio::task::yield_now().await;
            top_up(&mut entries, &mut waiting);
        }
        let least = if busy.is_empty() { 1 } else { OVERLAPPING_ENTRIES };
        if entries.len() >= least
            && let Some(worker) = idle.pop()
        {
            busy.push(worker.serve(entries.split_off(0)));
        }
    }
}

fn top_up<T>(entries: &mut Vec<T>, waiting: &mut mpsc::Receiver<T>) {
    let room = GROUP_ENTRIES - entries.len();
    entries.extend(std::iter::from_fn(|| waiting.try_recv().ok()).take(room));
}
