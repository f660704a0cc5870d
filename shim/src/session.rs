//! A session of the legacy protocol, and the event stream that goes with it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use reqwest::Method;
use tokio::time::sleep;

use crate::upstream::{Upstream, messages};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Session {
    /// A stateless gateway gives none.
    pub id: Option<String>,
    pub version: String,
}

impl Session {
    pub fn headers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let id = self.id.as_deref().map(|id| ("mcp-session-id", id));
        id.into_iter().chain([("mcp-protocol-version", self.version.as_str())])
    }

    /// Passes on what the server sends by itself, until it refuses the stream.
    pub async fn listen(self: Arc<Self>, upstream: Arc<Upstream>) {
        let (mut pause, mut last_event) = (FIRST_PAUSE, None::<String>);
        loop {
            let request = upstream.request(Method::GET, Some(&self));
            match last_event.iter().fold(request, |request, id| request.header("last-event-id", id)).send().await {
                Ok(response) if response.status().is_client_error() => return,
                Ok(response) if response.status().is_success() => {
                    pause = FIRST_PAUSE;
                    let mut events = messages(response);
                    while let Some(Ok(event)) = events.next().await {
                        last_event = event.id.or(last_event);
                        event.data.iter().filter(|data| data.starts_with('{')).for_each(|data| crate::emit(data));
                    }
                }
                _ => {}
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
