//! Probes and the version. They need no token.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::problem::Problem;
use super::{AppState, Routes};

pub fn routes(routes: Routes) -> Routes {
    routes.public(routes!(health)).public(routes!(readiness)).public(routes!(info))
}

/// The process is up.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// The store answers, so decisions can be made.
#[utoipa::path(get, path = "/readyz", responses((status = OK, body = String)))]
async fn readiness(State(app): AppState) -> Result<&'static str, Problem> {
    app.gate.current().await?;
    Ok("ready\n")
}

#[derive(Serialize, ToSchema)]
struct Info {
    name: &'static str,
    version: &'static str,
}

/// The daemon's version.
#[utoipa::path(get, path = "/v1/info", responses((status = OK, body = Info)))]
async fn info() -> Json<Info> {
    Json(Info { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") })
}
