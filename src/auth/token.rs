//! Issues and checks the daemon's own JWTs.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use chrono::Utc;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Caller, Role, Secret};
use crate::limits;
use crate::policy::{CallerId, NameError};

const ISSUER: &str = "toolgate";
const AUDIENCE: &str = "toolgate";
/// Checked tokens are remembered, since each caller sends the same one with every call.
const REMEMBERED_TOKENS: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("the token has expired")]
    Expired,
    #[error("the token {0}")]
    Invalid(&'static str),
}

#[derive(Debug, thiserror::Error)]
pub enum IssueError {
    #[error(transparent)]
    Name(#[from] NameError),
    #[error("a token's lifetime must be from one second to {} days", limits::TOKEN_DAYS)]
    Lifetime,
    #[error("cannot sign tokens: {0}")]
    Signing(#[from] jsonwebtoken::errors::Error),
}

#[derive(Serialize, Deserialize)]
pub struct Claims {
    sub: String,
    role: Role,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    groups: Vec<String>,
    exp: i64,
    #[serde(skip_deserializing)]
    iss: &'static str,
    #[serde(skip_deserializing)]
    aud: &'static str,
    iat: Option<i64>,
    jti: Option<String>,
}

impl Claims {
    pub fn new(role: Role, subject: &str, groups: &[String], lifetime: Duration) -> Result<Self, IssueError> {
        if !(1..=limits::TOKEN_DAYS * 86_400).contains(&lifetime.as_secs()) {
            return Err(IssueError::Lifetime);
        }
        let now = Utc::now();
        let claims = Self {
            sub: subject.to_owned(),
            role,
            groups: groups.to_vec(),
            exp: (now + lifetime).timestamp(),
            iss: ISSUER,
            aud: AUDIENCE,
            iat: Some(now.timestamp()),
            jti: Some(Uuid::new_v4().to_string()),
        };
        claims.check_names()?;
        Ok(claims)
    }

    fn check_names(&self) -> Result<(), NameError> {
        NameError::check("subject", &self.sub, limits::LABEL_CHARS)?;
        self.groups.iter().try_for_each(|group| NameError::check("group", group, limits::LABEL_CHARS))
    }
}

pub struct Authority {
    signing: EncodingKey,
    checking: DecodingKey,
    validation: Validation,
    remembered: RwLock<foldhash::HashMap<Box<str>, Arc<Caller>>>,
}

impl Authority {
    pub fn new(secret: &Secret) -> Result<Self, IssueError> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.set_issuer(&[ISSUER]);
        validation.set_audience(&[AUDIENCE]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.validate_nbf = true;
        Ok(Self {
            signing: EncodingKey::from_secret(secret.bytes())?,
            checking: DecodingKey::from_secret(secret.bytes())?,
            validation,
            remembered: RwLock::default(),
        })
    }

    pub fn sign(&self, claims: &Claims) -> Result<String, IssueError> {
        Ok(jsonwebtoken::encode(&Header::new(Algorithm::HS256), claims, &self.signing)?)
    }

    pub fn check(&self, token: &str) -> Result<Arc<Caller>, TokenError> {
        let remembered = self.remembered.read().unwrap_or_else(PoisonError::into_inner).get(token).cloned();
        let caller = match remembered {
            Some(caller) => caller,
            None => self.remember(token, self.verify(token)?),
        };
        if caller.expires_at <= Utc::now().timestamp() { Err(TokenError::Expired) } else { Ok(caller) }
    }

    fn remember(&self, token: &str, caller: Caller) -> Arc<Caller> {
        let mut remembered = self.remembered.write().unwrap_or_else(PoisonError::into_inner);
        if remembered.len() >= REMEMBERED_TOKENS {
            remembered.clear();
        }
        Arc::clone(remembered.entry(token.into()).or_insert(Arc::new(caller)))
    }

    fn verify(&self, token: &str) -> Result<Caller, TokenError> {
        let claims =
            jsonwebtoken::decode::<Claims>(token, &self.checking, &self.validation).map_err(refusal)?.claims;
        claims
            .check_names()
            .map_err(|_| TokenError::Invalid("has a subject or group that is not a valid name"))?;
        Ok(Caller {
            id: CallerId { issuer: ISSUER.into(), subject: claims.sub.into() },
            role: claims.role,
            groups: claims.groups.into(),
            expires_at: claims.exp,
        })
    }
}

/// In fixed words, since the library's own can quote the token.
fn refusal(error: jsonwebtoken::errors::Error) -> TokenError {
    TokenError::Invalid(match error.kind() {
        ErrorKind::ExpiredSignature => return TokenError::Expired,
        ErrorKind::InvalidSignature => "was not signed with this daemon's secret",
        ErrorKind::InvalidAlgorithm => "is not signed with HS256",
        ErrorKind::InvalidAudience => "is for another audience",
        ErrorKind::InvalidIssuer => "is from another issuer",
        ErrorKind::ImmatureSignature => "is not valid yet",
        ErrorKind::MissingRequiredClaim(_) => "lacks one of the claims exp, iss, aud and sub",
        _ => "is not a JWT with a known algorithm and role",
    })
}
