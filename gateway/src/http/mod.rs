//! The HTTP server: its routes, and the layers that a request passes on the way to them.

mod health;
mod peer;
mod screen;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::error_handling::HandleErrorLayer;
use axum::http::header::{AsHeaderName, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::serve::ListenerExt;
use axum::{BoxError, Json, Router};
use serde_json::json;
use tokio::net::TcpListener;
use tower::ServiceBuilder;
use tower::limit::GlobalConcurrencyLimitLayer;

use crate::transfer::upload;
use crate::{App, auth, mcp};

/// An event stream counts only until its headers are sent; sessions bound those.
const MAX_CALLS_IN_FLIGHT: usize = 128;

/// Of what strangers may send: a form, or a client's registration.
pub const MAX_FORM_BYTES: usize = 64 << 10;

pub async fn serve(listener: TcpListener, app: Arc<App>) -> io::Result<()> {
    // With Nagle's algorithm on, a client that delays its ACKs waits 40 ms for each answer.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let closing = app.closing.clone().cancelled_owned();
    let service = router(app).into_make_service_with_connect_info::<SocketAddr>();
    axum::serve(listener, service).with_graceful_shutdown(closing).await
}

fn router(app: Arc<App>) -> Router {
    let guards = ServiceBuilder::new()
        // First, so that strangers can neither take up places nor make us read a body.
        .layer(from_fn_with_state(app.clone(), auth::authenticate))
        // Refuse at once rather than queue: each call in flight may hold a large body.
        .layer(HandleErrorLayer::new(|_: BoxError| async { busy() }))
        .load_shed()
        .layer(GlobalConcurrencyLimitLayer::new(MAX_CALLS_IN_FLIGHT));

    Router::new()
        .without_v07_checks()
        .route(&app.config.mcp_path, any(mcp::endpoint).layer(guards))
        .merge(app.auth.routes(&app.config))
        // Its token is its credential, and the vault service bounds how many run.
        .route(&format!("{}{{token}}", upload::PREFIX), any(upload::put))
        .fallback((StatusCode::NOT_FOUND, "not found"))
        // Around every route so far: a web page must not reach a loopback port through the user's browser.
        .layer(from_fn_with_state(app.clone(), screen::screen))
        // After that layer: a probe names the pod's address as its host, and would fill the log.
        .merge(health::routes())
        .with_state(app)
}

pub fn busy() -> Response {
    ([(RETRY_AFTER, "1")], json_error(StatusCode::SERVICE_UNAVAILABLE, "too many calls in flight; retry shortly"))
        .into_response()
}

pub fn json_error(status: StatusCode, error: &str) -> Response {
    (status, Json(json!({"error": error}))).into_response()
}

pub fn header(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
