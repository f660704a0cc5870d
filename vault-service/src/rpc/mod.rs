//! The gRPC server: its socket, and the two ways in which a call is run.

mod receive;
mod service;

use std::sync::Arc;

use anyhow::Context;
use tokio::net::UnixListener;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tonic::codegen::tokio_stream::wrappers::UnixListenerStream;
use tonic::metadata::MetadataMap;
use tonic::transport::Server;
use tonic::{Request, Response, Status};
use vaultgate_proto::vault_service_server::VaultServiceServer;
use vaultgate_proto::{Caller, Change, Error, MAX_REQUEST_BYTES, Result};
use vaultgate_runtime::config::{Access, Config};
use vaultgate_runtime::process::{GRACE, Stop};

use crate::ops::{Call, Limits, ReadOperation, TOO_SLOW_INLINE, WriteOperation};
use crate::transfer::Transfers;
use crate::vaults::{Vault, Vaults};

type Answer<T> = std::result::Result<Response<T>, Status>;

#[derive(Clone)]
struct Service {
    vaults: Arc<Vaults>,
    transfers: Arc<Transfers>,
    limits: Limits,
    closing: CancellationToken,
}

pub async fn serve(
    listener: UnixListener,
    config: &Config,
    vaults: Arc<Vaults>,
    transfers: Transfers,
    stop: Stop,
) -> anyhow::Result<()> {
    let (limits, closing) = (Limits::of(config), CancellationToken::new());
    let service = Service { vaults, transfers: transfers.into(), limits, closing: closing.clone() };

    let server = Server::builder().serve_with_incoming_shutdown(
        VaultServiceServer::new(service).max_decoding_message_size(MAX_REQUEST_BYTES),
        UnixListenerStream::new(listener),
        closing.cancelled(),
    );
    let grace = async {
        stop.requested(|| {}).await;
        closing.cancel();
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
        let (_, vault) = self.admit(request.metadata(), Access::Read).await?;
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

    /// The caller, with their vault's name filled in, and that vault.
    async fn admit(&self, metadata: &MetadataMap, needed: Access) -> Result<(Caller, Arc<Vault>)> {
        let caller = Caller::from_metadata(metadata)?;
        let vault = self.vaults.get(&caller, needed).await?;
        Ok((Caller { vault: Some(vault.name.clone()), ..caller }, vault))
    }

    /// Writers queue for the journal. Once one has it, a caller that leaves cannot stop the commit.
    async fn write<Q: Send + 'static>(
        &self,
        tool: &'static str,
        request: Request<Q>,
        plan: WriteOperation<Q>,
    ) -> Answer<Change> {
        let (caller, vault) = self.admit(request.metadata(), Access::Write).await?;
        let mut journal = vault.folder.journal.clone().lock_owned().await;
        let (call, request) = (Call { vault, limits: self.limits, inline: false }, request.into_inner());
        Ok(Response::new(off_thread(move || call.write(&mut journal, &caller, tool, &request, plan)).await?))
    }
}

pub async fn off_thread<R: Send + 'static>(work: impl FnOnce() -> Result<R> + Send + 'static) -> Result<R> {
    spawn_blocking(work).await.map_err(|_| Error::internal("the call crashed; the server's log has the cause"))?
}
