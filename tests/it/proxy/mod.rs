//! The proxy, over stdio and over HTTP. What counts is what the server received.

/// Runs each `async fn name(transport: Transport)` as one test through the wrapper and one through the daemon.
macro_rules! on_both_transports {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn stdio() {
                super::$name($crate::proxy::rig::Transport::Stdio).await;
            }

            #[tokio::test]
            async fn http() {
                super::$name($crate::proxy::rig::Transport::Http).await;
            }
        }
    )*};
}

mod bridge;
mod bypasses;
mod client;
mod conformance;
mod discover;
mod holds;
mod http;
mod install;
mod real_servers;
mod relaying;
pub mod rig;
mod runtimes;
mod trust;
mod wrapper;
