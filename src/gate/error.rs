use crate::policy::ListError;
use crate::policy::edit::EditError;
use crate::store::StoreError;
use crate::text::quoted;

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error(transparent)]
    List(#[from] ListError),
    #[error("no server is named {}; {}", quoted(.name), match .nearest {
        Some(nearest) => format!("the nearest is {}", quoted(nearest)),
        None => "add it with `toolgate server add`".into(),
    })]
    NoSuchServer { name: String, nearest: Option<String> },
    #[error("no {0} has this id")]
    NotFound(&'static str),
    #[error("nothing was changed, because {0}; an agent may only tighten, so ask an admin")]
    Loosens(String),
    #[error("the token was revoked")]
    Revoked,
    #[error("{0}")]
    Conflict(&'static str),
    /// The cause goes to the log, since it can name hosts and users.
    #[error("toolgate cannot use its database; try again shortly")]
    Store(StoreError),
}

impl From<StoreError> for GateError {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "the store failed");
        Self::Store(error)
    }
}
