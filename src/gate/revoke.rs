//! A revocation is an edit of the policy, so it holds on every replica from the next request (law 6).

use super::{Gate, GateError, STORE_DEADLINE};
use crate::auth::Caller;
use crate::policy::Policy;
use crate::store::approvals::{Ending, Status};
use crate::store::revocations::{Revocation, Revoked};
use crate::store::within;

pub(super) fn standing(caller: &Caller, policy: &Policy) -> Result<(), GateError> {
    if caller.is_revoked(&policy.revocations) { Err(GateError::Revoked) } else { Ok(()) }
}

impl Gate {
    pub async fn revoke(
        &self,
        caller: &Caller,
        revocation: &Revocation,
        reason: Option<String>,
    ) -> Result<(), GateError> {
        within(STORE_DEADLINE, async {
            let mut editing = self.begin_edit(caller, reason).await?;
            editing.edit.revoke(revocation).await?;
            if let Some(subject) = &revocation.subject {
                let revoked = Revoked { subject, issuer: revocation.issuer.as_deref() };
                let write = &mut editing.edit.connection;
                write.lock_subject(subject).await?;
                // Requests first: this waits for an answer that is under way, whose grant is then there to drop.
                self.end(write, Ending::Revoked(revoked), Status::Lapsed).await?;
                editing.edit.drop_answers(revoked).await?;
            }
            editing.commit().await
        })
        .await
    }

    /// Fails if any revocation that was acknowledged before this call covers the caller.
    pub async fn check_standing(&self, caller: &Caller) -> Result<(), GateError> {
        standing(caller, &*self.current().await?)
    }

    /// Returns once this replica knows that the caller is revoked.
    pub async fn until_revoked(&self, caller: &Caller) {
        let mut changes = self.policy_changes();
        while self.check_known_standing(caller).is_ok() && changes.changed().await.is_ok() {}
    }

    /// From memory, so it may lag.
    pub fn check_known_standing(&self, caller: &Caller) -> Result<(), GateError> {
        standing(caller, &self.snapshots.glance())
    }
}
