//! Accepts connections, and keeps slow and idle ones from crowding out the rest.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use vaultgate_runtime::process::open_files_limit;

/// It starts with the connection and after each answer, so it ends idle connections too.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const MAX_HEAD_BYTES: usize = 64 << 10;

/// Returns once `closing` is cancelled and the requests in flight have their answers.
pub async fn serve(mut listener: TcpListener, router: Router, closing: CancellationToken) {
    // The other half is for downloads, stores, and the connections that are closing.
    let max_open = open_files_limit() as usize / 2;
    let (mut tasks, mut open) = (JoinSet::new(), BTreeMap::<u64, CancellationToken>::new());
    for number in 0.. {
        let Some((stream, peer)) = closing.run_until_cancelled(Listener::accept(&mut listener)).await else { break };
        while let Some(ended) = tasks.try_join_next() {
            ended.ok().and_then(|number| open.remove(&number));
        }
        // Refusing the newcomer would let whoever holds the most connections keep everyone else out.
        if open.len() >= max_open {
            open.pop_first().inspect(|(_, oldest)| oldest.cancel());
            tokio::task::yield_now().await;
        }
        let end = open.entry(number).or_insert(closing.child_token()).clone();
        let router = router.clone();
        tasks.spawn(async move {
            converse(stream, peer, router, end).await;
            number
        });
    }
    drop(listener);
    while tasks.join_next().await.is_some() {}
}

/// At `end` it closes at once or, if a request is being answered, after that.
async fn converse(stream: TcpStream, peer: SocketAddr, router: Router, end: CancellationToken) {
    // With Nagle's algorithm on, a client that delays its ACKs waits 40 ms for each answer.
    let _ = stream.set_nodelay(true);
    // For a client that never reads its answers.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(HEAD_TIMEOUT));
    let has_asked = AtomicBool::new(false);
    let service = service_fn(|mut request: Request<Incoming>| {
        has_asked.store(true, Relaxed);
        request.extensions_mut().insert(ConnectInfo(peer));
        router.clone().oneshot(request.map(Body::new))
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    // hyper would wait for the rest of a first request's head.
    if end.run_until_cancelled(connection.as_mut()).await.is_none() && has_asked.load(Relaxed) {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
