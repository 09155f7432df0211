//! A laptop's store is unused for most of the day. The jobs that look at it then rest, and one glance a second at
//! SQLite's files tells whether any process has committed, or they are lost.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Store;

const GLANCE_EVERY: Duration = Duration::from_secs(1);
/// Longer than anything that a commit sets off takes to fall due.
const GLANCES_TO_IDLE: u32 = 10;
const LONGEST_REST: Duration = Duration::from_secs(60);

impl Store {
    /// Sleeps for `period`, and then for as long as the store is idle, up to a minute. Postgres never is.
    pub async fn rest(&self, period: Duration) {
        self.rest_until_due(period, Duration::MAX).await;
    }

    /// The same, for a job with something that falls due with no commit.
    pub async fn rest_until_due(&self, period: Duration, due_in: Duration) {
        sleep(period).await;
        let longest = due_in.saturating_sub(period).min(LONGEST_REST);
        let _ = timeout(longest, self.is_idle.subscribe().wait_for(|is_idle| !is_idle)).await;
    }

    pub async fn keep_watching_for_commits(self) {
        let Some(file) = &self.health.file else { return };
        let (mut seen, mut glances) = (None, 0);
        loop {
            sleep(GLANCE_EVERY).await;
            let last = file.last_commit();
            glances = if last.is_some() && last == seen { GLANCES_TO_IDLE.min(glances + 1) } else { 0 };
            seen = last;
            let is_idle = glances == GLANCES_TO_IDLE;
            self.is_idle.send_if_modified(|was| std::mem::replace(was, is_idle) != is_idle);
        }
    }
}
