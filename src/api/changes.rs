use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::extract::Query;
use super::page::{Page, Paging};
use super::problem::Problem;
use super::{AppState, Routes};
use crate::auth::Roles;
use crate::store::changes::Change;

pub fn routes(routes: Routes) -> Routes {
    routes.add(Roles::ADMIN, routes!(list_changes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ChangeFilter {
    server: Option<String>,
}

/// Lists who changed what, newest first.
#[utoipa::path(get, path = "/v1/changes", params(ChangeFilter, Paging), responses((status = OK, body = Page<Change>)))]
async fn list_changes(
    State(app): AppState,
    Query(filter): Query<ChangeFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Change>>, Problem> {
    let (cursor, limit) = (paging.cursor()?, paging.fetch()?.into());
    let changes = app.gate.read(|store| store.changes(filter.server.as_deref(), cursor, limit)).await?;
    Ok(paging.page(changes, |change| change.id.to_string()))
}
