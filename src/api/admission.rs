use axum::Json;
use axum::extract::State;
use utoipa_axum::routes;

use super::extract::{Authorized, StrictJson};
use super::problem::Problem;
use super::{AppState, Routes};
use crate::auth::Roles;
use crate::limits;
use crate::policy::admission::{self, Admission};

pub fn routes(routes: Routes) -> Routes {
    routes.add(Roles::RUNTIME, routes!(admit))
}

/// Says which servers a runtime may be given, and its config for them.
#[utoipa::path(post, path = "/v1/admission", request_body = admission::Request, responses((status = OK, body = Admission)))]
async fn admit(
    State(app): AppState,
    caller: Authorized,
    StrictJson(request): StrictJson<admission::Request>,
) -> Result<Json<Admission>, Problem> {
    if request.servers.as_ref().is_some_and(|servers| servers.len() > limits::SERVERS) {
        return Err(Problem::invalid(format!("servers: more than the limit of {}", limits::SERVERS)));
    }
    let policy = app.gate.current().await?;
    Ok(Json(tokio::task::block_in_place(|| admission::admit(&policy, &caller.id, &caller.groups, &request))))
}
