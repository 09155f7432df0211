//! The daemon's API, as the commands, hooks and proxies call it.

use std::path::Path;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use url::Url;

use crate::api::page::Page;
use crate::credentials::{Holder, Saved};
pub use crate::net::{http_for, is_loopback, root_cause};
use crate::text::{head, quoted, visible};

const DEFAULT_URL: &str = "http://127.0.0.1:7341";
const CONNECT_DEADLINE: Duration = Duration::from_millis(1_500);
/// Longer than the daemon waits for its store, so that its own answer arrives first.
const REPLY_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("{0}")]
    Setup(String),
    #[error(
        "cannot reach the toolgate daemon at {url} ({cause}); start it with `toolgate serve`, or set TOOLGATE_URL"
    )]
    Unreachable { url: String, cause: String },
    #[error("{}", visible(head(.detail, 4_000)))]
    Refused { status: StatusCode, code: String, detail: String },
    #[error("the answer from {url} is not toolgate's ({cause}); check TOOLGATE_URL")]
    Nonsense { url: String, cause: String },
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The daemon's address [default: the saved one]
    #[arg(long, env = "TOOLGATE_URL", global = true)]
    pub url: Option<String>,

    /// The token to send [default: the saved one]
    #[arg(long, env = "TOOLGATE_TOKEN", hide_env_values = true, global = true)]
    pub token: Option<String>,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: String,
}

impl Connection {
    pub fn client(&self, data_dir: &Path, holder: Holder) -> Result<Client, ClientError> {
        let given = |value: &Option<String>| {
            value.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
        };
        let (url, token) = (given(&self.url), given(&self.token));
        if let (Some(url), Some(token)) = (&url, &token) {
            return Client::new(parse_url(url)?, token.clone());
        }
        let saved =
            Saved::load(data_dir, holder).map_err(|error| ClientError::Setup(format!("{error:#}")))?;
        let saved_url = parse_url(saved.as_ref().map_or(DEFAULT_URL, |saved| &saved.url))?;
        let url = url.map_or(Ok(saved_url.clone()), |url| parse_url(&url))?;
        // A saved token goes only to the daemon that it was saved for.
        let is_its_daemon =
            url.origin() == saved_url.origin() || (is_loopback(&url) && is_loopback(&saved_url));
        let token = token.or(saved.filter(|_| is_its_daemon).map(|saved| saved.token)).ok_or_else(|| {
            ClientError::Setup(format!(
                "there is no token for {url}; run `toolgate serve` here once, or set TOOLGATE_TOKEN"
            ))
        })?;
        Client::new(url, token)
    }
}

fn parse_url(text: &str) -> Result<Url, ClientError> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| ClientError::Setup(format!("{} is not an address like {DEFAULT_URL}", quoted(text))))
}

#[derive(Deserialize)]
struct Problem {
    code: String,
    detail: String,
}

impl Client {
    pub fn new(base: Url, token: String) -> Result<Self, ClientError> {
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(ClientError::Setup(
                "the token has characters that no token has; copy it again".into(),
            ));
        }
        let http = http_for(&base).connect_timeout(CONNECT_DEADLINE).build();
        Ok(Self { http: http.map_err(|error| ClientError::Setup(root_cause(&error)))?, base, token })
    }

    /// Each part of `path` is escaped, so a name stays one part.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        self.http.request(method, url).bearer_auth(&self.token).timeout(REPLY_DEADLINE)
    }

    /// A reply with no body reads as `null`.
    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ClientError> {
        let url = || self.base.origin().ascii_serialization();
        let unreachable = |error| ClientError::Unreachable { url: url(), cause: root_cause(&error) };
        let nonsense = |cause| ClientError::Nonsense { url: url(), cause };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unreachable)?;
        if !status.is_success() {
            let Problem { code, detail } =
                serde_json::from_slice(&body).map_err(|_| nonsense(format!("HTTP {status}")))?;
            return Err(ClientError::Refused { status, code, detail });
        }
        let body = if status == StatusCode::NO_CONTENT { &b"null"[..] } else { &body };
        serde_json::from_slice(body)
            .map_err(|error| nonsense(visible(head(&error.to_string(), 200)).into_owned()))
    }

    /// Up to `most` items of a list, from as many pages as that takes.
    pub async fn list(
        &self,
        path: &[&str],
        filter: &impl serde::Serialize,
        most: usize,
    ) -> Result<Page<Box<RawValue>>, ClientError> {
        let mut all = Page { items: Vec::new(), next_cursor: None };
        while all.items.len() < most {
            let limit = (most - all.items.len()).min(crate::limits::PAGE_ITEMS);
            let request = self.request(Method::GET, path).query(filter).query(&[("limit", limit)]);
            let page: Page<_> = self.send(request.query(&[("cursor", &all.next_cursor)])).await?;
            all.items.extend(page.items);
            all.next_cursor = page.next_cursor;
            if all.next_cursor.is_none() {
                break;
            }
        }
        Ok(all)
    }
}
