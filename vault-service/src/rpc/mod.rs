//! The gRPC server: its socket, and the two ways in which a call is run.

mod service;

use std::sync::Arc;

use anyhow::Context;
use tokio::net::UnixListener;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tonic::codegen::tokio_stream::wrappers::UnixListenerStream;
use tonic::transport::Server;
use tonic::{Request, Response, Status};
use vaultgate_proto::vault_service_server::VaultServiceServer;
use vaultgate_proto::{Caller, Change, Error, MAX_REQUEST_BYTES, Result, Role};
use vaultgate_runtime::config::Config;
use vaultgate_runtime::process::{GRACE, Stop};

use crate::ops::{Call, Limits, ReadOperation, TOO_SLOW_INLINE, WriteOperation};
use crate::vaults::Vaults;

type Answer<T> = std::result::Result<Response<T>, Status>;

struct Service {
    vaults: Arc<Vaults>,
    limits: Limits,
    read_only: bool,
}

pub async fn serve(listener: UnixListener, config: &Config, vaults: Arc<Vaults>, stop: Stop) -> anyhow::Result<()> {
    let limits = Limits { file_bytes: config.service.read_max_bytes, note_chars: config.service.read_note_max_chars };
    let service = VaultServiceServer::new(Service { vaults, limits, read_only: config.read_only });

    let (stopping, stopped) = oneshot::channel();
    let server = Server::builder().serve_with_incoming_shutdown(
        service.max_decoding_message_size(MAX_REQUEST_BYTES),
        UnixListenerStream::new(listener),
        async { stopped.await.unwrap_or(()) },
    );
    let grace = async {
        stop.requested(|| {}).await;
        let _ = stopping.send(());
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        served = server => served.context("the gRPC server failed"),
        () = grace => Ok(()),
    }
}

impl Service {
    /// Most reads take less time than handing them to another thread would. So each starts on the async thread,
    /// and starts again on the blocking pool if it finds that it has real work to do.
    async fn read<Q: Send + 'static, R: Send + 'static>(
        &self,
        request: Request<Q>,
        act: ReadOperation<Q, R>,
    ) -> Answer<R> {
        let caller = Caller::from_metadata(request.metadata())?;
        let vault = self.vaults.get(caller.vault.as_deref()).await?;
        let (call, request) = (Call { vault, limits: self.limits, inline: true }, request.into_inner());
        let inline = if call.vault.index.is_being_updated() { Err(TOO_SLOW_INLINE) } else { act(&call, &request) };
        let reply = match inline {
            Err(error) if error == TOO_SLOW_INLINE => {
                off_thread(move || act(&Call { inline: false, ..call }, &request)).await
            }
            reply => reply,
        };
        Ok(Response::new(reply?))
    }

    /// Writers queue for the journal. Once one has it, a caller that leaves cannot stop the commit.
    async fn write<Q: Send + 'static>(
        &self,
        tool: &'static str,
        request: Request<Q>,
        plan: WriteOperation<Q>,
    ) -> Answer<Change> {
        let caller = Caller::from_metadata(request.metadata())?;
        if self.read_only || caller.role() != Role::Full {
            return Err(Error::read_only().into());
        }
        let vault = self.vaults.get(caller.vault.as_deref()).await?;
        let mut journal = vault.folder.journal.clone().lock_owned().await;
        let (call, request) = (Call { vault, limits: self.limits, inline: false }, request.into_inner());
        Ok(Response::new(off_thread(move || call.write(&mut journal, &caller, tool, &request, plan)).await?))
    }
}

async fn off_thread<R: Send + 'static>(work: impl FnOnce() -> Result<R> + Send + 'static) -> Result<R> {
    spawn_blocking(work).await.map_err(|_| Error::internal("the call crashed; the server's log has the cause"))?
}
