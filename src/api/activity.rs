//! What the record adds up to.

use axum::Json;
use axum::extract::State;
use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::extract::{Authorized, Query};
use super::page::Page;
use super::problem::Problem;
use super::{AppState, Routes};
use crate::auth::Roles;
use crate::gate::UnregisteredServer;
use crate::store::activity::Activity;

pub fn routes(routes: Routes) -> Routes {
    routes.add(Roles::ADMIN, routes!(get_activity)).add(Roles::ADMIN, routes!(list_unregistered_servers))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Period {
    /// From the start of the hour that this time is in. A week ago by default.
    since: Option<DateTime<Utc>>,
}

impl Period {
    fn start(&self) -> DateTime<Utc> {
        self.since.unwrap_or_else(|| Utc::now() - TimeDelta::weeks(1))
    }
}

/// Counts verdicts by the hour, and names the ten most denied and most asked tools.
#[utoipa::path(get, path = "/v1/activity", params(Period), responses((status = OK, body = Activity)))]
async fn get_activity(State(app): AppState, Query(period): Query<Period>) -> Result<Json<Activity>, Problem> {
    Ok(Json(app.gate.read(|store| store.activity(period.start())).await?))
}

/// Lists the 100 most called servers that are not registered. The list comes in one page.
#[utoipa::path(get, path = "/v1/unregistered-servers", params(Period),
    responses((status = OK, body = Page<UnregisteredServer>)))]
async fn list_unregistered_servers(
    State(app): AppState,
    caller: Authorized,
    Query(period): Query<Period>,
) -> Result<Json<Page<UnregisteredServer>>, Problem> {
    Ok(Json(Page {
        items: app.gate.unregistered_servers(&caller.id, period.start()).await?,
        next_cursor: None,
    }))
}
