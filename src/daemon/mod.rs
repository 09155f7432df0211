//! `toolgate serve`: puts the parts together and runs them until a signal.

mod listener;
mod policy_file;
mod retention;
mod settings;
mod slow_clients;
mod tls;
mod webhook;

use std::io::IsTerminal;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

use crate::api::{self, App, Load, Routes};
use crate::auth::oidc::Provider;
use crate::gate::{Gate, GateSettings};
use crate::proxy::http::Proxy;
use crate::store::Store;
use crate::{console, credentials, mcp, proxy};
use settings::{AgentTightening, LogFormat};
pub use settings::{DatabaseSetting, SecretSetting, Settings};
use tls::Tls;
use webhook::Webhook;

/// How long requests under way get to finish after a signal.
const DRAIN_DEADLINE: Duration = Duration::from_secs(15);
/// At tokio's default of 61, a finished commit goes unnoticed behind that many requests while the store stands idle.
const TASKS_BETWEEN_POLLS: u32 = 3;

pub fn serve(settings: Settings, data_dir: PathBuf) -> Result<()> {
    start_logging(&settings)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .event_interval(TASKS_BETWEEN_POLLS)
        .worker_threads(settings.threads())
        .build()?;
    // On a worker, since the allocator gives what one thread has freed to no other, and starting frees much.
    runtime.block_on(runtime.spawn(async move { run(&settings, &data_dir).await }))?
}

fn start_logging(settings: &Settings) -> Result<()> {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).parse(&settings.log);
    // The MCP library logs whole requests, which can hold secrets.
    let filter = filter.context("the log filter is not valid")?.add_directive("rmcp=off".parse()?);
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match settings.log_format {
        LogFormat::Json => logger.json().flatten_event(true).init(),
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
    }
    Ok(())
}

async fn run(settings: &Settings, data_dir: &Path) -> Result<()> {
    let mut authority = settings.secret.authority(data_dir)?;
    let (webhook, tls) = (Webhook::new(&settings.webhook)?, Tls::new(&settings.tls)?);
    let listener = listener::bind(&settings.listen).await.with_context(|| {
        format!(
            "cannot listen on {}; stop what uses it, or choose another with --listen HOST:PORT",
            settings.listen
        )
    })?;
    let store = settings.database.open(data_dir).await?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let address = listener.local_addr()?;
    let local_url = match (&tls, &settings.public_url) {
        // The certificate is for that name, and not for a loopback address.
        (Some(_), Some(public_url)) => public_url.as_str().trim_end_matches('/').to_owned(),
        _ => local_url(address, tls.is_some()),
    };
    match &tls {
        Some(tls) => drop(tokio::spawn(Arc::clone(tls).reload_on(signal(SignalKind::hangup())?))),
        None if address.ip().is_loopback() => {}
        None => tracing::warn!(
            %address,
            "listening in the clear beyond loopback; set tls_cert and tls_key, unless a proxy in front does TLS"
        ),
    }
    let public_url = settings.public_url.clone().map_or_else(|| local_url.parse(), Ok)?;
    let gate_settings = GateSettings {
        unknown_servers: settings.unknown_servers,
        approval_ttl: settings.approval_ttl,
        agents_only_request: settings.agent_tightening == AgentTightening::Request,
        announces: webhook.is_some(),
        public_url: public_url.clone(),
    };
    let gate = Gate::open(store.clone(), gate_settings).await.context("cannot load the policy")?;
    tokio::spawn(settings.retention.keep_enforcing(store.clone()));
    if let Some(file) = &settings.policy {
        policy_file::apply(&gate, file).await?;
    }
    if let Some(webhook) = webhook {
        tokio::spawn(webhook.keep_delivering(store.clone()));
    }
    tokio::spawn(store.clone().keep_rolling_up());
    authority.provider = Provider::new(&settings.oidc, &public_url)?;
    if let Some(provider) = authority.provider.clone() {
        tokio::spawn(provider.follow_keys());
    }
    // A container's data folder may be read-only, and its clients are elsewhere.
    let _claim = credentials::save_local(
        data_dir,
        &local_url,
        &authority,
        &gate.current().await?.revocations,
    )
    .inspect_err(
        |error| tracing::warn!(%error, "cannot save tokens for the commands and hooks on this machine"),
    );
    announce(&local_url, &store, data_dir);

    let proxy = Proxy::new(&settings.proxy);
    let app = Arc::new(App { gate: Arc::clone(&gate), authority, load: Load::default(), public_url, proxy });
    tokio::spawn(proxy::http::refresh_every(settings.discover_every, Arc::clone(&app)));
    let service = console::routes(proxy::http::routes(mcp::routes(api::routes(Routes::new(app))))).finish();
    let serving = listener::serve(listener, tls, service, gate.stopping.clone());
    let stop = async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("stopping");
        gate.stopping.cancel();
        tokio::time::sleep(DRAIN_DEADLINE).await;
    };
    tokio::select! {
        () = serving => {},
        () = stop => tracing::warn!("some requests did not finish in time"),
    }
    Ok(())
}

/// Where clients on this machine reach the daemon.
fn local_url(mut address: SocketAddr, has_tls: bool) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("{}://{address}", if has_tls { "https" } else { "http" })
}

fn announce(url: &str, store: &Store, data_dir: &Path) {
    tracing::info!(url, store = store.kind(), version = env!("CARGO_PKG_VERSION"), "listening");
    let toolgate = std::env::args().next().unwrap_or_default();
    crate::cli::output::say(format_args!(
        "toolgate is listening on {url} (store: {}, data folder: {})\n\n\
         Try this in another terminal:\n\n  \
         {toolgate} server add fs\n  \
         {toolgate} deny fs write_file\n  \
         {toolgate} explain mcp__fs__write_file --handler claude\n",
        store.kind(),
        data_dir.display(),
    ));
}
