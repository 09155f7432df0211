//! Grants. They are made and ended under the lock of edits, so none escapes an edit that should end it.

use std::collections::BTreeSet;

use chrono::Utc;
use serde_json::{Value, json};
use uuid::Uuid;

use super::changes::{ChangeKind, NewChange};
use super::sql::{Sql, from_columns, sql};
use super::write::Edit;
use super::{Connection, Store, StoreError, from_json, to_json};
use crate::engine::policy::terms::Terms;
use crate::engine::policy::{CallerId, Server, ServerName};
use crate::engine::text::visible;
use crate::protocol::{Grant, GrantFilter};

/// What a decision needs of a grant.
pub struct GrantKeys {
    pub id: Uuid,
    pub approval_id: Uuid,
    /// With spaces between them.
    pub action_keys: String,
}

/// What an edit needs of a grant.
pub struct StoredGrant {
    pub id: Uuid,
    pub holder: CallerId,
    pub binding: Vec<u8>,
    /// None in one that 0.1.0 stored.
    pub terms: Option<Terms>,
}

from_columns!(GrantKeys { id, approval_id, action_keys });

from_columns!(Grant {
    id,
    issuer,
    subject,
    session_id,
    server_id,
    server,
    tool,
    fingerprint,
    actions,
    project,
    standing,
    approval_id,
    granted_by_issuer,
    granted_by_subject,
    created_at,
    expires_at
});

impl Store {
    /// Those with an open request, a grant or a ticket. Nothing else can settle an `ask`.
    pub async fn subjects_that_may_have_answers(
        &self,
        subjects: &[&str],
    ) -> Result<BTreeSet<String>, StoreError> {
        let mut connection = self.connection().await?;
        let each_subject = match connection.is_postgres() {
            true => "SELECT value FROM json_array_elements_text(CAST($1 AS JSON))",
            false => "SELECT value FROM json_each($1)",
        };
        // It counts, since for `EXISTS` Postgres expects an early match and reads every open request.
        let query = sql(each_subject).then(
            " WHERE (SELECT count(*) FROM approvals WHERE subject = value AND open_until > $2) \
             + (SELECT count(*) FROM grants WHERE subject = value AND expires_at > $2) \
             + (SELECT count(*) FROM tickets WHERE subject = value AND expires_at > $2) > 0",
        );
        let found = query.bind(to_json(&subjects)).bind(Utc::now()).all(&mut connection).await?;
        Ok(found.into_iter().map(|(subject,)| subject).collect())
    }
}

impl Edit {
    pub async fn insert_grant(
        &mut self,
        grant: &Grant,
        binding: &[u8],
        terms: &Terms,
    ) -> Result<(), StoreError> {
        sql("INSERT INTO grants (id, binding, issuer, subject, session_id, server_id, server, tool, fingerprint, approval_id, \
             granted_by_issuer, granted_by_subject, created_at, expires_at, actions, project, standing, terms, action_keys) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)")
        .bind(grant.id)
        .bind(binding)
        .bind(&*grant.issuer)
        .bind(&*grant.subject)
        .bind(grant.session_id.as_deref())
        .bind(grant.server_id)
        .bind(grant.server.as_deref())
        .bind(&*grant.tool)
        .bind(grant.fingerprint.as_deref())
        .bind(grant.approval_id)
        .bind(&*grant.granted_by_issuer)
        .bind(&*grant.granted_by_subject)
        .bind(grant.created_at)
        .bind(grant.expires_at)
        .bind(grant.actions.as_deref())
        .bind(grant.project.as_deref())
        .bind(grant.standing)
        .bind(to_json(terms))
        .bind(action_keys(terms))
        .run(&mut self.connection)
        .await?;
        self.note_grant(ChangeKind::GrantMade, grant).await
    }

    /// Gives the stored grant with this one's id its end and its giver.
    pub async fn extend_grant(&mut self, grant: &Grant) -> Result<(), StoreError> {
        sql("UPDATE grants SET expires_at = $2, standing = $3, granted_by_issuer = $4, granted_by_subject = $5 WHERE id = $1")
            .bind(grant.id)
            .bind(grant.expires_at)
            .bind(grant.standing)
            .bind(&*grant.granted_by_issuer)
            .bind(&*grant.granted_by_subject)
            .run(&mut self.connection)
            .await?;
        self.note_grant(ChangeKind::GrantExtended, grant).await
    }

