//! `/mcp/{server}`: Streamable HTTP to the server's `url`.

mod exchange;
pub(super) mod headers;
mod local;
mod peer;
mod refresh;
pub(super) mod reply;
mod service;
mod session;
mod stream;
mod upstream;

use std::collections::HashMap;
use std::hash::RandomState;
use std::sync::{Arc, PoisonError, RwLock};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use tokio_util::task::TaskTracker;
use utoipa_axum::routes;
use uuid::Uuid;

use super::refusal::is_stateless;
use super::{Options, Refusal};
use crate::api::extract::{Authorized, Path, whole_body};
use crate::api::problem::Problem;
use crate::api::{App, AppState, Routes};
use crate::auth::{Caller, Roles};
use crate::gate::{GateError, Permit};
use crate::policy::{Policy, Server};
use crate::text::quoted;
use crate::wire::{Message, Sender, compose};
use exchange::{Exchange, json};
pub use refresh::refresh_every;
use upstream::Upstream;

pub struct Proxy {
    options: Arc<Options>,
    upstreams: RwLock<HashMap<Uuid, Arc<Upstream>>>,
    hasher: RandomState,
    errands: TaskTracker,
}

impl Proxy {
    pub fn new(options: &Options) -> Self {
        let (upstreams, hasher, errands) = Default::default();
        Self { options: Arc::new(options.clone()), upstreams, hasher, errands }
    }

    fn upstream(&self, policy: &Policy, name: &str) -> Result<Arc<Upstream>, Problem> {
        let no_server = || GateError::NoSuchServer { name: name.to_owned(), nearest: None };
        let registered =
            policy.find(name).filter(|found| found.reserved_name().is_none()).ok_or_else(no_server)?;
        let server: &Server = &registered.server;
        let kept = self.upstreams.read().unwrap_or_else(PoisonError::into_inner).get(&server.id).cloned();
        if let Some(upstream) = kept.filter(|upstream| upstream.is_of(server)) {
            return Ok(upstream);
        }
        if server.url.is_none() {
            let detail = format!(
                "the server {} has no url; set one with `toolgate server edit --upstream`",
                quoted(name)
            );
            return Err(Problem::new(StatusCode::NOT_FOUND, "no_url", detail));
        }
        let upstream = Arc::new(Upstream::new(server).map_err(upstream_failed)?);
        let mut upstreams = self.upstreams.write().unwrap_or_else(PoisonError::into_inner);
        upstreams.retain(|id, _| policy.by_id(*id).is_some());
        upstreams.insert(server.id, Arc::clone(&upstream));
        Ok(upstream)
    }
}

fn upstream_failed(why: impl ToString) -> Problem {
    Problem::new(StatusCode::BAD_GATEWAY, "upstream_failed", why)
}

pub fn routes(routes: Routes) -> Routes {
    service::routes(routes).add_deciding(Roles::RUNTIME, routes!(relay_message, open_stream, end_session))
}

/// Relays one message to the server. A call goes only if it is allowed.
#[utoipa::path(post, path = "/mcp/{server}", params(("server" = String, Path)), request_body = Object,
    responses((status = OK, description = "A JSON-RPC response, or an event stream"),
              (status = ACCEPTED, description = "A notification or a response was taken")))]
async fn relay_message(
    State(app): AppState,
    Authorized(caller): Authorized,
    Path(name): Path<String>,
    request: Request,
) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    refuse_foreign(&app, &parts.headers)?;
    let message = match Message::read(whole_body(body).await?, Sender::Client) {
        Ok(message) => message,
        Err(unreadable) => {
            let refusal = Refusal::protocol(400, unreadable.code(), &unreadable.cause);
            return Ok(json(StatusCode::BAD_REQUEST, refusal.as_error(unreadable.id.as_ref())));
        }
    };
    let outcome = match screen(&app, &parts.headers, &message) {
        Ok(()) => relay(&app, &caller, &name, &parts.headers, &message).await?,
        Err(refusal) => Err(refusal),
    };
    Ok(outcome.unwrap_or_else(|refusal| refused(&refusal, Some(&message))))
}

