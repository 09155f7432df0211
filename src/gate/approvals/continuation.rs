//! A call that answers `input_required` is sent again. Its approval covers that one request, by a ticket.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::question::{Binding, binding};
use crate::auth::Caller;
use crate::gate::{Gate, GateError, STORE_DEADLINE};
use crate::store::grants::Ticket;
use crate::store::within;

/// Who saw the server's answer. The daemon's own proxy holds the server's credentials, so it does not take a
/// caller's word for it (law 7).
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub enum Witness {
    #[default]
    Caller,
    Daemon,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Continuation {
    /// The SHA-256, in hex, of the result's `requestState`, or of the empty text if it has none.
    pub continues: String,
}

/// `question` is the digest of what was approved.
pub(super) fn continuation_binding(question: &str, witness: Witness, continues: &str) -> Binding {
    binding(("continuation", question, witness, continues))
}

impl Gate {
    pub async fn cover_continuation(
        &self,
        caller: &Caller,
        decision_id: Uuid,
        continuation: &Continuation,
        witness: Witness,
    ) -> Result<(), GateError> {
        let closed = || {
            GateError::Conflict(
                "only a call that was approved lately and has no outcome can be continued, and only once",
            )
        };
        let (mut record, now) = (self.own_record(caller, decision_id).await?, Utc::now());
        let is_open = record.success.is_none() && now < record.at + self.settings.approval_ttl;
        let before = record.detail.stored();
        let question = record.detail.continuable.take().filter(|_| is_open);
        let (question, approval_id) = question.zip(record.detail.approval_id).ok_or_else(closed)?;
        // The input may take a person as long as an approval does.
        let expires_at = now + self.settings.approval_ttl;
        let ticket = Ticket { decision_id, approval_id, caller: &caller.id, expires_at };
        within(STORE_DEADLINE, async {
            let mut write = self.store.write_transaction().await?;
            if !write.replace_detail(decision_id, before, &record.detail).await? {
                return Err(closed());
            }
            write
                .insert_ticket(&ticket, &continuation_binding(&question, witness, &continuation.continues))
                .await?;
            Ok(write.commit().await?)
        })
        .await
    }
}