    /// Returns whether there was such a grant. With a `party`, it has to be given to it or by it.
    pub async fn revoke_grant(&mut self, id: Uuid, party: Option<&CallerId>) -> Result<bool, StoreError> {
        let found = of_party(sql("SELECT * FROM grants"), party).with(" AND id = ", id);
        let Some(grant) = found.optional::<Grant>(&mut self.connection).await? else { return Ok(false) };
        self.delete_grant(ChangeKind::GrantRevoked, &grant).await.map(|()| true)
    }

    /// This edit has touched what the grant covers.
    pub async fn end_grant(&mut self, grant: Grant) -> Result<(), StoreError> {
        self.delete_grant(ChangeKind::GrantEnded, &grant).await?;
        self.ended_grants.push(grant);
        Ok(())
    }

    /// Ends the server's grants, everyone's or one holder's, whose tool `has_changed` from that fingerprint.
    pub(super) async fn end_grants_on_changed_tools(
        &mut self,
        server: Uuid,
        holder: Option<&CallerId>,
        has_changed: impl Fn(&str, Option<&str>) -> bool,
    ) -> Result<(), StoreError> {
        let grants: Vec<Grant> = sql("SELECT * FROM grants WHERE server_id = $1 AND expires_at > $2")
            .bind(server)
            .bind(Utc::now())
            .with_some(" AND issuer = ", holder.map(|holder| &*holder.issuer))
            .with_some(" AND subject = ", holder.map(|holder| &*holder.subject))
            .all(&mut self.connection)
            .await?;
        for grant in grants {
            if has_changed(&grant.tool, grant.fingerprint.as_deref()) {
                self.end_grant(grant).await?;
            }
        }
        Ok(())
    }

    /// Also voids the tickets that it has left.
    async fn delete_grant(&mut self, how: ChangeKind, grant: &Grant) -> Result<(), StoreError> {
        sql("DELETE FROM grants WHERE id = $1").bind(grant.id).run(&mut self.connection).await?;
        sql("DELETE FROM tickets WHERE approval_id = $1")
            .bind(grant.approval_id)
            .run(&mut self.connection)
            .await?;
        self.note_grant(how, grant).await
    }

    async fn note_grant(&mut self, action: ChangeKind, grant: &Grant) -> Result<(), StoreError> {
        let until =
            if grant.standing { "no end".into() } else { grant.expires_at.format("%FT%TZ").to_string() };
        let mut words =
            json!({ "grant": grant.id, "for": grant.subject, "covers": grant.covered(), "until": until });
        if let (Some(fields), Some(session)) = (words.as_object_mut(), &grant.session_id) {
            fields.insert("session".into(), json!(session));
        }
        let is_gone = matches!(action, ChangeKind::GrantRevoked | ChangeKind::GrantEnded);
        let (before, after) = if is_gone { (words, Value::Null) } else { (Value::Null, words) };
        let named = grant.server_id.zip(grant.server.as_deref());
        let server = named.map(|(id, name)| Server::new(id, ServerName::unchecked(name)));
        self.note(NewChange { action, server: server.as_ref(), before, after }).await
    }
}

impl Connection {
    pub async fn grant(&mut self, id: Uuid) -> Result<Option<Grant>, StoreError> {
        sql("SELECT * FROM grants WHERE id = $1").bind(id).optional(self).await
    }

    /// The one in force that covers just these terms.
    pub async fn equal_grant(
        &mut self,
        subject: &str,
        binding: &[u8],
        terms: &Terms,
    ) -> Result<Option<Grant>, StoreError> {
        let query = sql(
            "SELECT * FROM grants WHERE subject = $1 AND binding = $2 AND action_keys = $3 AND expires_at > $4",
        );
        query.bind(subject).bind(binding).bind(action_keys(terms)).bind(Utc::now()).optional(self).await
    }

