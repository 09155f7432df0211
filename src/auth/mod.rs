//! Tokens and roles. Authentication is never off.

mod role;
mod secret;
mod token;

use std::sync::Arc;

use crate::policy::CallerId;
pub use role::{Role, Roles};
pub use secret::Secret;
pub use token::{Authority, Claims, TokenError};

/// The holder of a token that was checked.
#[derive(Clone, Debug)]
pub struct Caller {
    pub id: CallerId,
    pub role: Role,
    pub groups: Arc<[String]>,
    /// In seconds since 1970.
    pub expires_at: i64,
}

impl Caller {
    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }
}
