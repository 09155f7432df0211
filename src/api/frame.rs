//! What holds for every request, whatever its handler does.

use std::panic::AssertUnwindSafe;

use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;

use super::problem::Problem;

pub async fn around(request: Request, next: Next) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let mut response = AssertUnwindSafe(next.run(request)).catch_unwind().await.unwrap_or_else(|_| {
        Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "toolgate failed; its log has the cause")
            .into_response()
    });
    // The path alone is logged: a query or a header can hold a secret.
    let (path, status) = (uri.path(), response.status().as_u16());
    let Some(problem) = response.extensions_mut().remove::<Problem>() else {
        tracing::debug!(%method, path, status, "answered");
        return response;
    };
    tracing::info!(%method, path, status, code = problem.code, "refused");
    if method != Method::GET && path == "/v1/decisions" {
        *response.body_mut() = problem.body(true).into();
        response.headers_mut().remove(axum::http::header::CONTENT_LENGTH);
    }
    response
}
