//! Work that goes through a period of the record, and reports as it goes.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::{Stream, stream};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use super::{Gate, GateError, Proposal};
use crate::policy::Policy;
use crate::policy::file::Usage;
use crate::policy::replay::{Recorded, Replay, Summary};
use crate::store::replay::Scan;

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Period {
    /// From this time on. The default is the start of the record.
    pub since: Option<DateTime<Utc>>,
    /// Before this time. The default is now.
    pub until: Option<DateTime<Utc>>,
}

/// One line of a reply. The last is a result or an error.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = RecordEvent)]
pub enum Event {
    /// `total` is null where the record is too long to count in time.
    Progress {
        done: u64,
        total: Option<u64>,
    },
    Replay(Box<Summary>),
    /// The text of a policy file.
    Suggestion(String),
    Error(String),
}

enum Work {
    Replay(Box<Replay>),
    Suggest { usage: Usage, policy: Arc<Policy>, servers: Vec<String> },
}

impl Work {
    fn add(&mut self, record: &Recorded) {
        match self {
            Self::Replay(replay) => replay.add(record),
            Self::Suggest { usage, .. } => usage.add(record),
        }
    }

    fn result(&self) -> Event {
        match self {
            Self::Replay(replay) => Event::Replay(replay.summary().into()),
            Self::Suggest { usage, policy, servers } => Event::Suggestion(usage.draft(policy, servers)),
        }
    }
}

impl Gate {
    pub async fn replay(
        self: Arc<Self>,
        proposal: &Proposal,
        period: Period,
    ) -> Result<impl Stream<Item = Event> + use<>, GateError> {
        let (current, plan) = self.make_plan(proposal).await?;
        self.scan(period, Work::Replay(Replay::new(Policy::clone(&current), plan.proposed).into())).await
    }

    /// With no `servers`, for all of them.
    pub async fn suggest(
        self: Arc<Self>,
        servers: &[String],
        period: Period,
    ) -> Result<impl Stream<Item = Event> + use<>, GateError> {
        let policy = self.current().await?;
        let name = |key: &String| Ok(super::edit::find_server(&policy, key)?.server.name.to_string());
        let servers = servers.iter().map(name).collect::<Result<_, GateError>>()?;
        self.scan(period, Work::Suggest { usage: Usage::default(), policy, servers }).await
    }

    /// The work is done as the stream is read, so it ends when its reader leaves.
    async fn scan(
        self: Arc<Self>,
        period: Period,
        work: Work,
    ) -> Result<impl Stream<Item = Event>, GateError> {
        // An id has whole milliseconds, and this one is not over.
        let now = Utc::now() + TimeDelta::milliseconds(1);
        let (since, until) = (period.since.unwrap_or_default(), period.until.unwrap_or(now));
        if period.until.is_some() && since > until {
            return Err(GateError::Invalid("since: it is later than until".into()));
        }
        let scan = Scan::new(since, until);
        let total = self.read(|store| scan.count(store)).await.ok();
        Ok(stream::unfold(Some((self, scan, work, 0)), move |state| async move {
            let (gate, mut scan, mut work, done) = state?;
            Some(match gate.read(|store| scan.next(store)).await {
                _ if gate.stopping.is_cancelled() => (Event::Error("the daemon is stopping".into()), None),
                Err(error) => (Event::Error(error.to_string()), None),
                Ok(records) if records.is_empty() => (block_in_place(|| work.result()), None),
                Ok(records) => {
                    block_in_place(|| records.iter().for_each(|record| work.add(record)));
                    let done = done + records.len() as u64;
                    (Event::Progress { done, total }, Some((gate, scan, work, done)))
                }
            })
        }))
    }
}
