//! `PUT /up/<token>`: the URL that upload-file and replace-file hand out. The token is the only credential.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{ALLOW, CONTENT_LENGTH, ORIGIN, RETRY_AFTER, TRANSFER_ENCODING};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::future::select_ok;
use futures_util::{FutureExt, TryStreamExt};
use ipnet::Ipv4Net;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use vaultgate_proto::piece::Kind;
use vaultgate_proto::receipt::Kind as ReceiptKind;
use vaultgate_proto::{Caller, Error, ErrorCode, Placed, Ticket, Upload};
use vaultgate_runtime::config::GatewayConfig;

use super::sink::{Sink, out_of_turn};
use crate::App;
use crate::audit::{self, Context};
use crate::http::header;
use crate::vault_client::VaultClient;

pub const PREFIX: &str = "/up/";

/// The largest upload gets the time that it would take at this rate, within the bounds below.
const SLOWEST_BYTES_PER_SECOND: u64 = 50_000;
const SECONDS_ALLOWED: (u64, u64) = (5 * 60, 60 * 60);

struct Refusal {
    status: StatusCode,
    reason: String,
    /// The body's other members, or `None` for a plain-text answer.
    details: Option<Value>,
}

fn plain(status: StatusCode, reason: &str) -> Refusal {
    Refusal { status, reason: reason.into(), details: None }
}

fn refusal(status: StatusCode, reason: impl Into<String>) -> Refusal {
    Refusal { status, reason: reason.into(), details: Some(json!({})) }
}

pub async fn put(State(app): State<Arc<App>>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let context: Context = parts.extensions.remove().unwrap_or_default();
    let Refusal { status, reason, details } = match receive(&app, &context, &parts, body).await {
        Ok(response) => return response,
        Err(refusal) => refusal,
    };
    audit::upload_refused(&context, status.as_u16(), &reason);
    let mut response = match details.and_then(|details| details.as_object().cloned()) {
        Some(details) => {
            Json(Value::from_iter([("error".to_owned(), reason.into())].into_iter().chain(details))).into_response()
        }
        None => reason.into_response(),
    };
    *response.status_mut() = status;
    response.headers_mut().extend(match status {
        StatusCode::METHOD_NOT_ALLOWED => Some((ALLOW, HeaderValue::from_static("PUT"))),
        StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, HeaderValue::from_static("5"))),
        _ => None,
    });
    response
}

async fn receive(app: &App, context: &Context, parts: &Parts, body: Body) -> Result<Response, Refusal> {
    let opened = open(&app.tools.shared.vaults, parts.uri.path().trim_start_matches(PREFIX)).await;
    let (mut sink, Ticket { upload, busy }) = opened.map_err(|error| match error.code {
        ErrorCode::NotFound => plain(StatusCode::NOT_FOUND, "not found"),
        _ => refusal(StatusCode::SERVICE_UNAVAILABLE, error.message),
    })?;
    let upload = upload.unwrap_or_default();
    let reserver = upload.caller.clone().unwrap_or_default();
    if !app.auth.still_admits(&reserver) {
        return Err(plain(StatusCode::NOT_FOUND, "not found"));
    }
    check_head(&app.config, context, parts, &upload)?;
    if busy {
        return Err(refusal(StatusCode::SERVICE_UNAVAILABLE, "too many uploads are running; reserve again shortly"));
    }

    // Reading the body is what sends `100 Continue`.
    let pumping = pump(&app.config, body, &mut sink, &upload);
    app.auth.while_admitted(&reserver, std::time::Instant::now(), pumping).await.ok_or_else(access_denied)??;
    if !app.auth.still_admits(&reserver) {
        return Err(access_denied());
    }
    match sink.end().await.map_err(|error| not_placed(error, &upload))? {
        ReceiptKind::Placed(placed) => {
            audit::upload_placed(context, &upload, &placed);
            Ok(success(&upload, &placed))
        }
        ReceiptKind::WrongSha256(actual) => Err(Refusal {
            details: Some(json!({"expected": upload.sha256, "actual": actual})),
            ..refusal(StatusCode::UNPROCESSABLE_ENTITY, "the sha256 differs from the reserved one")
        }),
        ReceiptKind::NotText(message) => Err(refusal(StatusCode::BAD_REQUEST, message)),
        ReceiptKind::Ticket(_) => Err(not_placed(out_of_turn(), &upload)),
    }
}

/// Asking spends the token, whatever follows. It does not say which service gave it out, so each is asked.
async fn open(vaults: &VaultClient, token: &str) -> Result<(Sink, Ticket), Error> {
    let ask = |rpc| async move { Sink::open(rpc?, &Caller::default(), Kind::Token(token.to_owned())).await };
    Ok(select_ok(vaults.services.iter().map(|service| service.rpc().then(ask).boxed())).await?.0)
}

