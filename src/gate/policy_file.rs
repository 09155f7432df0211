//! Plans and applies a policy file.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::block_in_place;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Gate, GateError};
use crate::policy::edit::Keys;
use crate::policy::file::{Options, Plan, PolicyFile};
use crate::policy::{self, Policy};
use crate::store::changes::Author;
use crate::store::within;
use crate::store::write::difference;

/// One transaction may have to write every server.
pub const APPLY_DEADLINE: Duration = Duration::from_secs(120);

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    /// The text of a policy file.
    pub file: String,
    /// Remove the servers that the file does not have.
    #[serde(default)]
    pub prune: bool,
    /// Store a name that seems to be none of its server's tools.
    #[serde(default)]
    pub force: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = PolicyPlan)]
pub struct PlanView {
    /// Names this change of this policy. An apply that is given it makes no other.
    pub id: String,
    /// The one that the plan starts from, or after an apply the one that it led to.
    pub revision: i64,
    pub changes: Vec<PlannedChange>,
    /// Servers that the file does not have, and that stay.
    pub kept: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct PlannedChange {
    pub server: String,
    /// `add`, `change` or `remove`.
    pub action: &'static str,
    /// The fields that differ. A server that is not there counts as one with every default.
    pub before: Value,
    pub after: Value,
}

impl Proposal {
    fn options(&self) -> Options {
        Options { prune: self.prune, keys: if self.force { Keys::Forced } else { Keys::Checked } }
    }
}

impl Gate {
    /// A file whose own examples fail is not what its authors meant.
    fn read_file(&self, proposal: &Proposal) -> Result<PolicyFile, GateError> {
        block_in_place(|| {
            let file = PolicyFile::read(&proposal.file)?;
            // Without examples there is nothing to learn from the file alone, which lacks the servers' lists.
            if !file.has_examples() {
                return Ok(file);
            }
            match file.check(self.settings.unknown_servers, Keys::Forced)?.failures.into_iter().next() {
                Some(failure) => Err(GateError::ExampleFails(failure)),
                None => Ok(file),
            }
        })
    }

    /// The current policy, and the plan for it.
    pub(super) async fn make_plan(&self, proposal: &Proposal) -> Result<(Arc<Policy>, Plan), GateError> {
        let (file, policy) = (self.read_file(proposal)?, self.current().await?);
        let plan = block_in_place(|| file.plan(&policy, proposal.options(), Uuid::new_v4))?;
        Ok((policy, plan))
    }

    pub async fn plan(&self, proposal: &Proposal) -> Result<PlanView, GateError> {
        let (policy, plan) = self.make_plan(proposal).await?;
        Ok(block_in_place(|| PlanView::of(&policy, &plan)))
    }

    /// One transaction and one revision, or none if nothing changes.
    pub async fn apply(
        &self,
        author: Author,
        proposal: &Proposal,
        planned: Option<&str>,
    ) -> Result<PlanView, GateError> {
        let file = self.read_file(proposal)?;
        within(APPLY_DEADLINE, async {
            let mut editing = self.begin_edit_as(author).await?;
            let plan = block_in_place(|| file.plan(&editing.policy, proposal.options(), Uuid::new_v4))?;
            let view = block_in_place(|| PlanView::of(&editing.policy, &plan));
            if let Some(planned) = planned.map(str::trim).filter(|planned| *planned != view.id) {
                return Err(stale(planned, &view.id));
            }
            for change in &plan.changes {
                match (change.before.as_deref(), &change.after) {
                    (before, Some(after)) => editing.put_server(before, after).await?,
                    (Some(before), None) => editing.edit.delete_server(&before.server).await?,
                    (None, None) => {}
                }
            }
            let revision = editing.edit.new_revision().unwrap_or(view.revision);
            editing.commit().await.map(|()| PlanView { revision, ..view })
        })
        .await
    }
}

fn stale(planned: &str, actual: &str) -> GateError {
    match planned.split_once('-').filter(|_| planned.len() == actual.len()) {
        None => GateError::Invalid("plan: write the id that `toolgate policy plan` gave".into()),
        Some((from, _)) if actual.starts_with(from) => {
            GateError::StalePlan("the file or prune is not as it was in")
        }
        Some(_) => GateError::StalePlan("the policy has moved since"),
    }
}

const PINS_ITS_LIST: &str =
    "its present list of tools becomes the baseline, so those definitions count as reviewed";

impl PlanView {
    fn of(policy: &Policy, plan: &Plan) -> Self {
        let (mut changes, mut warnings) = (Vec::new(), Vec::new());
        for change in &plan.changes {
            let (before, after) = (change.before.as_ref().map(|it| &it.server), change.after.as_ref());
            let (action, either) = match (before, after) {
                (None, Some(added)) => ("add", added),
                (Some(_), Some(changed)) => ("change", changed),
                (Some(removed), None) => ("remove", removed),
                (None, None) => continue,
            };
            let blank = policy::Server::new(either.id, either.name.clone());
            let [before, after] = [before, after]
                .map(|server| json!(policy::Server { version: 0, ..server.unwrap_or(&blank).clone() }));
            let (before, after) = difference(before, after);
            changes.push(PlannedChange { server: either.name.to_string(), action, before, after });
            let Some(proposed) = plan.proposed.by_id(either.id) else { continue };
            let mut own = policy::warnings(&plan.proposed, proposed);
            if policy.awaits_baseline(&proposed.server) && !plan.proposed.awaits_baseline(&proposed.server) {
                own.push(PINS_ITS_LIST.into());
            }
            warnings.extend(own.into_iter().map(|warning| format!("{}: {warning}", either.name)));
        }
        Self {
            id: plan.id(policy),
            revision: policy.revision.number,
            changes,
            kept: plan.kept.clone(),
            warnings,
        }
    }
}
