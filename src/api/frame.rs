//! What holds for every request, whatever its handler does.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use hyper::body::Body as _;
use tower::ServiceExt;
use tracing::{Instrument, Span};

use super::problem::Problem;
use super::trace::{REQUEST_ID, Trace};
use super::{App, decisions};
use crate::aside;
use crate::metrics::{METRICS, RequestLabels, Route};

/// The whole HTTP API.
pub struct Service {
    pub(super) app: Arc<App>,
    pub(super) router: Router,
}

impl Service {
    pub async fn answer(&self, request: Request) -> Response {
        let started = Instant::now();
        let (method, uri, trace) =
            (request.method().clone(), request.uri().clone(), Trace::of(request.headers()));
        // The path alone is logged: a query or a header can hold a secret.
        let (path, trace_id) = (uri.path(), trace.trace_id());
        let shortcut = decisions::Shortcut::of(&method, path);
        // One that does not state its length may be large.
        let bytes = request.body().size_hint().upper().map_or(usize::MAX, |bytes| bytes as usize);
        let handling = async {
            match shortcut {
                Some(shortcut) => shortcut.answer(&self.app, request, &trace).await.into_response(),
                None => {
                    let span = tracing::info_span!("request", request_id = trace.request_id(), trace_id);
                    self.route(request, span).await
                }
            }
        };
        let handled = AssertUnwindSafe(aside::steps(bytes, pin!(handling))).catch_unwind().await;
        let mut response = handled.unwrap_or_else(|_| {
            Problem::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "internal",
                "toolgate failed; its log has the cause",
            )
            .into_response()
        });

        let status = response.status().as_u16();
        let problem = response.extensions_mut().remove::<Problem>();
        match problem.as_ref().map(|problem| problem.code) {
            // A line for each request that is shed would add to the overload.
            Some(code) if !matches!(status, 429 | 503) => {
                tracing::info!(%method, path, status, code, request_id = trace.request_id(), trace_id, "refused");
            }
            code => {
                tracing::debug!(%method, path, status, code, request_id = trace.request_id(), trace_id, "answered")
            }
        }
        if let Some(problem) = problem.filter(|_| method != Method::GET && path == decisions::PATH) {
            *response.body_mut() = problem.body(true).into();
            response.headers_mut().remove(header::CONTENT_LENGTH);
        }
        let route = match shortcut {
            Some(shortcut) => Route::Fixed(shortcut.path()),
            None => response.extensions_mut().remove().map_or(Route::Fixed("other"), Route::Matched),
        };
        METRICS
            .requests
            .get_or_create(&RequestLabels { route, status })
            .observe(started.elapsed().as_secs_f64());
        response.headers_mut().insert(REQUEST_ID, trace.into_request_id());
        response
    }

    /// Boxed, so that a decision's future does not carry the router's.
    fn route(&self, request: Request, span: Span) -> impl Future<Output = Response> {
        Box::pin(self.router.clone().oneshot(request).instrument(span)).map(IntoResponse::into_response)
    }
}

/// Carries the route's pattern out of the router, for the metrics.
pub(super) async fn name_route(request: Request, next: Next) -> Response {
    let pattern = request.extensions().get::<MatchedPath>().cloned();
    let mut response = next.run(request).await;
    if let Some(pattern) = pattern {
        response.extensions_mut().insert(pattern);
    }
    response
}
