//! A request for a person's yes, as it is stored and shown.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::auth::Role;
use crate::policy::definition::Difference;
use crate::policy::{CallerId, Fingerprint, ToolState};

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schema(as = ApprovalStatus)]
pub enum Status {
    Pending,
    Approved,
    Rejected,
    Expired,
    Withdrawn,
    /// The server changed before the change that was asked for was granted, or the caller was revoked.
    Lapsed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema, strum::IntoStaticStr, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schema(as = ApprovalKind)]
pub enum Kind {
    Call,
    /// An agent's edit of a server.
    Change,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Approval {
    pub id: Uuid,
    pub kind: Kind,
    pub status: Status,
    /// Who is asking.
    #[serde(flatten)]
    pub caller: CallerId,
    pub session_id: Option<String>,
    pub created_at: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    #[serde(flatten)]
    pub request: Request,
    /// False where `arguments` is the record's masked and bounded copy: once the request has ended, and
    /// in a list when they are larger than 64 KiB.
    pub arguments_are_whole: bool,
    pub answer: Option<Answer>,
    /// The one call that it released.
    pub decision_id: Option<Uuid>,
}

/// What is put to the person.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ApprovalRequest)]
pub struct Request {
    pub groups: Vec<String>,
    pub handler: Option<String>,
    pub server: Option<String>,
    pub tool: Option<String>,
    /// The reason of the `ask`, or `policy_change`.
    pub cause: String,
    /// Why this asks, in words.
    pub message: String,
    #[schema(value_type = Value)]
    pub arguments: Box<RawValue>,
    /// Each (server, tool) that the call's name could stand for and that asks. Most calls have one.
    pub readings: Vec<Reading>,
    pub change: Option<Proposal>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ApprovalReading)]
pub struct Reading {
    pub server_id: Option<Uuid>,
    pub server: Option<String>,
    pub tool: String,
    pub fingerprint: Option<Fingerprint>,
    /// `new` or `changed`, where that is why it asks. A call that then succeeds pins the definition.
    pub review: Option<ToolState>,
    /// With `review`, where the definition has been reported.
    #[schema(value_type = Option<Object>)]
    pub definition: Option<Box<RawValue>>,
    pub changes: Vec<Difference>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Proposal {
    pub server_id: Uuid,
    /// The server's version that it was asked of.
    pub version: i64,
    /// Only the parts that would change. `after` is a merge patch.
    pub before: Value,
    pub after: Value,
    /// In the agent's own words.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// This one call.
    #[default]
    Once,
    /// This caller and tool, in this session.
    Session,
    /// This caller and tool, for a stated time.
    Time,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ApprovalAnswer)]
pub struct Answer {
    pub by: CallerId,
    pub role: Role,
    pub groups: Vec<String>,
    pub scope: Scope,
    pub note: Option<String>,
    pub grant_id: Option<Uuid>,
}
