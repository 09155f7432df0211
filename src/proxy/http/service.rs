//! The routes that `toolgate proxy` and `toolgate discover` need, besides those that hooks use too.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use url::Url;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::{peer, refresh, upstream_failed};
use crate::api::extract::{Authorized, Path, Query, StrictJson};
use crate::api::page::Page;
use crate::api::problem::Problem;
use crate::api::{AppState, Routes};
use crate::auth::Roles;
use crate::gate::{Continuation, ToolView, Witness};
use crate::policy::ServerName;
use crate::proxy::watch::Marks;

/// Less than clients and load balancers wait for a reply.
const LONGEST_WAIT: Duration = Duration::from_secs(25);

pub fn routes(routes: Routes) -> Routes {
    routes
        .add(Roles::RUNTIME, routes!(await_change))
        .add(Roles::RUNTIME, routes!(cover_continuation))
        .add(Roles::RUNTIME, routes!(check_route))
        .add(Roles::ADMIN, routes!(discover_tools))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Seen {
    /// A raw name or an id. It need not be registered.
    server: ServerName,
    /// From the last reply. Without it the reply comes at once.
    policy: Option<String>,
    /// From the last reply.
    list_digest: Option<String>,
}

/// Waits up to 25 seconds for a change that bears on this caller's list of a server's tools.
#[utoipa::path(get, path = "/v1/listings/changes", params(Seen), responses((status = OK, body = Marks)))]
async fn await_change(
    State(app): AppState,
    caller: Authorized,
    Query(seen): Query<Seen>,
) -> Result<Json<Marks>, Problem> {
    let Seen { server, policy, list_digest } = seen;
    let (seen, mut changes) =
        (Marks { policy: policy.unwrap_or_default(), list_digest }, app.gate.policy_changes());
    let marks = || Marks::of(&app.gate.latest(), &caller, &server);
    let changed = async { while marks() == seen && changes.changed().await.is_ok() {} };
    let _ = tokio::time::timeout(LONGEST_WAIT, app.gate.stopping.run_until_cancelled(changed)).await;
    app.gate.check_known_standing(&caller)?;
    Ok(Json(marks()))
}

/// Says that an approved call answered `input_required`, so that the approval covers the request that continues it.
#[utoipa::path(post, path = "/v1/decisions/{id}/continuation", params(("id" = Uuid, Path)), request_body = Continuation,
    responses((status = NO_CONTENT)))]
async fn cover_continuation(
    State(app): AppState,
    caller: Authorized,
    Path(id): Path<Uuid>,
    StrictJson(continuation): StrictJson<Continuation>,
) -> Result<StatusCode, Problem> {
    app.gate.cover_continuation(&caller, id, &continuation, Witness::Caller).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Has the daemon read the tools at the server's `url`, and store them as the shared list.
#[utoipa::path(post, path = "/v1/servers/{name}/discover", params(("name" = String, Path)),
    responses((status = OK, body = Page<ToolView>)))]
async fn discover_tools(
    State(app): AppState,
    caller: Authorized,
    Path(name): Path<String>,
) -> Result<Json<Page<ToolView>>, Problem> {
    refresh::discover(&app, &caller, &name).await?;
    Ok(Json(Page { items: app.gate.tools((&*caller).into(), &name).await?, next_cursor: None }))
}

#[derive(Deserialize, ToSchema)]
struct Address {
    url: String,
}

/// Says whether `/mcp/{name}` leads to this address and gets in, so that a client can use it instead.
#[utoipa::path(post, path = "/v1/servers/{name}/route-check", params(("name" = String, Path)), request_body = Address,
    responses((status = NO_CONTENT)))]
async fn check_route(
    State(app): AppState,
    Path(name): Path<String>,
    StrictJson(Address { url }): StrictJson<Address>,
) -> Result<StatusCode, Problem> {
    let upstream = app.proxy.upstream(&app.gate.latest(), &name)?;
    let bare = |url: &Url| url.as_str().trim_end_matches('/').to_owned();
    if !Url::parse(&url).is_ok_and(|url| bare(&url) == bare(&upstream.url)) {
        return Err(Problem::new(
            StatusCode::CONFLICT,
            "other_url",
            "the daemon's server of that name has another url",
        ));
    }
    let listed = peer::tools_of(upstream, refresh::DEADLINE).await;
    listed.map_err(|refusal| upstream_failed(refusal.during("the daemon cannot use it")))?;
    Ok(StatusCode::NO_CONTENT)
}