    /// Those in force that have one of these bindings, oldest first.
    pub async fn grants_bound_to(
        &mut self,
        subject: &str,
        bindings: &[[u8; 32]],
    ) -> Result<Vec<GrantKeys>, StoreError> {
        let query =
            sql("SELECT id, approval_id, action_keys FROM grants WHERE subject = $1 AND expires_at > $2");
        let query = query.bind(subject).bind(Utc::now());
        let query = query.with_list(" AND binding IN ", bindings.iter().map(|binding| &binding[..]));
        query.then(" ORDER BY id").all(self).await
    }

    /// Every grant in force.
    pub async fn stored_grants(&mut self) -> Result<Vec<StoredGrant>, StoreError> {
        let query =
            sql("SELECT id, issuer, subject, binding, terms FROM grants WHERE expires_at > $1 ORDER BY id");
        let rows =
            query.bind(Utc::now()).all::<(Uuid, String, String, Vec<u8>, Option<String>)>(self).await?;
        let read = rows.into_iter().map(|(id, issuer, subject, binding, terms)| StoredGrant {
            id,
            holder: CallerId { issuer: issuer.into(), subject: subject.into() },
            binding,
            terms: terms.and_then(|terms| from_json("grant", &terms).ok()),
        });
        Ok(read.collect())
    }

    pub async fn rebind_grant(&mut self, id: Uuid, binding: &[u8], terms: &Terms) -> Result<(), StoreError> {
        let update = sql("UPDATE grants SET binding = $2, terms = $3 WHERE id = $1");
        update.bind(id).bind(binding).bind(to_json(terms)).run(self).await.map(drop)
    }

    /// Newest first. With a `party`, only those given to it or by it.
    pub async fn grants(
        &mut self,
        filter: &GrantFilter,
        party: Option<&CallerId>,
        before_id: Option<Uuid>,
        limit: i64,
    ) -> Result<Vec<Grant>, StoreError> {
        let as_stored = |text: &Option<String>| text.as_deref().map(|text| visible(text).into_owned());
        self.with_id_start(of_party(sql("SELECT * FROM grants"), party), filter.id.as_deref())
            .with(" AND expires_at > ", Utc::now())
            .with_some(" AND server = ", as_stored(&filter.server))
            .with_some(" AND subject = ", as_stored(&filter.subject))
            .with_some(" AND session_id = ", as_stored(&filter.session_id))
            .with_some(" AND id < ", before_id)
            .with(" ORDER BY id DESC LIMIT ", limit)
            .all(self)
            .await
    }

    /// Nothing depends on it: every query checks the time itself.
    /// One step. Returns whether there may be more.
    pub async fn drop_expired_answers(&mut self) -> Result<bool, StoreError> {
        const ROWS: i64 = 200;
        let mut has_more = false;
        for statement in [
            "DELETE FROM grants WHERE id IN (SELECT id FROM grants WHERE expires_at <= $1 LIMIT $2)",
            "DELETE FROM tickets WHERE decision_id IN (SELECT decision_id FROM tickets WHERE expires_at <= $1 LIMIT $2)",
            "DELETE FROM rate_counts WHERE (decision_id, counter) IN (SELECT decision_id, counter FROM rate_counts \
             WHERE period_ends <= $1 AND awaited_until <= $1 LIMIT $2)",
            "UPDATE approvals SET open_until = NULL WHERE id IN \
             (SELECT id FROM approvals WHERE open_until <= $1 AND status <> 'pending' LIMIT $2)",
        ] {
            has_more |= sql(statement).bind(Utc::now()).bind(ROWS).run(self).await? >= ROWS as u64;
        }
        Ok(has_more)
    }
}

fn of_party<'a>(query: Sql<'a>, party: Option<&'a CallerId>) -> Sql<'a> {
    match party {
        Some(party) => query.bind(&*party.issuer).bind(&*party.subject).then(
            " WHERE ((issuer = $1 AND subject = $2) OR (granted_by_issuer = $1 AND granted_by_subject = $2))",
        ),
        None => query.then(" WHERE TRUE"),
    }
}

fn action_keys(terms: &Terms) -> String {
    terms.actions.iter().flat_map(|actions| &actions.keys).map(String::as_str).collect::<Vec<_>>().join(" ")
}
