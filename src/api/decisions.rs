//! Decisions, their record, and explain.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::authorize::{Standing, admit};
use super::extract::{Authorized, Path, Query, StrictJson, whole_body};
use super::page::{Page, Paging};
use super::problem::Problem;
use super::trace::Trace;
use super::{App, AppState, Routes};
use crate::auth::{Caller, Roles};
use crate::gate::{Decision, DecisionRequest, Explanation, GateError};
use crate::json;
use crate::store::decisions::{Record, RecordFilter};

pub const PATH: &str = "/v1/decisions";
const EXPLAIN_PATH: &str = "/v1/explain";
const CALLERS: Roles = Roles::RUNTIME;
const USUAL_REPLY_BYTES: usize = 512;

pub fn routes(routes: Routes) -> Routes {
    routes
        .add_deciding(CALLERS, routes!(decide))
        .add_deciding(CALLERS, routes!(explain))
        .add(Roles::RUNTIME, routes!(report_outcome))
        .add(Roles::ADMIN, routes!(search_decisions))
        .add(Roles::ADMIN, routes!(get_decision))
}

/// The two routes that every tool call pays for. They skip the router's layers, and have the same checks and handlers.
#[derive(Clone, Copy)]
pub(super) enum Shortcut {
    Decide,
    Explain,
}

impl Shortcut {
    pub fn of(method: &Method, path: &str) -> Option<Self> {
        [Self::Decide, Self::Explain]
            .into_iter()
            .find(|shortcut| shortcut.path() == path && method == Method::POST)
    }

    pub fn path(self) -> &'static str {
        match self {
            Self::Decide => PATH,
            Self::Explain => EXPLAIN_PATH,
        }
    }

    pub async fn answer(self, app: &App, request: Request, trace: &Trace) -> Result<Response, Problem> {
        let caller =
            admit(app, CALLERS, Standing::Known, &Method::POST, self.path(), request.headers()).await?;
        let _share = app.load.take(&caller.id, request.body())?;
        let mut asked: DecisionRequest = json::from_slice(&whole_body(request.into_body()).await?)?;
        asked.trace_id = trace.trace_id().map(str::to_owned);
        self.handle(app, &caller, &asked).await
    }

    async fn handle(self, app: &App, caller: &Caller, asked: &DecisionRequest) -> Result<Response, Problem> {
        Ok(match self {
            Self::Decide => json_response(&app.gate.decide(caller, asked).await?),
            Self::Explain => json_response(&app.gate.explain(caller, asked)?),
        })
    }
}

/// As [`Json`], with a buffer that as a rule need not grow.
fn json_response(reply: &impl Serialize) -> Response {
    let mut text = Vec::with_capacity(USUAL_REPLY_BYTES);
    // These replies have no part that can fail to be written.
    let _ = serde_json::to_writer(&mut text, reply);
    let mut response = Response::new(text.into());
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
    response
}

/// Decides a call and records the verdict. Dispatch on `allow` and on nothing else.
#[utoipa::path(post, path = "/v1/decisions", request_body = DecisionRequest, responses((status = OK, body = Decision)))]
async fn decide(
    State(app): AppState,
    caller: Authorized,
    StrictJson(request): StrictJson<DecisionRequest>,
) -> Result<Response, Problem> {
    Shortcut::Decide.handle(&app, &caller, &request).await
}

/// Shows how a call would be judged. It records nothing, may lag, and is not for dispatch.
#[utoipa::path(post, path = "/v1/explain", request_body = DecisionRequest, responses((status = OK, body = Explanation)))]
async fn explain(
    State(app): AppState,
    caller: Authorized,
    StrictJson(request): StrictJson<DecisionRequest>,
) -> Result<Response, Problem> {
    Shortcut::Explain.handle(&app, &caller, &request).await
}

#[derive(Deserialize, ToSchema)]
struct Outcome {
    success: bool,
}

/// Reports how one of the caller's own calls went.
#[utoipa::path(post, path = "/v1/decisions/{id}/outcome", params(("id" = Uuid, Path)), request_body = Outcome,
    responses((status = NO_CONTENT)))]
async fn report_outcome(
    State(app): AppState,
    caller: Authorized,
    Path(id): Path<Uuid>,
    StrictJson(outcome): StrictJson<Outcome>,
) -> Result<StatusCode, Problem> {
    app.gate.report_outcome(&caller, id, outcome.success).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Searches the record, newest first unless `order` says otherwise.
#[utoipa::path(get, path = "/v1/decisions", params(RecordFilter, Paging), responses((status = OK, body = Page<Record>)))]
async fn search_decisions(
    State(app): AppState,
    Query(filter): Query<RecordFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Record>>, Problem> {
    let (cursor, limit) = (paging.cursor()?, paging.fetch()?.into());
    let records = app.gate.read(|store| store.records(&filter, cursor, limit)).await?;
    Ok(paging.page(records, |record| record.id.to_string()))
}

/// Shows one record.
#[utoipa::path(get, path = "/v1/decisions/{id}", params(("id" = Uuid, Path)), responses((status = OK, body = Record)))]
async fn get_decision(State(app): AppState, Path(id): Path<Uuid>) -> Result<Json<Record>, Problem> {
    Ok(Json(app.gate.read(|store| store.record(id)).await?.ok_or(GateError::NotFound("decision"))?))
}
