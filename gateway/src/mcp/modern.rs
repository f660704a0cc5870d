//! MCP 2026-07-28: every request carries its own version and capabilities, and repeats its method in headers.

use std::borrow::Cow;

use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{DiscoverResult, ErrorCode, MetaObject, ProtocolVersion, ServerResult};
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;

use super::message::{Answer, Fault, Request};
use super::{Exchange, Outcome, PROTOCOL_VERSION, SESSION_ID, methods, refuse, reply};
use crate::http::{busy, header};

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";
const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";
const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

/// Places for open `subscriptions/listen` streams.
static LISTENERS: Semaphore = Semaphore::const_new(1000);

pub fn has_modern_header(headers: &HeaderMap) -> bool {
    header(headers, PROTOCOL_VERSION) == Some(ProtocolVersion::V_2026_07_28.as_str())
}

/// Whether a message belongs to this era.
pub fn claims(headers: &HeaderMap, message: &Value) -> bool {
    let names_version = !message["params"]["_meta"][VERSION_KEY].is_null() && !headers.contains_key(SESSION_ID);
    message["method"] != "initialize"
        && (names_version || has_modern_header(headers) || message["method"] == "server/discover")
}

pub async fn post(mut exchange: Exchange, message: Value) -> Outcome {
    let request = Request::read(message).or_else(|fault| refuse(fault.answering(Value::Null)))?;
    let Some(Request { id, method, params }) = request else { return Ok(StatusCode::ACCEPTED.into_response()) };
    if let Err(fault) = check(&exchange.headers, &method, &params) {
        return refuse(fault.status(StatusCode::BAD_REQUEST).answering(id));
    }
    exchange.name_client(params.get("_meta").map(|meta| &meta[CLIENT_KEY]));

    let outcome = match method.as_str() {
        "subscriptions/listen" => return listen(&exchange, &id),
        "server/discover" => {
            let mut result = DiscoverResult::new(supported(), methods::capabilities());
            result.instructions = Some(methods::INSTRUCTIONS.into());
            Ok(ServerResult::DiscoverResult(result))
        }
        _ => exchange.run(&method, params, true).await,
    };
    let outcome = outcome.map(complete).map_err(|fault| match fault.error.code {
        ErrorCode::METHOD_NOT_FOUND => fault.status(StatusCode::NOT_FOUND),
        _ => fault,
    });
    Ok(Answer::new(id, outcome).into_response())
}

/// Newest first.
fn supported() -> Vec<ProtocolVersion> {
    ProtocolVersion::KNOWN_VERSIONS.iter().rev().cloned().collect()
}

fn check(headers: &HeaderMap, method: &str, params: &Map<String, Value>) -> Result<(), Fault> {
    let meta = params.get("_meta").unwrap_or(&Value::Null);
    let (Some(version), true) = (meta[VERSION_KEY].as_str(), meta[CAPABILITIES_KEY].is_object()) else {
        return Err(Fault::new(
            ErrorCode::INVALID_PARAMS,
            format!("params._meta needs {VERSION_KEY} and {CAPABILITIES_KEY}"),
        ));
    };
    let name = match method {
        "tools/call" | "prompts/get" => params.get("name"),
        "resources/read" => params.get("uri"),
        _ => None,
    };
    // A proxy may route or authorise by the headers, so they must tell the truth.
    for (key, in_body) in
        [(PROTOCOL_VERSION, Some(version)), ("mcp-method", Some(method)), ("mcp-name", name.and_then(Value::as_str))]
    {
        let mut sent = headers.get_all(key).iter().map(|value| decode(value.to_str().ok()?)).peekable();
        if in_body.is_some() && (sent.peek().is_none() || sent.any(|value| value.as_deref() != in_body)) {
            return Err(Fault::new(
                ErrorCode::HEADER_MISMATCH,
                format!("the header {key} is missing, or differs from the body"),
            ));
        }
    }
    if !ProtocolVersion::KNOWN_VERSIONS.iter().any(|known| known.as_str() == version) {
        let mut fault = Fault::new(ErrorCode::UNSUPPORTED_PROTOCOL_VERSION, "Unsupported protocol version");
        fault.error.data = Some(json!({"supported": supported(), "requested": version}));
        return Err(fault);
    }
    Ok(())
}

fn decode(value: &str) -> Option<Cow<'_, str>> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(value.into()),
    }
}

/// Adds what every result of this era carries.
fn complete(mut result: ServerResult) -> ServerResult {
    result.fill_missing_result_type();
    result.fill_missing_cache_hints();
    let meta = match &mut result {
        ServerResult::CallToolResult(result) => &mut result.meta,
        ServerResult::DiscoverResult(result) => &mut result.meta,
        ServerResult::ListToolsResult(result) => &mut result.meta,
        ServerResult::ListPromptsResult(result) => &mut result.meta,
        ServerResult::ListResourcesResult(result) => &mut result.meta,
        ServerResult::ListResourceTemplatesResult(result) => &mut result.meta,
        _ => return result,
    };
    meta.get_or_insert_with(MetaObject::default).insert(SERVER_KEY.into(), json!(methods::server_info()));
    result
}

/// No list ever changes while the server runs, so the subset that it honours is empty.
fn listen(exchange: &Exchange, id: &Value) -> Outcome {
    let Ok(place) = LISTENERS.try_acquire() else { return refuse(busy()) };
    let params = json!({"_meta": {SUBSCRIPTION_KEY: id}, "notifications": {}});
    let acknowledged =
        json!({"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": params});
    Ok(reply::open_stream(Some(reply::event(&acknowledged)), exchange.until(exchange.app.closing.clone()), place))
}
