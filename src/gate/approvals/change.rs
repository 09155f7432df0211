//! An edit that an agent may not make by itself becomes a request to an admin (law 7).

use std::sync::Arc;

use serde_json::json;
use serde_json::value::RawValue;

use super::ApprovalView;
use super::question::binding;
use crate::auth::Caller;
use crate::gate::edit::find_server;
use crate::gate::{Gate, GateError, STORE_DEADLINE};
use crate::policy::edit::{self, Keys};
use crate::policy::{Server, ServerPatch};
use crate::store::approvals::{Answer, Approval, Proposal, Request, Status};
use crate::store::write::difference;
use crate::store::{StoreError, within};
use crate::text::visible;

impl Gate {
    /// Changes nothing. Asking again for the same change joins the request. `why` says why it takes an admin.
    pub async fn request_change(
        &self,
        caller: &Caller,
        name: &str,
        patch: &ServerPatch,
        reason: Option<&str>,
        why: &str,
    ) -> Result<ApprovalView, GateError> {
        within(STORE_DEADLINE, async {
            // Under the edit lock, so that an edit of the server either comes first or makes this lapse.
            let mut editing = self.begin_edit(caller, None).await?;
            let policy = Arc::clone(&editing.policy);
            let current = find_server(&policy, name)?;
            let Server { id: server_id, version, .. } = current.server;
            let proposed = Server { version, ..edit::update(&policy, current, patch, Keys::Checked)? };
            let (before, after) = difference(json!(current.server), json!(proposed));
            let binding = binding(("change", &caller.id, server_id, version, &after));

            let write = &mut editing.edit.connection;
            write.lock_subject(&caller.id.subject).await?;
            let open = write.open_approval(&caller.id.subject, &binding).await?;
            if let Some(pending) = open.filter(|open| open.status == Status::Pending) {
                return Ok(self.view(&policy, caller, pending));
            }
            let reason = reason.map(|reason| visible(reason).into_owned());
            let request = Request {
                groups: caller.groups.to_vec(),
                handler: None,
                server: Some(current.server.name.to_string()),
                tool: None,
                cause: "policy_change".into(),
                message: format!(
                    "This change of {} needs an admin's approval, because {why}.",
                    current.server.name
                ),
                arguments: RawValue::NULL.to_owned(),
                readings: Vec::new(),
                change: Some(Proposal { server_id, version, before, after, reason }),
            };
            let approval = self.new_approval(caller, None, request);
            self.open_request(write, &approval, &binding, Some(server_id), None).await?;
            editing.commit().await.map(|()| self.view(&policy, caller, approval))
        })
        .await
    }

    /// The answer and the edit are one transaction.
    pub(super) async fn grant_change(
        &self,
        admin: &Caller,
        approval: &Approval,
        proposal: &Proposal,
        answer: &Answer,
    ) -> Result<Approval, GateError> {
        let words = proposal.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let reason = format!("asked for by {} in approval {}{words}", approval.caller.subject, approval.id);
        let mut editing = self.begin_edit(admin, Some(reason)).await?;
        let approved =
            self.end_with(&mut editing.edit.connection, approval.id, answer, Status::Approved).await?;
        let patch: ServerPatch = serde_json::from_value(proposal.after.clone())
            .map_err(|error| StoreError::Unreadable("approval", error.to_string()))?;
        let patch = ServerPatch { version: Some(proposal.version), ..patch };
        let current =
            editing.policy.by_id(proposal.server_id).cloned().ok_or(GateError::Ended(Status::Lapsed))?;
        let after = edit::update(&editing.policy, &current, &patch, Keys::Forced)?;
        editing.put_server(Some(&current), &after).await?;
        editing.commit().await.map(|()| approved)
    }
}
