//! Revocations: written as edits of the policy, and loaded with it.

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::changes::{Action, NewChange};
use super::sql::sql;
use super::write::Edit;
use super::{Connection, Store, StoreError};
use crate::policy::Revocations;

/// A revoked token is remembered this long past its expiry, since replicas' clocks differ.
const MARGIN: TimeDelta = TimeDelta::hours(1);

/// Of a token or of a subject.
#[derive(Debug, Serialize, ToSchema, sqlx::FromRow)]
pub struct Revocation {
    pub id: Uuid,
    /// A subject's tokens and sign-ins from up to this time have ended.
    pub at: DateTime<Utc>,
    pub token_id: Option<String>,
    pub subject: Option<String>,
    /// Null where the subject is revoked under every issuer.
    pub issuer: Option<String>,
    #[serde(skip)]
    pub expires_at: Option<DateTime<Utc>>,
}

impl Revocation {
    pub fn of_token(token_id: &str, expires_at: Option<DateTime<Utc>>) -> Self {
        let token_id = Some(token_id.to_owned());
        Self { id: Uuid::now_v7(), at: Utc::now(), token_id, subject: None, issuer: None, expires_at }
    }

    pub fn of_subject(subject: String, issuer: Option<String>) -> Self {
        let subject = Some(subject);
        Self { id: Uuid::now_v7(), at: Utc::now(), token_id: None, subject, issuer, expires_at: None }
    }
}

impl Edit {
    pub async fn revoke(&mut self, revocation: &Revocation) -> Result<(), StoreError> {
        sql("DELETE FROM revocations WHERE expires_at < $1")
            .bind(Utc::now() - MARGIN)
            .run(&mut self.connection)
            .await?;
        sql("INSERT INTO revocations (id, revision, at, token_id, issuer, subject, expires_at) \
             VALUES ($1, $2, $3, $4, $5, $6, $7)")
        .bind(revocation.id)
        .bind(self.next.number)
        .bind(revocation.at)
        .bind(revocation.token_id.as_deref())
        .bind(revocation.issuer.as_deref())
        .bind(revocation.subject.as_deref())
        .bind(revocation.expires_at)
        .run(&mut self.connection)
        .await?;
        if let Some(token_id) = &revocation.token_id {
            self.delete_login(token_id).await?;
        }
        let action = if revocation.subject.is_some() { Action::SubjectRevoked } else { Action::TokenRevoked };
        self.record(NewChange { action, server: None, before: Value::Null, after: json!(revocation) }).await
    }
}

impl Connection {
    pub(super) async fn load_revocations(
        &mut self,
        known: &mut Revocations,
        since: i64,
    ) -> Result<(), StoreError> {
        let rows: Vec<Revocation> =
            sql("SELECT * FROM revocations WHERE revision > $1").bind(since).all(self).await?;
        if !rows.is_empty() {
            known.forget_expired((Utc::now() - MARGIN).timestamp());
        }
        for Revocation { at, token_id, subject, issuer, expires_at, .. } in rows {
            if let Some(token_id) = token_id {
                known.put_token(&token_id, expires_at.map(|at| at.timestamp()));
            }
            if let Some(subject) = subject {
                known.put_subject(issuer.as_deref(), &subject, at.timestamp_millis());
            }
        }
        Ok(())
    }
}

impl Store {
    /// Newest first.
    pub async fn revocations(
        &self,
        before_id: Option<Uuid>,
        limit: i64,
    ) -> Result<Vec<Revocation>, StoreError> {
        sql("SELECT * FROM revocations WHERE TRUE")
            .with_some(" AND id < ", before_id)
            .with(" ORDER BY id DESC LIMIT ", limit)
            .all(&mut self.connection().await?)
            .await
    }
}
