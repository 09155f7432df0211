//! Changes to the policy. Each is checked against the current one, under the store's lock.

use std::sync::Arc;

use serde_json::value::RawValue;
use tokio::sync::MutexGuard;
use uuid::Uuid;

use super::{Gate, GateError, STORE_DEADLINE, ServerView};
use crate::auth::Caller;
use crate::policy::edit::{self, EditError, Keys};
use crate::policy::{Policy, Registered, Server, ServerPatch, ToolList};
use crate::store::approvals::{Ending, Status};
use crate::store::changes::Author;
use crate::store::within;
use crate::store::write::Edit;
use crate::text::nearest;
use crate::{aside, limits};

/// An edit under way. `policy` stays the store's until it ends.
pub(super) struct Editing<'a> {
    pub edit: Edit,
    pub policy: Arc<Policy>,
    gate: &'a Gate,
    _turn: MutexGuard<'a, ()>,
}

impl Editing<'_> {
    /// Stores a server that `policy::edit` has checked.
    pub async fn put_server(
        &mut self,
        current: Option<&Registered>,
        after: &Server,
    ) -> Result<(), GateError> {
        self.edit.put_server(current.map(|current| &current.server), after).await?;
        // Else the next list, whatever it had become by then, would be taken unread.
        if let Some(list) = current.and_then(|current| current.shared_list.as_deref()) {
            self.pin_baseline(after, list).await?;
        }
        Ok(())
    }

    pub async fn commit(mut self) -> Result<(), GateError> {
        if let Some(revision) = self.edit.new_revision() {
            self.edit.connection.drop_outdated_grants(revision).await?;
            self.gate.end(&mut self.edit.connection, Ending::Outdated { revision }, Status::Lapsed).await?;
        }
        self.edit.commit().await?;
        // Only so that explain shows the edit at once. It is stored, whatever happens here.
        let _ = self.gate.current().await;
        Ok(())
    }
}

impl Gate {
    pub(super) async fn begin_edit(
        &self,
        caller: &Caller,
        reason: Option<String>,
    ) -> Result<Editing<'_>, GateError> {
        self.begin_edit_as(Author { id: caller.id.clone(), role: caller.role.into(), reason }).await
    }

    pub(super) async fn begin_edit_as(&self, author: Author) -> Result<Editing<'_>, GateError> {
        if author.reason.as_ref().is_some_and(|reason| reason.len() > limits::NOTE_BYTES) {
            return Err(GateError::Invalid(format!(
                "reason: longer than the limit of {} bytes",
                limits::NOTE_BYTES
            )));
        }
        let turn = self.edit_turn.lock().await;
        let edit = self.store.edit(author).await?;
        Ok(Editing { edit, policy: self.snapshots.current().await?, gate: self, _turn: turn })
    }

    pub async fn create_server(
        &self,
        caller: &Caller,
        patch: &ServerPatch,
        keys: Keys,
    ) -> Result<ServerView, GateError> {
        within(STORE_DEADLINE, async {
            let mut editing = self.begin_edit(caller, None).await?;
            let server = edit::create(&editing.policy, Uuid::new_v4(), patch, keys)?;
            editing.put_server(None, &server).await?;
            let view = ServerView::of(&editing.policy, &Registered::new(server, None));
            editing.commit().await.map(|()| view)
        })
        .await
    }

    /// Anyone but an admin may only tighten (law 7).
    pub async fn update_server(
        &self,
        caller: &Caller,
        name: &str,
        patch: &ServerPatch,
        keys: Keys,
        reason: Option<String>,
    ) -> Result<ServerView, GateError> {
        within(STORE_DEADLINE, async {
            let mut editing = self.begin_edit(caller, reason).await?;
            let current = Arc::clone(find_server(&editing.policy, name)?);
            let after = edit::update(&editing.policy, &current, patch, keys)?;
            if !caller.is_admin() {
                let is_held_back = self.settings.agents_only_request && after != current.server;
                let why = edit::loosening(&editing.policy, &current, &after).or_else(|| {
                    is_held_back.then(|| "this daemon puts every change by an agent to one".into())
                });
                why.map_or(Ok(()), |why| Err(GateError::NeedsAdmin(why)))?;
            }
            editing.put_server(Some(&current), &after).await?;
            let view = ServerView::of(&editing.policy, &Registered::new(after, current.shared_list.clone()));
            editing.commit().await.map(|()| view)
        })
        .await
    }

    pub async fn delete_server(
        &self,
        caller: &Caller,
        name: &str,
        version: Option<i64>,
    ) -> Result<(), GateError> {
        within(STORE_DEADLINE, async {
            let mut editing = self.begin_edit(caller, None).await?;
            let server = &find_server(&editing.policy, name)?.server;
            if version.is_some_and(|version| version != server.version) {
                return Err(EditError::Stale { current: server.version }.into());
            }
            editing.edit.delete_server(server).await?;
            editing.commit().await
        })
        .await
    }

    /// An admin's list is shared. Anyone else's counts for that caller alone.
    pub async fn report_tools(
        &self,
        caller: &Caller,
        name: &str,
        definitions: &[Box<RawValue>],
    ) -> Result<(), GateError> {
        let list = aside::run(aside::bytes_of(definitions), || ToolList::read(definitions))?;
        let reporter = (!caller.is_admin()).then_some(&caller.id);
        let known = |policy: &Policy, registered: &Registered| match reporter {
            Some(reporter) => policy.own_list(reporter, registered.server.id).cloned(),
            None => registered.shared_list.clone(),
        };
        // Most reports repeat the last one, and need not queue for the lock.
        let policy = self.current().await?;
        if known(&policy, find_server(&policy, name)?).is_some_and(|known| known.digest == list.digest) {
            return Ok(());
        }
        within(STORE_DEADLINE, async {
            let mut editing = self.begin_edit(caller, None).await?;
            let registered = Arc::clone(find_server(&editing.policy, name)?);
            let before = known(&editing.policy, &registered);
            let definitions =
                format!("[{}]", definitions.iter().map(|raw| raw.get()).collect::<Vec<_>>().join(","));
            editing
                .edit
                .put_list(&registered.server, reporter, before.as_deref(), &list, definitions)
                .await?;
            if reporter.is_none() {
                editing.pin_baseline(&registered.server, &list).await?;
            }
            editing.commit().await
        })
        .await
    }
}

/// By exact name, alias or id.
pub fn find_server<'a>(policy: &'a Policy, name: &str) -> Result<&'a Arc<Registered>, GateError> {
    policy.find(name).ok_or_else(|| {
        let names = policy.servers(None).map(|registered| registered.server.name.as_str());
        let close = nearest(name, names)
            .filter(|near| strsim::osa_distance(&near.to_lowercase(), &name.to_lowercase()) <= 2);
        GateError::NoSuchServer { name: name.to_owned(), nearest: close.map(str::to_owned) }
    })
}
