//! A call that answers `input_required` is sent again. Its approval covers that one request, by a ticket.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::question::{Binding, binding};
use crate::auth::Caller;
use crate::gate::asked::Asked;
use crate::gate::{Gate, GateError};
use crate::policy::{CallerId, Fingerprint, Policy, Reason};
use crate::store::grants::Ticket;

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
    /// As in the decision's request.
    pub fingerprint: Option<Fingerprint>,
}

#[derive(Serialize)]
struct Bound<'a> {
    witness: Witness,
    caller: &'a CallerId,
    session_id: Option<&'a str>,
    server: Option<&'a str>,
    tool: &'a str,
    arguments_digest: &'a str,
    fingerprint: Option<&'a Fingerprint>,
    continues: &'a str,
}

impl Bound<'_> {
    fn under(&self, policy: &Policy) -> Binding {
        let server =
            self.server.and_then(|name| policy.find(name)).map(|it| (it.server.id, it.server.version));
        binding(("continuation", self, server))
    }
}

impl Asked<'_> {
    pub(super) fn continuation_binding(&self, policy: &Policy) -> Option<Binding> {
        let (continues, verdict) = (self.request.continues.as_deref()?, self.verdict(policy));
        let bound = Bound {
            witness: self.request.witness,
            caller: &self.caller.id,
            session_id: self.session_id.as_deref(),
            server: verdict.server,
            tool: verdict.tool,
            arguments_digest: &hex::encode(self.arguments.digest),
            fingerprint: self.request.fingerprint.as_ref(),
            continues,
        };
        Some(bound.under(policy))
    }
}

impl Gate {
    pub async fn cover_continuation(
        &self,
        caller: &Caller,
        decision_id: Uuid,
        continuation: &Continuation,
        witness: Witness,
    ) -> Result<(), GateError> {
        let record = self.own_record(caller, decision_id).await?;
        let is_open = record.reason == <&str>::from(Reason::Approved) && record.success.is_none();
        let not_open = GateError::Conflict("only an approved call that has no outcome yet can be continued");
        let approval_id = record.detail.approval_id.filter(|_| is_open).ok_or(not_open)?;
        let bound = Bound {
            witness,
            caller: &caller.id,
            session_id: record.session_id.as_deref(),
            server: record.server.as_deref(),
            tool: &record.tool,
            arguments_digest: &record.arguments_digest,
            fingerprint: continuation.fingerprint.as_ref(),
            continues: &continuation.continues,
        };
        // The input may take a person as long as an approval does.
        let (binding, expires_at) = (bound.under(&self.latest()), Utc::now() + self.settings.approval_ttl);
        let ticket = Ticket { decision_id, approval_id, caller: &caller.id, expires_at };
        self.read(async |store| store.connection().await?.insert_ticket(&ticket, &binding).await).await
    }
}
