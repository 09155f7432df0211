//! The daemon's address and a token, saved in the data folder for this user's commands and hooks.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;
use serde::{Deserialize, Serialize};

use crate::auth::{Authority, Claims, Role};
use crate::{files, json};

const LOCAL_LIFETIME: Duration = Duration::from_secs(365 * 86_400);
const SERVE: &str = "serve";

/// Kept apart, so that a hook never reads a token that can loosen or approve.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    /// The commands that a person types.
    Person,
    /// Hooks and proxies.
    Runtime,
}

impl Holder {
    pub fn path(self, data_dir: &Path) -> PathBuf {
        data_dir.join(match self {
            Self::Person => "cli.json",
            Self::Runtime => "runtime.json",
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub url: String,
    pub token: String,
    /// The command that wrote it. `serve` replaces only its own.
    #[serde(default)]
    pub saved_by: String,
}

impl Saved {
    pub fn load(data_dir: &Path, holder: Holder) -> Result<Option<Self>> {
        let path = holder.path(data_dir);
        let read = || -> Result<_> {
            match files::read_text(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
                text => Ok(Some(json::from_slice(text?.as_bytes())?)),
            }
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn store(&self, data_dir: &Path, holder: Holder) -> Result<()> {
        let path = holder.path(data_dir);
        files::replace_private(&path, &serde_json::to_vec_pretty(self)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Lets the commands and hooks on the daemon's own machine work with no set-up.
pub fn save_local(data_dir: &Path, url: &str, authority: &Authority) -> Result<()> {
    let subject =
        ["USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok().filter(|user| !user.is_empty()));
    for (holder, role) in [(Holder::Person, Role::Admin), (Holder::Runtime, Role::Runtime)] {
        let token = match Saved::load(data_dir, holder).ok().flatten() {
            Some(saved) if saved.saved_by != SERVE => continue,
            Some(saved) if has_long_to_live(&saved.token, authority) => saved.token,
            _ => authority.sign(&Claims::new(
                role,
                subject.as_deref().unwrap_or("local"),
                &[],
                LOCAL_LIFETIME,
            )?)?,
        };
        Saved { url: url.to_owned(), token, saved_by: SERVE.to_owned() }.store(data_dir, holder)?;
    }
    Ok(())
}

fn has_long_to_live(token: &str, authority: &Authority) -> bool {
    authority
        .verify_own(token)
        .is_ok_and(|caller| caller.expires_at > (Utc::now() + LOCAL_LIFETIME / 2).timestamp())
}
