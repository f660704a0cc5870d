//! Downloads: a file into a [`Sink`], or a small JSON document.

use std::error::Error as _;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use http_body_util::{BodyExt, Limited};
use ipnet::IpNet;
use reqwest::header::{ACCEPT, CONTENT_ENCODING, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use url::{Host, Url};
use vaultgate_proto::{Error, ErrorCode, Result};

use super::Sink;
use super::address::Guard;
use crate::http::header;

const MAX_REDIRECTS: usize = 5;
const MAX_DOCUMENT_BYTES: usize = 64 << 10;
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Fetcher {
    guard: Guard,
    /// Made at first use, since reading the system's certificates takes time and memory.
    client: OnceLock<Result<Client>>,
}

impl Fetcher {
    pub fn new(also_allowed: &[IpNet]) -> Self {
        Self { guard: Guard { also_allowed: also_allowed.into() }, client: OnceLock::new() }
    }

    /// The time covers every hop and the whole body.
    pub async fn fetch(&self, url: &str, max_bytes: u64, timeout: Duration, sink: &mut Sink) -> Result<()> {
        let download = async {
            let mut response = self.follow(Url::parse(url).map_err(invalid_url)?).await?;
            let too_large = || Error::new(ErrorCode::TooLarge, format!("Response exceeded maxBytes ({max_bytes})"));
            if response.content_length().is_some_and(|length| length > max_bytes) {
                return Err(too_large());
            }
            let mut room = max_bytes;
            while let Some(chunk) = response.chunk().await.map_err(failed)? {
                room = room.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
                sink.send(chunk).await?;
            }
            Ok(())
        };
        let late = |_| Error::new(ErrorCode::Unavailable, format!("Request timed out after {}ms", timeout.as_millis()));
        tokio::time::timeout(timeout, download).await.map_err(late)?
    }

    /// It follows no redirect.
    pub async fn document(&self, url: Url) -> anyhow::Result<Value> {
        small_json(self.get(&url)?).await
    }

    fn get(&self, url: &Url) -> Result<RequestBuilder> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::invalid("URL scheme must be http or https"));
        }
        // An address in the URL never reaches the resolver.
        match url.host() {
            Some(Host::Ipv4(address)) => self.guard.check(IpAddr::V4(address))?,
            Some(Host::Ipv6(address)) => self.guard.check(IpAddr::V6(address))?,
            _ => {}
        }
        Ok(self.client()?.get(url.clone()))
    }

    async fn follow(&self, mut url: Url) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.get(&url)?.send().await.map_err(failed)?;
            let location = response.headers().get(LOCATION).and_then(|value| str::from_utf8(value.as_bytes()).ok());
            // The client takes this header off once it has undone gzip.
            let is_encoded = header(response.headers(), CONTENT_ENCODING).is_some_and(|name| name != "identity");
            match (response.status().as_u16(), location) {
                (301 | 302 | 303 | 307 | 308, Some(location)) => url = url.join(location).map_err(invalid_url)?,
                (200..=203, _) if is_encoded => return Err(Error::invalid("Request failed: unknown Content-Encoding")),
                // Not 204 or 206, which hold nothing or a part.
                (200..=203, _) => return Ok(response),
                (status, _) => return Err(Error::invalid(format!("Request failed with status {status}"))),
            }
        }
        Err(Error::invalid(format!("Too many redirects: at most {MAX_REDIRECTS} are followed")))
    }

    fn client(&self) -> Result<&Client> {
        // A proxy would resolve names itself, out of the guard's sight.
        let builder = || Client::builder().no_proxy().redirect(Policy::none()).pool_max_idle_per_host(0);
        let build = || builder().dns_resolver(self.guard.clone()).user_agent(crate::USER_AGENT).build().map_err(failed);
        self.client.get_or_init(build).as_ref().map_err(Error::clone)
    }
}

pub async fn small_json(request: RequestBuilder) -> anyhow::Result<Value> {
    let response = request.header(ACCEPT, "application/json").timeout(DOCUMENT_TIMEOUT).send().await.map_err(failed)?;
    ensure!(response.status() == StatusCode::OK, "Request failed with status {}", response.status().as_u16());
    let body = Limited::new(reqwest::Body::from(response), MAX_DOCUMENT_BYTES).collect().await;
    let body = body.map_err(|_| anyhow!("The answer is cut short, or over {MAX_DOCUMENT_BYTES} bytes"))?;
    serde_json::from_slice(&body.to_bytes()).context("The answer is not JSON")
}

fn invalid_url(error: url::ParseError) -> Error {
    Error::invalid(format!("Invalid URL: {error}"))
}

/// The guard's own refusal, or else the root cause.
fn failed(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = || std::iter::successors(error.source(), |cause| (*cause).source());
    causes().find_map(|cause| cause.downcast_ref::<Error>()).cloned().unwrap_or_else(|| {
        let cause = causes().last().map_or(error.to_string(), ToString::to_string);
        Error::new(ErrorCode::Unavailable, format!("Request failed: {cause}"))
    })
}
