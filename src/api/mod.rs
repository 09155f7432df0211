//! The REST API: parse, call the gate, render.

mod admission;
mod changes;
mod decisions;
pub mod extract;
mod frame;
mod meta;
pub mod page;
pub mod problem;
mod routes;
mod servers;
mod tools;

use std::sync::Arc;

use crate::auth::Authority;
use crate::gate::Gate;
pub use routes::Routes;

/// What every handler can reach.
pub struct App {
    pub gate: Arc<Gate>,
    pub authority: Authority,
    /// The address by which people and clients reach the daemon.
    pub public_url: url::Url,
}

pub type AppState = axum::extract::State<Arc<App>>;

pub fn routes(routes: Routes) -> Routes {
    [meta::routes, servers::routes, tools::routes, decisions::routes, admission::routes, changes::routes]
        .into_iter()
        .fold(routes, |routes, add| add(routes))
}
