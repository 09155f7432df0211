//! The record of decisions.

use std::ops::Range;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;
use sqlx::PgConnection;
use sqlx::postgres::PgBindIterExt;
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::grants::with_answers;
use super::sql::{Driver, sql};
use super::{Connection, Store, StoreError, from_json, to_json};
use crate::policy::{Base, CallerId, Fingerprint, Permission, Step};
use crate::text::visible;

const RECORDED_STEPS: usize = 16;

/// No text in it holds a NUL, which would fail its whole group on Postgres.
pub struct NewRecord {
    pub id: Uuid,
    pub at: DateTime<Utc>,
    pub revision: i64,
    pub caller: CallerId,
    pub session_id: Option<SmolStr>,
    pub handler: &'static str,
    pub called: SmolStr,
    pub server: Option<SmolStr>,
    pub tool: SmolStr,
    pub decision: &'static str,
    pub reason: &'static str,
    pub arguments_digest: [u8; 32],
    pub arguments: Arc<str>,
    pub detail: Option<String>,
}

/// What most decisions do not have. One column holds it, since each column slows every insert.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Detail {
    /// The `server` of the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named_server: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Who made the caller's token through `POST /v1/tokens`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issued_by: Option<CallerId>,
    /// From the request's W3C trace context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
    /// Some of `arguments` was masked or cut.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub arguments_altered: bool,
    /// Absent where the verdict's own fields say it all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// What the verdict would have been with no server in observe mode, where one is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_be: Option<Base>,
    /// The request that it waited on, or whose answer settled it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant_id: Option<Uuid>,
    /// The new or changed definitions that a person approved. The call's success pins them for its caller.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unpinned: Vec<Unpinned>,
    /// A digest of what was approved, until a continuation of the call has been covered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continuable: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Unpinned {
    pub server_id: Uuid,
    pub tool: String,
    /// Null where no definition had been seen.
    pub fingerprint: Option<Fingerprint>,
}

impl Detail {
    /// Keeps only so much of the steps that the record stays bounded.
    pub fn keep_steps(&mut self, mut steps: Vec<Step>) {
        self.would_be = Step::unobserved(&steps);
        steps.truncate(RECORDED_STEPS);
        steps.iter_mut().for_each(Step::abridge);
        self.steps = steps;
    }

    pub fn stored(&self) -> Option<String> {
        (*self != Self::default()).then(|| to_json(self))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = DecisionRecord)]
pub struct Record {
    pub id: Uuid,
    pub at: DateTime<Utc>,
    pub revision: i64,
    pub issuer: String,
    pub subject: String,
    pub session_id: Option<String>,
    pub handler: String,
    /// The name as the handler spelled it.
    pub called: String,
    pub server: Option<String>,
    pub tool: String,
    pub decision: String,
    pub reason: String,
    /// SHA-256 of the whole arguments, with sorted keys and no white space.
    pub arguments_digest: String,
    /// A bounded copy, with what looks like a secret masked.
    #[schema(value_type = Value)]
    pub arguments: Box<RawValue>,
    pub detail: Detail,
    /// The outcome, once the caller has reported it.
    pub success: Option<bool>,
}

#[derive(sqlx::FromRow)]
struct RecordRow {
    id: Uuid,
    at: DateTime<Utc>,
    revision: i64,
    issuer: String,
    subject: String,
    session_id: Option<String>,
    handler: String,
    called: String,
    server: Option<String>,
    tool: String,
    decision: String,
    reason: String,
    arguments_digest: Vec<u8>,
    arguments: String,
    detail: Option<String>,
    success: Option<bool>,
}

