//! The HTTP server: its routes, and the layers that a request passes on the way to them.

mod connections;
mod health;
mod peer;
mod screen;

use std::sync::Arc;
use std::time::Duration;

use axum::body::to_bytes;
use axum::error_handling::HandleErrorLayer;
use axum::extract::Request;
use axum::http::header::{AsHeaderName, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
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
const MAX_FORM_BYTES: usize = 64 << 10;
const FORM_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn serve(listener: TcpListener, app: Arc<App>) {
    connections::serve(listener, router(app.clone()), app.closing.clone()).await;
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
        .merge(app.auth.routes(&app.config).layer(from_fn(read_form)))
        // Its token is its credential, and the vault service bounds how many run.
        .route(&format!("{}{{token}}", upload::PREFIX), any(upload::put))
        .fallback((StatusCode::NOT_FOUND, "not found"))
        // Around every route so far: a web page must not reach a loopback port through the user's browser.
        .layer(from_fn_with_state(app.clone(), screen::screen))
        // After that layer: a probe names the pod's address as its host, and would fill the log.
        .merge(health::routes())
        .with_state(app)
}

async fn read_form(request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    match tokio::time::timeout(FORM_TIMEOUT, to_bytes(body, MAX_FORM_BYTES)).await {
        Ok(Ok(form)) => next.run(Request::from_parts(parts, form.into())).await,
        Ok(Err(_)) => (StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than 64 KiB").into_response(),
        Err(_) => StatusCode::REQUEST_TIMEOUT.into_response(),
    }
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