fn check_head(config: &GatewayConfig, context: &Context, parts: &Parts, upload: &Upload) -> Result<(), Refusal> {
    let reserver = upload.caller.as_ref().and_then(|caller| caller.address.parse().ok());
    let length = header(&parts.headers, CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok());
    let size = upload.size;
    Err(match length.filter(|_| !parts.headers.contains_key(TRANSFER_ENCODING)) {
        _ if parts.method != Method::PUT => plain(StatusCode::METHOD_NOT_ALLOWED, "method not allowed"),
        _ if parts.headers.contains_key(ORIGIN) => plain(StatusCode::FORBIDDEN, "forbidden origin"),
        _ if !is_near(reserver, context.address, config.upload_network_prefix) => {
            plain(StatusCode::FORBIDDEN, "forbidden: this is not the network that reserved the upload")
        }
        None => refusal(StatusCode::LENGTH_REQUIRED, "send a Content-Length, and no chunks"),
        Some(length) if length > size => {
            refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is longer than the {size} bytes reserved"))
        }
        Some(length) if length < size => short(upload),
        Some(_) => return Ok(()),
    })
}

/// With a `prefix` of 0, any two addresses are.
fn is_near(reserver: Option<IpAddr>, uploader: Option<IpAddr>, prefix: u8) -> bool {
    match (reserver, uploader) {
        _ if prefix == 0 => true,
        (Some(IpAddr::V4(reserver)), Some(IpAddr::V4(uploader))) => {
            Ipv4Net::new(reserver, prefix).is_ok_and(|net| net.contains(&uploader))
        }
        _ => reserver.is_some() && reserver == uploader,
    }
}

/// The HTTP library holds the body to its `Content-Length`.
async fn pump(config: &GatewayConfig, body: Body, sink: &mut Sink, upload: &Upload) -> Result<(), Refusal> {
    let allowed = (config.upload_max_bytes / SLOWEST_BYTES_PER_SECOND).clamp(SECONDS_ALLOWED.0, SECONDS_ALLOWED.1);
    let (deadline, mut chunks) = (Instant::now() + Duration::from_secs(allowed), body.into_data_stream());
    loop {
        match timeout_at(deadline.min(Instant::now() + config.upload_stall), chunks.try_next()).await {
            Ok(Ok(Some(chunk))) => sink.send(chunk).await.map_err(|error| not_placed(error, upload))?,
            Ok(Ok(None)) => return Ok(()),
            Ok(Err(_)) => return Err(short(upload)),
            Err(_) => return Err(refusal(StatusCode::REQUEST_TIMEOUT, "the upload stalled, or took too long")),
        }
    }
}

fn access_denied() -> Refusal {
    refusal(StatusCode::FORBIDDEN, "Access denied")
}

fn short(upload: &Upload) -> Refusal {
    refusal(StatusCode::BAD_REQUEST, format!("the body is shorter than the {} bytes reserved", upload.size))
}

fn not_placed(error: Error, upload: &Upload) -> Refusal {
    match error.code {
        ErrorCode::Denied | ErrorCode::ReadOnly => access_denied(),
        ErrorCode::AlreadyExists | ErrorCode::Conflict | ErrorCode::NotFound | ErrorCode::Invalid => {
            Refusal { details: Some(json!({"path": upload.path})), ..refusal(StatusCode::CONFLICT, error.message) }
        }
        _ => refusal(StatusCode::INTERNAL_SERVER_ERROR, error.message),
    }
}

fn success(upload: &Upload, placed: &Placed) -> Response {
    let change = placed.change.clone().unwrap_or_default();
    let mut body = json!({"path": change.path, "bytes": placed.bytes, "sha256": placed.sha256});
    let Some(previous) = &upload.replaces else { return (StatusCode::CREATED, Json(body)).into_response() };
    (body["replaced"], body["previousSha256"], body["trashedAs"]) =
        (true.into(), json!(previous.sha256), json!(change.trashed_as));
    if change.raced {
        body["warning"] =
            "another program wrote the old file during the swap; that version is the one in the trash".into();
    }
    Json(body).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_uploader_must_share_the_reservers_network() {
        let near =
            |reserver: &str, uploader: &str, prefix| is_near(reserver.parse().ok(), uploader.parse().ok(), prefix);
        assert!(near("192.0.2.1", "192.0.2.200", 24) && !near("192.0.2.1", "192.0.2.200", 25));
        assert!(near("2001:db8::1", "2001:db8::1", 16) && !near("2001:db8::1", "2001:db8::2", 16));
        assert!(
            !near("192.0.2.1", "2001:db8::1", 16) && !near("unknown", "unknown", 16) && near("unknown", "unknown", 0)
        );
    }
}
