//! The history of the policy: who changed what, before and after.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use uuid::Uuid;

use super::sql::sql;
use super::{Connection, Store, StoreError, from_json};
use crate::policy::{CallerId, Server};
use crate::text::visible;

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Action {
    ServerCreated,
    ServerUpdated,
    ServerDeleted,
    ToolsReported,
    OwnToolsReported,
    BaselinePinned,
    ToolAccepted,
    StoreRestored,
    OwnToolPinned,
    TokenRevoked,
    SubjectRevoked,
}

pub struct Author {
    pub id: CallerId,
    pub role: &'static str,
    /// In the author's own words.
    pub reason: Option<String>,
}

pub(super) struct NewChange<'a> {
    pub action: Action,
    pub server: Option<&'a Server>,
    pub before: Value,
    pub after: Value,
}

impl<'a> NewChange<'a> {
    pub fn of(action: Action, server: &'a Server, before: Value, after: Value) -> Self {
        Self { action, server: Some(server), before, after }
    }

    pub async fn insert(
        self,
        connection: &mut Connection,
        revision: i64,
        author: &Author,
    ) -> Result<(), StoreError> {
        let text = |value: Value| (!value.is_null()).then(|| value.to_string());
        sql("INSERT INTO changes (revision, at, issuer, subject, role, action, server_id, server, before, after, reason) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)")
        .bind(revision)
        .bind(Utc::now())
        .bind(&*author.id.issuer)
        .bind(&*author.id.subject)
        .bind(author.role)
        .bind(<&str>::from(self.action))
        .bind(self.server.map(|server| server.id))
        .bind(self.server.map(|server| server.name.as_str()))
        .bind(text(self.before))
        .bind(text(self.after))
        .bind(author.reason.as_deref().map(|reason| visible(reason).into_owned()))
        .run(connection)
        .await
        .map(drop)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub id: i64,
    pub revision: i64,
    pub at: DateTime<Utc>,
    pub issuer: String,
    pub subject: String,
    pub role: String,
    /// Such as `server_created`, `server_updated`, `server_deleted` or `tools_reported`.
    pub action: String,
    pub server_id: Option<Uuid>,
    pub server: Option<String>,
    /// For an update, only the parts that changed.
    pub before: Value,
    pub after: Value,
    pub reason: Option<String>,
}

type ChangeRow = (
    i64,
    i64,
    DateTime<Utc>,
    String,
    String,
    String,
    String,
    Option<Uuid>,
    Option<String>,
    Option<String>,
    Option<String>,
    Option<String>,
);

impl Store {
    /// Newest first.
    pub async fn changes(
        &self,
        server: Option<&str>,
        before_id: Option<i64>,
        limit: i64,
    ) -> Result<Vec<Change>, StoreError> {
        let rows: Vec<ChangeRow> = sql(
            "SELECT id, revision, at, issuer, subject, role, action, server_id, server, before, after, reason \
             FROM changes WHERE TRUE",
        )
        .with_some(" AND server = ", server.map(|name| visible(name).into_owned()))
        .with_some(" AND id < ", before_id)
        .with(" ORDER BY id DESC LIMIT ", limit)
        .all(&mut self.connection().await?)
        .await?;
        let value = |text: Option<String>| text.map_or(Ok(Value::Null), |text| from_json("change", &text));
        rows.into_iter()
            .map(
                |(
                    id,
                    revision,
                    at,
                    issuer,
                    subject,
                    role,
                    action,
                    server_id,
                    server,
                    before,
                    after,
                    reason,
                )| {
                    let (before, after) = (value(before)?, value(after)?);
                    Ok(Change {
                        id,
                        revision,
                        at,
                        issuer,
                        subject,
                        role,
                        action,
                        server_id,
                        server,
                        before,
                        after,
                        reason,
                    })
                },
            )
            .collect()
    }
}
