//! The whole policy as a file: export, plan, apply, replay and suggest.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::extract::{Authorized, StrictJson};
use super::problem::Problem;
use super::{AppState, Routes};
use crate::auth::Roles;
use crate::gate::{Event, Period, PlanView, Proposal};
use crate::policy::file;
use crate::store::changes::Author;

const JSON_LINES: &str = "application/x-ndjson";

pub fn routes(routes: Routes) -> Routes {
    routes
        .add(Roles::ADMIN, routes!(export_policy))
        .add(Roles::ADMIN, routes!(plan_policy))
        .add(Roles::ADMIN, routes!(apply_policy))
        .add(Roles::ADMIN, routes!(replay_policy))
        .add(Roles::ADMIN, routes!(suggest_policy))
}

#[derive(Serialize, ToSchema)]
struct PolicyExport {
    revision: i64,
    /// TOML.
    file: String,
}

/// Gives every server as a policy file.
#[utoipa::path(get, path = "/v1/policy", responses((status = OK, body = PolicyExport)))]
async fn export_policy(State(app): AppState) -> Result<Json<PolicyExport>, Problem> {
    let policy = app.gate.current().await?;
    let file = tokio::task::block_in_place(|| file::export(&policy));
    Ok(Json(PolicyExport { revision: policy.revision.number, file }))
}

/// Says what a policy file would change. It stores nothing.
#[utoipa::path(post, path = "/v1/policy/plan", request_body = Proposal, responses((status = OK, body = PlanView)))]
async fn plan_policy(
    State(app): AppState,
    StrictJson(proposal): StrictJson<Proposal>,
) -> Result<Json<PlanView>, Problem> {
    Ok(Json(app.gate.plan(&proposal).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ApplyRequest {
    proposal: Proposal,
    /// The `id` of a plan. If the policy or the proposal differs from that plan's, the answer is 412.
    plan: Option<String>,
    /// Why, for the history of changes.
    reason: Option<String>,
}

/// Applies a policy file in one transaction.
#[utoipa::path(post, path = "/v1/policy/apply", request_body = ApplyRequest, responses((status = OK, body = PlanView)))]
async fn apply_policy(
    State(app): AppState,
    caller: Authorized,
    StrictJson(request): StrictJson<ApplyRequest>,
) -> Result<Json<PlanView>, Problem> {
    let author = Author { id: caller.id.clone(), role: caller.role.into(), reason: request.reason };
    Ok(Json(app.gate.apply(author, &request.proposal, request.plan.as_deref()).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReplayRequest {
    proposal: Proposal,
    #[serde(default)]
    period: Period,
}

/// Says which recorded calls a policy file would judge differently. The reply has one event a line.
#[utoipa::path(post, path = "/v1/policy/replay", request_body = ReplayRequest,
    responses((status = OK, body = Event, content_type = JSON_LINES)))]
async fn replay_policy(
    State(app): AppState,
    StrictJson(request): StrictJson<ReplayRequest>,
) -> Result<Response, Problem> {
    Ok(lines(Arc::clone(&app.gate).replay(&request.proposal, request.period).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SuggestRequest {
    /// With none, every server.
    #[serde(default)]
    servers: Vec<String>,
    #[serde(default)]
    period: Period,
}

/// Drafts a least-privilege policy file from the record. The reply has one event a line.
#[utoipa::path(post, path = "/v1/policy/suggest", request_body = SuggestRequest,
    responses((status = OK, body = Event, content_type = JSON_LINES)))]
async fn suggest_policy(
    State(app): AppState,
    StrictJson(request): StrictJson<SuggestRequest>,
) -> Result<Response, Problem> {
    Ok(lines(Arc::clone(&app.gate).suggest(&request.servers, request.period).await?))
}

fn lines(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    let lines = events.map(|event| serde_json::to_string(&event).map(|line| line + "\n"));
    // nginx would hold the lines back until its buffer is full.
    let headers = [(header::CONTENT_TYPE.as_str(), JSON_LINES), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(lines)).into_response()
}
