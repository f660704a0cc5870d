//! What the service does by itself, on its way to the gateway's audit log.

use std::sync::Arc;

use futures_util::{Stream, stream};
use tokio::sync::{Mutex, mpsc};
use vaultgate_proto::Event;
use vaultgate_proto::event::Kind;

/// How many events wait for a gateway that is away.
const BUFFERED: usize = 100_000;

pub struct Events {
    sender: mpsc::Sender<Event>,
    receiver: Arc<Mutex<mpsc::Receiver<Event>>>,
}

impl Events {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::channel(BUFFERED);
        Self { sender, receiver: Arc::new(receiver.into()) }
    }

    pub fn send(&self, vault: &str, kind: Kind) {
        if let Err(refused) = self.sender.try_send(Event { vault: vault.to_owned(), kind: Some(kind) }) {
            tracing::warn!("no gateway has taken this event for its audit log: {:?}", refused.into_inner());
        }
    }

    /// Each event goes to one listener.
    pub fn listen(&self) -> impl Stream<Item = Event> + use<> {
        stream::unfold(self.receiver.clone(), |receiver| async {
            let event = receiver.lock().await.recv().await?;
            Some((event, receiver))
        })
    }
}
