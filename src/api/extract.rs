//! Reads the parts of a request strictly, and says what is wrong with them.

use std::ops::Deref;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body as _;
use serde::de::DeserializeOwned;

use super::problem::Problem;
use crate::auth::Caller;
use crate::text::{head, visible};
use crate::{json, limits};

/// Parsing more than this would hold up the other requests on the same thread.
const INLINE_BYTES: usize = 256 << 10;

/// The caller of a route that was added with its roles.
pub struct Authorized(pub Arc<Caller>);

impl<S: Sync> FromRequestParts<S> for Authorized {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let unchecked =
            || Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "this route checks no token");
        parts.extensions.remove().map(Self).ok_or_else(unchecked)
    }
}

impl Deref for Authorized {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.0
    }
}

pub async fn whole_body(body: Body) -> Result<Bytes, Problem> {
    let too_large = || {
        let detail = format!("the request is larger than the limit of {} MiB", limits::MESSAGE_BYTES >> 20);
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "past_limit", detail)
    };
    if body.size_hint().lower() > limits::MESSAGE_BYTES as u64 {
        return Err(too_large());
    }
    match Limited::new(body, limits::MESSAGE_BYTES).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(_) => Err(Problem::new(
            StatusCode::BAD_REQUEST,
            "incomplete_body",
            "the request's body did not arrive whole",
        )),
    }
}

/// A JSON object that every parser would read alike (law 8).
pub struct StrictJson<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for StrictJson<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = whole_body(request.into_body()).await?;
        let parse = || json::from_slice(&bytes);
        Ok(Self(if bytes.len() > INLINE_BYTES { tokio::task::block_in_place(parse) } else { parse() }?))
    }
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|error| unreadable(&error.body_text()))
    }
}

pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|error| unreadable(&error.body_text()))
    }
}

fn unreadable(why: &str) -> Problem {
    Problem::invalid(visible(head(why, 600)))
}