impl RecordRow {
    fn read(self) -> Result<Record, StoreError> {
        Ok(Record {
            arguments_digest: hex::encode(self.arguments_digest),
            arguments: from_json("decision", &self.arguments)?,
            detail: self.detail.map_or(Ok(Detail::default()), |text| from_json("decision", &text))?,
            id: self.id,
            at: self.at,
            revision: self.revision,
            issuer: self.issuer,
            subject: self.subject,
            session_id: self.session_id,
            handler: self.handler,
            called: self.called,
            server: self.server,
            tool: self.tool,
            decision: self.decision,
            reason: self.reason,
            success: self.success,
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RecordFilter {
    pub server: Option<String>,
    /// The bare name.
    pub tool: Option<String>,
    pub subject: Option<String>,
    pub session_id: Option<String>,
    pub decision: Option<Permission>,
    pub reason: Option<String>,
    /// From this time on.
    pub since: Option<DateTime<Utc>>,
    /// Before this time.
    pub until: Option<DateTime<Utc>>,
    /// Which records come first.
    #[serde(default)]
    #[param(inline)]
    pub order: Order,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Newest,
    Oldest,
}

/// The lowest id that a decision made at `time` or later can have.
pub fn first_id_at(time: DateTime<Utc>) -> Uuid {
    let milliseconds = time.timestamp_millis().clamp(0, (1 << 48) - 1).unsigned_abs();
    Uuid::from_u128(u128::from(milliseconds) << 80)
}

macro_rules! insert_into {
    () => {
        "INSERT INTO decisions (id, at, revision, issuer, subject, session_id, handler, called, server, tool, \
         decision, reason, arguments_digest, arguments, detail) "
    };
}

impl Connection {
    /// Commits all of the records, or none: if `revision` is given and is no longer the policy's (law 6), or if one
    /// of the subjects in `unanswered` has something that may settle an `ask`.
    pub async fn insert_records(
        &mut self,
        records: &[&NewRecord],
        revision: Option<Uuid>,
        unanswered: &[&str],
    ) -> Result<bool, StoreError> {
        if let Driver::Postgres(connection) = self.driver() {
            return Ok(insert_as_arrays(connection, records, revision, unanswered).await?);
        }
        if !self.subjects_with_answers(unanswered).await?.is_empty() {
            return Ok(false);
        }
        let mut rows = sql(concat!(insert_into!(), "SELECT * FROM (VALUES "));
        for (index, record) in records.iter().enumerate() {
            rows = rows
                .with(if index == 0 { "(" } else { "), (" }, record.id)
                .with(", ", record.at)
                .with(", ", record.revision)
                .with(", ", &*record.caller.issuer)
                .with(", ", &*record.caller.subject)
                .with(", ", record.session_id.as_deref())
                .with(", ", record.handler)
                .with(", ", &*record.called)
                .with(", ", record.server.as_deref())
                .with(", ", record.tool.as_str())
                .with(", ", record.decision)
                .with(", ", record.reason)
                .with(", ", &record.arguments_digest[..])
                .with(", ", &*record.arguments)
                .with(", ", record.detail.as_deref());
        }
        let insert = rows.then("))").with_some(" WHERE (SELECT id FROM policy_head) = ", revision);
        Ok(insert.run(self).await? > 0)
    }

    /// Returns false if the detail is no longer `before`.
    pub async fn replace_detail(
        &mut self,
        id: Uuid,
        before: Option<String>,
        after: &Detail,
    ) -> Result<bool, StoreError> {
        let update = sql("UPDATE decisions SET detail = $3 WHERE id = $1 AND detail = $2");
        Ok(update.bind(id).bind(before).bind(after.stored()).run(self).await? > 0)
    }
}

/// One prepared statement serves a group of any size.
async fn insert_as_arrays(
    connection: &mut PgConnection,
    records: &[&NewRecord],
    revision: Option<Uuid>,
    unanswered: &[&str],
) -> Result<bool, sqlx::Error> {
    let each = || records.iter().copied();
    let done = sqlx::query(concat!(
        insert_into!(),
        "SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7), unnest($8), \
         unnest($9), unnest($10), unnest($11), unnest($12), unnest($13), unnest($14), unnest($15) \
         FROM policy_head WHERE ($16 IS NULL OR id = $16) AND NOT EXISTS (",
        with_answers!("= ANY($17)", "$18"),
        ")"
    ))
    .bind(each().map(|record| record.id).bind_iter())
    .bind(each().map(|record| record.at).bind_iter())
    .bind(each().map(|record| record.revision).bind_iter())
    .bind(each().map(|record| &*record.caller.issuer).bind_iter())
    .bind(each().map(|record| &*record.caller.subject).bind_iter())
    .bind(each().map(|record| record.session_id.as_deref()).bind_iter())
    .bind(each().map(|record| record.handler).bind_iter())
    .bind(each().map(|record| &*record.called).bind_iter())
    .bind(each().map(|record| record.server.as_deref()).bind_iter())
    .bind(each().map(|record| record.tool.as_str()).bind_iter())
    .bind(each().map(|record| record.decision).bind_iter())
    .bind(each().map(|record| record.reason).bind_iter())
    .bind(each().map(|record| &record.arguments_digest[..]).bind_iter())
    .bind(each().map(|record| &*record.arguments).bind_iter())
    .bind(each().map(|record| record.detail.as_deref()).bind_iter())
    .bind(revision)
    .bind(unanswered)
    .bind(Utc::now())
    .execute(connection)
    .await?;
    Ok(done.rows_affected() > 0)
}

impl Store {
    /// It reads every decision in `ids`, which stands for the filter's times.
    pub(super) async fn records_among(
        &self,
        filter: &RecordFilter,
        ids: Range<Uuid>,
        limit: i64,
    ) -> Result<Vec<Record>, StoreError> {
        let sorted = match filter.order {
            Order::Newest => " ORDER BY id DESC LIMIT ",
            Order::Oldest => " ORDER BY id LIMIT ",
        };
        let as_stored = |text: &Option<String>| text.as_deref().map(|text| visible(text).into_owned());
        let rows: Vec<RecordRow> = sql("SELECT * FROM decisions WHERE TRUE")
            .with_some(" AND server = ", as_stored(&filter.server))
            .with_some(" AND tool = ", as_stored(&filter.tool))
            .with_some(" AND subject = ", as_stored(&filter.subject))
            .with_some(" AND session_id = ", as_stored(&filter.session_id))
            .with_some(" AND reason = ", as_stored(&filter.reason))
            .with_some(" AND decision = ", filter.decision.map(Permission::as_str))
            .with(" AND id >= ", ids.start)
            .with(" AND id < ", ids.end)
            .with(sorted, limit)
            .all(&mut self.connection().await?)
            .await?;
        rows.into_iter().map(RecordRow::read).collect()
    }

    pub async fn record(&self, id: Uuid) -> Result<Option<Record>, StoreError> {
        let row = sql("SELECT * FROM decisions WHERE id = $1").bind(id);
        row.optional(&mut self.connection().await?).await?.map(RecordRow::read).transpose()
    }

    /// The first report stands. Returns whether the record now has this outcome.
    pub async fn set_outcome(&self, id: Uuid, success: bool) -> Result<bool, StoreError> {
        let update =
            sql("UPDATE decisions SET success = $2 WHERE id = $1 AND (success IS NULL OR success = $2)");
        Ok(update.bind(id).bind(success).run(&mut self.connection().await?).await? > 0)
    }
}
