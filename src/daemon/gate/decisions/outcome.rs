//! What a caller reports once its call has run.

use uuid::Uuid;

use super::Decisions;
use crate::daemon::auth::Caller;
use crate::daemon::gate::policy_cache::{Snapshot, check_not_revoked};
use crate::daemon::gate::{GateError, Witness, in_time, rates};
use crate::daemon::store::outcomes::Outcome;
use crate::engine::policy::Permission;
use crate::protocol::{Continuation, Record};

impl Decisions {
    /// Its commit confirms the policy, and so that the caller is not revoked.
    pub async fn report_outcome(&self, caller: &Caller, id: Uuid, success: bool) -> Result<(), GateError> {
        let commit = async |snapshot: &Snapshot| {
            check_not_revoked(caller, snapshot)?;
            let outcome = Outcome { id, caller: caller.id.clone(), success };
            let commit = self.outcomes.commit(outcome, snapshot.revision_to_confirm());
            in_time(async { commit.await.map_err(|error| self.store.with_cause(error)) }).await
        };
        let cached = Snapshot::Cached(self.policy.latest());
        let mut stored = commit(&cached).await?;
        if stored.is_none() {
            let fresh = Snapshot::Fresh(Box::pin(self.policy.current()).await?);
            if fresh.revision.id != cached.revision.id {
                stored = commit(&fresh).await?;
            }
        }
        match stored {
            Some(stored) if stored.success == success && !stored.has_consequences => Ok(()),
            _ => Box::pin(self.follow_outcome_up(caller, id, success)).await,
        }
    }

    /// Says why it was not stored, or does what follows from it. A repeated report does that again, in case it failed.
    async fn follow_outcome_up(&self, caller: &Caller, id: Uuid, success: bool) -> Result<(), GateError> {
        let record = self.own_record(caller, id).await?;
        if record.decision == Permission::Deny {
            return Err(GateError::Conflict("the call was denied, so it can have no outcome"));
        }
        if record.success != Some(success) {
            return Err(GateError::Conflict("the opposite outcome was reported already, and stands"));
        }
        if record.detail.counted {
            in_time(rates::confirm(&self.store, &record, None)).await?;
        }
        if record.detail.approval_id.is_some() {
            // The call has run, so no proxy is still to see it.
            in_time(async { self.store.connection().await?.drop_tickets_of(id).await }).await?;
        }
        // Only the record of an approved call names any.
        match (success, &record.detail.unpinned[..]) {
            (true, unpinned @ [_, ..]) => self.editor.pin_for_caller(caller, unpinned).await,
            _ => Ok(()),
        }
    }

    /// The call answered `input_required`, and will be sent again.
    pub async fn report_continuation(
        &self,
        caller: &Caller,
        id: Uuid,
        continuation: &Continuation,
        witness: Witness,
    ) -> Result<(), GateError> {
        let record = self.own_record(caller, id).await?;
        if record.detail.counted && record.success.is_none() {
            in_time(rates::confirm(&self.store, &record, Some((witness, continuation)))).await?;
            if record.detail.approval_id.is_none() {
                return Ok(());
            }
        }
        self.approvals.cover_continuation(&caller.id, record, continuation, witness).await
    }

    async fn own_record(&self, caller: &Caller, id: Uuid) -> Result<Record, GateError> {
        in_time(self.store.record(id))
            .await?
            .filter(|record| record.issuer == *caller.id.issuer && record.subject == *caller.id.subject)
            .ok_or(GateError::NotFound("decision of this caller"))
    }
}
