//! A server's list of tools.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::extract::{Authorized, Path, StrictJson};
use super::page::Page;
use super::problem::Problem;
use super::{AppState, Routes};
use crate::auth::Roles;
use crate::gate::ToolView;

pub fn routes(routes: Routes) -> Routes {
    routes.add(Roles::RUNTIME, routes!(report_tools, list_tools))
}

/// A whole `tools/list` result.
#[derive(Deserialize, ToSchema)]
struct ToolReport {
    #[schema(value_type = Vec<Object>)]
    tools: Vec<Box<RawValue>>,
    /// Must be absent: one page of several is not the whole list.
    #[serde(rename = "nextCursor")]
    next_cursor: Option<String>,
}

/// Reports a server's tools. An admin's list is shared; any other counts for its reporter alone.
#[utoipa::path(put, path = "/v1/servers/{name}/tools", params(("name" = String, Path)), request_body = ToolReport,
    responses((status = OK, body = Page<ToolView>)))]
async fn report_tools(
    State(app): AppState,
    caller: Authorized,
    Path(name): Path<String>,
    StrictJson(report): StrictJson<ToolReport>,
) -> Result<Json<Page<ToolView>>, Problem> {
    if report.next_cursor.is_some_and(|cursor| !cursor.is_empty()) {
        return Err(Problem::invalid(
            "nextCursor: this is one page of several; send the tools of every page together",
        ));
    }
    app.gate.report_tools(&caller, &name, &report.tools).await?;
    list_tools(State(app), caller, Path(name)).await
}

/// Lists a server's known tools, each with what a call would get. The list comes in one page.
#[utoipa::path(get, path = "/v1/servers/{name}/tools", params(("name" = String, Path)),
    responses((status = OK, body = Page<ToolView>)))]
async fn list_tools(
    State(app): AppState,
    caller: Authorized,
    Path(name): Path<String>,
) -> Result<Json<Page<ToolView>>, Problem> {
    Ok(Json(Page { items: app.gate.tools(&caller, &name).await?, next_cursor: None }))
}
