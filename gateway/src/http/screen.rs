//! Logs each request, and refuses a `Host` or `Origin` that is not ours.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::StatusCode;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use url::Url;
use vaultgate_runtime::config::{GatewayConfig, is_loopback};

use super::{header, peer};
use crate::App;
use crate::audit::{self, Text};
use crate::mcp::SESSION_ID;
use crate::transfer::upload;

pub async fn screen(
    State(app): State<Arc<App>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let session = header(headers, SESSION_ID).map_or("none".into(), audit::session_prefix);
    let context = peer::context(peer.ip(), headers, &app.config.trusted_proxies);
    let (method, path, session) = (Text(request.method().as_str()), request.uri().path(), Text(&session));
    if audit::without_token(path) == audit::REDACTED {
        let (address, host) = (context.address(), Text(&context.host));
        tracing::info!("{method} {} sid={session} addr={} host={host}", audit::REDACTED, Text(&address));
    } else {
        tracing::info!("{method} {} sid={session}", Text(path));
    }

    let host = header(headers, HOST).unwrap_or_default();
    if !is_our_host(&app.config, host) {
        tracing::warn!("refused Host {}. If that is this server, set mcpBaseUrl or add it to allowedHosts", Text(host));
        return (StatusCode::FORBIDDEN, "forbidden host").into_response();
    }
    let mut origins = headers.get_all(ORIGIN).iter().map(|origin| origin.to_str().unwrap_or_default());
    // An upload refuses any origin itself, once it has spent its token.
    if let Some(origin) =
        origins.find(|origin| !is_our_origin(&app.config, origin) && !path.starts_with(upload::PREFIX))
    {
        tracing::warn!("refused Origin {}. If you trust that site, add it to allowedOrigins", Text(origin));
        return (StatusCode::FORBIDDEN, "forbidden origin").into_response();
    }
    request.extensions_mut().insert(context);
    next.run(request).await
}

fn is_our_host(config: &GatewayConfig, host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host();
    let is_allowed = |allowed: &str| allowed.eq_ignore_ascii_case(name) || allowed.eq_ignore_ascii_case(host);
    let mut allowed = config.base_url.host_str().into_iter().chain(config.allowed_hosts.iter().map(String::as_str));
    !host.contains('@') && (is_loopback(name) || allowed.any(is_allowed))
}

fn is_our_origin(config: &GatewayConfig, origin: &str) -> bool {
    let is_ours = |url: Url| url.origin() == config.base_url.origin() || url.host_str().is_some_and(is_loopback);
    Url::parse(origin).is_ok_and(is_ours)
        || config.allowed_origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin))
}
