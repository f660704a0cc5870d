//! The loopback address to which the browser brings the server's answer.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::{StatusCode, Uri};
use axum::routing::get;
use reqwest::Url;
use tokio::net::TcpListener;
use tokio::sync::watch;

const PATIENCE: Duration = Duration::from_secs(300);

pub struct Callback {
    listener: TcpListener,
    pub url: Url,
}

impl Callback {
    pub async fn listen() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Self { url: Url::parse(&format!("http://{}/callback", listener.local_addr()?))?, listener })
    }

    /// The URL that the browser arrives at with this `state`. Any web page could send another.
    pub async fn wait(self, state: Option<String>) -> Result<Url> {
        let (sender, mut arrived) = watch::channel(None);
        let answer = async move |uri: Uri| {
            let url = self.url.join(&uri.to_string()).ok().filter(|url| parameter(url, "state") == state);
            let Some(url) = url else {
                return (StatusCode::BAD_REQUEST, "This is not the sign-in that is waited for.");
            };
            let is_allowed = parameter(&url, "code").is_some();
            sender.send_replace(Some(url));
            (
                StatusCode::OK,
                if is_allowed {
                    "Signed in. You can close this tab."
                } else {
                    "Not signed in. You can close this tab."
                },
            )
        };
        let server = axum::serve(self.listener, Router::new().route("/callback", get(answer)));
        // It serves until this returns, and then finishes the page that it is sending.
        let (_waiting, done) = tokio::sync::oneshot::channel::<()>();
        tokio::spawn(server.with_graceful_shutdown(async { drop(done.await) }).into_future());
        tokio::time::timeout(PATIENCE, arrived.changed()).await.context("nobody signed in within five minutes")??;
        arrived.borrow().clone().context("the browser brought no answer")
    }
}

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