fn screen(app: &App, headers: &HeaderMap, message: &Message) -> Result<(), Refusal> {
    headers::check(headers, message)?;
    let Some(why) = app.proxy.options.objection(message, Sender::Client) else { return Ok(()) };
    // In the revisions with sessions, a 404 would say that the session is gone.
    let status = match message.id() {
        Some(_) if is_stateless(message) => 404,
        Some(_) => 200,
        None => 400,
    };
    Err(Refusal::protocol(status, compose::METHOD_NOT_FOUND, why))
}

async fn relay(
    app: &Arc<App>,
    caller: &Arc<Caller>,
    name: &str,
    headers: &HeaderMap,
    message: &Message,
) -> Result<Result<Response, Refusal>, Problem> {
    // A call starts from memory, since its decision brings the policy up to date. If that shows another
    // address than the one whose tools were judged, it starts again.
    let mut from_memory = message.call().and_then(|_| app.proxy.upstream(&app.gate.latest(), name).ok());
    loop {
        let may_be_stale = from_memory.is_some();
        let upstream = match from_memory.take() {
            Some(upstream) => upstream,
            None => Box::pin(current_upstream(app, caller, name)).await?,
        };
        let exchange = match Exchange::new(app, caller, upstream, headers, Some(message)) {
            Ok(exchange) => exchange,
            Err(_) if may_be_stale => continue,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let admitted = match message.call() {
            Some(_) => exchange.admit(message).await,
            None => {
                Permit::without_decision(message.clone()).map_err(|_| Refusal::new("a call needs a decision"))
            }
        };
        if may_be_stale && admitted.is_err() && exchange.peer.was_used() {
            // It may have failed at the old address, before any decision.
            let _ = Box::pin(app.gate.current()).await;
        }
        app.gate.check_known_standing(caller)?;
        return Ok(match (admitted, exchange.is_current()) {
            (_, false) if may_be_stale => continue,
            (Ok(permit), true) => exchange.post(permit).await,
            (Ok(_), false) => Err(Refusal::new("the server's url has just changed; try again")),
            (Err(refusal), _) => Err(refusal),
        });
    }
}

/// Relays the stream on which a server speaks first, and adds changes of policy to it.
#[utoipa::path(get, path = "/mcp/{server}", params(("server" = String, Path)),
    responses((status = OK, description = "An event stream")))]
async fn open_stream(
    State(app): AppState,
    Authorized(caller): Authorized,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    refuse_foreign(&app, &headers)?;
    let upstream = current_upstream(&app, &caller, &name).await?;
    let opening = async { Exchange::new(&app, &caller, upstream, &headers, None)?.open_stream().await };
    Ok(opening.await.unwrap_or_else(|refusal| refused(&refusal, None)))
}

/// Ends one of the caller's sessions with the server.
#[utoipa::path(delete, path = "/mcp/{server}", params(("server" = String, Path)),
    responses((status = OK, description = "The server has ended it")))]
async fn end_session(
    State(app): AppState,
    Authorized(caller): Authorized,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    refuse_foreign(&app, &headers)?;
    let upstream = current_upstream(&app, &caller, &name).await?;
    let ending = async { Exchange::new(&app, &caller, upstream, &headers, None)?.end_session().await };
    Ok(ending.await.unwrap_or_else(|refusal| refused(&refusal, None)))
}

async fn current_upstream(app: &App, caller: &Caller, name: &str) -> Result<Arc<Upstream>, Problem> {
    app.gate.check_standing(caller).await?;
    app.proxy.upstream(&app.gate.latest(), name)
}

fn refuse_foreign(app: &App, headers: &HeaderMap) -> Result<(), Problem> {
    match headers::is_foreign(headers, &app.public_url) {
        true => Err(Problem::new(
            StatusCode::FORBIDDEN,
            "foreign_origin",
            "pages of other sites may not use the proxy",
        )),
        false => Ok(()),
    }
}

fn refused(refusal: &Refusal, message: Option<&Message>) -> Response {
    let request = message.filter(|message| !message.is_response());
    let usual =
        if request.and_then(Message::call).is_some() { StatusCode::OK } else { StatusCode::BAD_GATEWAY };
    let status = refusal.status.and_then(|status| status.try_into().ok()).unwrap_or(usual);
    json(status, request.map_or_else(|| refusal.as_error(None), |request| refusal.answer(request)))
}
