//! The REST API: parse, call the gate, render.

mod activity;
mod admission;
mod approvals;
pub mod authorize;
pub mod browser;
mod changes;
mod decisions;
pub mod extract;
mod frame;
pub mod identity;
mod load;
pub mod logins;
mod meta;
pub mod page;
mod policy;
pub mod problem;
mod resource;
mod revocations;
mod routes;
mod servers;
mod tools;
pub mod trace;

use std::sync::Arc;

use axum::http::StatusCode;

use crate::auth::Authority;
use crate::auth::oidc::Provider;
use crate::gate::Gate;
use crate::proxy::http::Proxy;
pub use frame::Service;
pub use load::Load;
use problem::Problem;
pub use routes::Routes;

/// What every handler can reach.
pub struct App {
    pub gate: Arc<Gate>,
    pub authority: Authority,
    pub load: Load,
    /// The address by which people and clients reach the daemon.
    pub public_url: url::Url,
    pub proxy: Proxy,
}

impl App {
    /// `path` starts with a slash.
    pub fn url_of(&self, path: &str) -> String {
        format!("{}{path}", self.public_url.as_str().trim_end_matches('/'))
    }

    pub fn provider(&self) -> Result<&Arc<Provider>, Problem> {
        self.authority.provider.as_ref().ok_or_else(|| {
            let detail = "this daemon has no identity provider; set oidc_issuer, or use a token";
            Problem::new(StatusCode::NOT_FOUND, "no_provider", detail)
        })
    }
}

pub type AppState = axum::extract::State<Arc<App>>;

pub fn routes(routes: Routes) -> Routes {
    [
        meta::routes,
        servers::routes,
        policy::routes,
        tools::routes,
        decisions::routes,
        approvals::routes,
        admission::routes,
        activity::routes,
        changes::routes,
        identity::routes,
        logins::routes,
        resource::routes,
        revocations::routes,
    ]
    .into_iter()
    .fold(routes, |routes, add| add(routes))
}
