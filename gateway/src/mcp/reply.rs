//! Answers as server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::HeaderName;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, StreamExt};
use serde::Serialize;

/// Proxies commonly drop a connection that is silent for 30 to 100 seconds.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const COMMENT: &[u8] = b": keep-alive\n\n";

pub fn event(message: &impl Serialize) -> Vec<u8> {
    let mut event = Vec::with_capacity(4096);
    event.extend(b"event: message\ndata: ");
    // Our messages have only string keys, and a vector takes any write.
    let _ = serde_json::to_writer(&mut event, message);
    event.extend(b"\n\n");
    event
}

/// A stream that is complete already, so it goes out in one write.
pub fn events(body: impl Into<Body>) -> Response {
    let headers = [
        (CONTENT_TYPE, HeaderValue::from_static("text/event-stream")),
        (CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform")),
        (HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no")),
    ];
    (headers, body.into()).into_response()
}

/// A stream that stays open until `end`, and keeps `held` for as long. It opens with `first`, or with a comment
/// so that proxies pass the headers on.
pub fn open_stream(
    first: Option<Vec<u8>>,
    end: impl Future<Output = ()> + Send + 'static,
    last: Option<Vec<u8>>,
    held: impl Send + 'static,
) -> Response {
    let keep_alives = stream::unfold(held, |held| async {
        tokio::time::sleep(KEEP_ALIVE).await;
        Some((COMMENT.to_vec(), held))
    });
    let body =
        stream::iter([first.unwrap_or(COMMENT.to_vec())]).chain(keep_alives.take_until(end)).chain(stream::iter(last));
    events(Body::from_stream(body.map(Ok::<_, Infallible>)))
}
