//! Who the caller is, and tokens for an embedder's users.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::extract::{Authorized, StrictJson};
use super::problem::Problem;
use super::{App, AppState, Routes};
use crate::auth::{Claims, Role, Roles};
use crate::policy::CallerId;
use crate::text::quoted;

const DEFAULT_LIFETIME: Duration = Duration::from_secs(3_600);

pub fn routes(routes: Routes) -> Routes {
    routes.add(Roles::ANY, routes!(whoami)).add(Roles::ISSUER, routes!(issue_token))
}

#[derive(Serialize, ToSchema)]
struct Identity {
    issuer: String,
    subject: String,
    role: Role,
    groups: Vec<String>,
    /// What `POST /v1/revocations` takes.
    token_id: String,
    /// For a login, which renews its tokens, the end of the login.
    expires_at: DateTime<Utc>,
    /// Who made the token through `POST /v1/tokens`.
    issued_by: Option<CallerId>,
}

pub fn time(seconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(seconds, 0).unwrap_or(DateTime::<Utc>::MAX_UTC)
}

/// Shows who a token or a console cookie belongs to.
#[utoipa::path(get, path = "/v1/whoami", responses((status = OK, body = Identity)))]
async fn whoami(caller: Authorized) -> Json<Identity> {
    Json(Identity {
        issuer: caller.id.issuer.to_string(),
        subject: caller.id.subject.to_string(),
        role: caller.role,
        groups: caller.groups.to_vec(),
        token_id: caller.token_id.to_string(),
        expires_at: time(caller.signed_in_until()),
        issued_by: caller.issued_by().cloned(),
    })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TokenRequest {
    /// `runtime`, `agent` or `approver`.
    role: Role,
    subject: String,
    /// Some of the issuer's own.
    #[serde(default)]
    groups: Vec<String>,
    /// Such as `15m`. One hour by default, and at most 24. It ends no later than the issuer's own token.
    ttl: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct IssuedToken {
    token: String,
    token_id: String,
    expires_at: DateTime<Utc>,
}

impl IssuedToken {
    pub fn sign(app: &App, claims: Claims) -> Result<Self, Problem> {
        let token = app.authority.sign(&claims)?;
        Ok(Self { token, expires_at: time(claims.exp), token_id: claims.jti.unwrap_or_default() })
    }
}

/// Makes a short-lived token for one of the caller's own users.
#[utoipa::path(post, path = "/v1/tokens", request_body = TokenRequest, responses((status = CREATED, body = IssuedToken)))]
async fn issue_token(
    State(app): AppState,
    caller: Authorized,
    StrictJson(request): StrictJson<TokenRequest>,
) -> Result<(StatusCode, Json<IssuedToken>), Problem> {
    let TokenRequest { role, subject, groups, ttl } = request;
    let lifetime = ttl.map_or(Ok(DEFAULT_LIFETIME), |ttl| {
        let unreadable =
            |_| Problem::invalid(format!("ttl: {} is not a time such as 15m or 1h", quoted(&ttl)));
        humantime::parse_duration(&ttl).map_err(unreadable)
    })?;
    let issued = IssuedToken::sign(&app, Claims::issued_by(&caller, role, &subject, &groups, lifetime)?)?;
    tracing::info!(issuer = caller.id.realm(), subject, %role, token_id = issued.token_id, "issued a token");
    Ok((StatusCode::CREATED, Json(issued)))
}
