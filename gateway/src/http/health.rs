//! For probes and `vaultgate doctor`. Anyone may ask, so the answers name no vault and no address.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;

use super::peer;
use crate::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new().route("/healthz", get("ok")).route("/healthz/proxy", get(proxy)).route("/readyz", get(ready))
}

/// One vault that is down must not take the gateway out of service for the others.
async fn ready(State(app): State<Arc<App>>) -> (StatusCode, &'static str) {
    let vaults = if app.is_smoke_test { vec![true] } else { app.tools.shared.vaults.readiness().await };
    match (vaults.contains(&true), vaults.contains(&false)) {
        (true, false) => (StatusCode::OK, "ok"),
        (true, true) => (StatusCode::OK, "degraded"),
        (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "no vault is ready"),
    }
}

/// What became of the proxy's word on who is calling.
async fn proxy(
    State(app): State<Arc<App>>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
) -> &'static str {
    let trusted = &app.config.trusted_proxies;
    match peer::context(from.ip(), &headers, trusted).address {
        _ if !headers.contains_key(peer::FORWARDED_FOR) => "absent",
        _ if !peer::is_in(trusted, from.ip().to_canonical()) => "ignored",
        Some(_) => "trusted",
        None => "unreadable",
    }
}
