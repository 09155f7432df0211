//! A server's list of tools.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::extract::{Authorized, Path, Query, StrictJson};
use super::page::Page;
use super::problem::Problem;
use super::{App, AppState, Routes};
use crate::auth::Roles;
use crate::gate::{ListedTool, ToolView, Viewer};
use crate::policy::{Fingerprint, Mode, ServerName, ToolName};

pub fn routes(routes: Routes) -> Routes {
    routes
        .add(Roles::RUNTIME, routes!(report_tools, list_tools))
        .add(Roles::RUNTIME, routes!(judge_listing))
        .add(Roles::ADMIN, routes!(accept_tool))
}

#[derive(Serialize, ToSchema)]
struct ServerTools {
    #[serde(flatten)]
    #[schema(inline)]
    page: Page<ToolView>,
    mode: Mode,
    /// For an admin who lists them: the first 1,000 subjects that `reported_by` takes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reporters: Vec<String>,
}

impl ServerTools {
    async fn of(app: &App, viewer: Viewer<'_>, name: &str) -> Result<Json<Self>, Problem> {
        let page = Page { items: app.gate.tools(viewer, name).await?, next_cursor: None };
        Ok(Json(Self { page, mode: app.gate.server(name).await?.server.mode, reporters: Vec::new() }))
    }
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
    responses((status = OK, body = ServerTools)))]
async fn report_tools(
    State(app): AppState,
    caller: Authorized,
    Path(name): Path<String>,
    StrictJson(report): StrictJson<ToolReport>,
) -> Result<Json<ServerTools>, Problem> {
    if report.next_cursor.is_some_and(|cursor| !cursor.is_empty()) {
        return Err(Problem::invalid(
            "nextCursor: this is one page of several; send the tools of every page together",
        ));
    }
    app.gate.report_tools(&caller, &name, &report.tools).await?;
    ServerTools::of(&app, (&*caller).into(), &name).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Viewpoint {
    /// For an admin: show the tools as this subject, who has reported a list, was served them.
    reported_by: Option<String>,
}

/// Lists a server's known tools, each with what a call would get. The list comes in one page.
#[utoipa::path(get, path = "/v1/servers/{name}/tools", params(("name" = String, Path), Viewpoint),
    responses((status = OK, body = ServerTools)))]
async fn list_tools(
    State(app): AppState,
    caller: Authorized,
    Path(name): Path<String>,
    Query(viewpoint): Query<Viewpoint>,
) -> Result<Json<ServerTools>, Problem> {
    let reporter = match viewpoint.reported_by {
        None => None,
        Some(subject) if caller.is_admin() => Some(app.gate.reporter(&name, &subject).await?),
        Some(_) => {
            return Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", "reported_by takes an admin token"));
        }
    };
    let mut tools =
        ServerTools::of(&app, reporter.as_ref().map_or((&*caller).into(), Viewer::from), &name).await?;
    if caller.is_admin() {
        tools.reporters = app.gate.reporters(&name).await?;
    }
    Ok(tools)
}

#[derive(Deserialize, ToSchema)]
struct Listing {
    /// A raw name or an id. It need not be registered.
    server: ServerName,
    /// One page of a `tools/list` result, or all of it.
    #[schema(value_type = Vec<Object>)]
    tools: Vec<Box<RawValue>>,
}

/// Judges definitions that are about to be served, in their order. It stores nothing and is not for dispatch.
#[utoipa::path(post, path = "/v1/listings", request_body = Listing, responses((status = OK, body = Page<ListedTool>)))]
async fn judge_listing(
    State(app): AppState,
    caller: Authorized,
    StrictJson(listing): StrictJson<Listing>,
) -> Result<Json<Page<ListedTool>>, Problem> {
    let items = app.gate.judge_tools(&caller, &listing.server, &listing.tools).await?;
    Ok(Json(Page { items, next_cursor: None }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Acceptance {
    /// Of the definition that was reviewed.
    fingerprint: Fingerprint,
}

/// Pins a definition for everyone. One that no reported list has any more gets 409.
#[utoipa::path(post, path = "/v1/servers/{name}/tools/{tool}/accept",
    params(("name" = String, Path), ("tool" = String, Path)), request_body = Acceptance,
    responses((status = OK, body = ListedTool)))]
async fn accept_tool(
    State(app): AppState,
    caller: Authorized,
    Path((name, tool)): Path<(String, ToolName)>,
    StrictJson(acceptance): StrictJson<Acceptance>,
) -> Result<Json<ListedTool>, Problem> {
    Ok(Json(app.gate.accept_tool(&caller, &name, &tool, &acceptance.fingerprint).await?))
}
