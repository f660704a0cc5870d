//! The link to the vault service. It connects when it is needed, and again after a break. It never repeats a call.

use std::error::Error as _;
use std::path::Path;
use std::time::Duration;

use tonic::transport::{Channel, Endpoint};
use tonic::{ConnectError, Status};
use vaultgate_proto::vault_service_client::VaultServiceClient;
use vaultgate_proto::{Caller, Error, ErrorCode, ListVaultsRequest, Nothing, Result, VaultStatus};

use crate::audit;

/// A service that hangs is noticed within twice this.
const KEEP_ALIVE: Duration = Duration::from_secs(4);
const RECONNECT_INTERVAL: Duration = Duration::from_secs(1);

pub type Rpc = VaultServiceClient<Channel>;

pub struct VaultClient(Rpc);

impl VaultClient {
    pub fn new(socket: &Path) -> anyhow::Result<Self> {
        let endpoint = Endpoint::from_shared(format!("unix:{}", socket.display()))?;
        let channel = endpoint.http2_keep_alive_interval(KEEP_ALIVE).keep_alive_timeout(KEEP_ALIVE).connect_lazy();
        // The vault service bounds its answers, by limits that its config sets.
        Ok(Self(VaultServiceClient::new(channel).max_decoding_message_size(usize::MAX)))
    }

    pub(crate) fn rpc(&self) -> Rpc {
        self.0.clone()
    }

    /// Writes the vault service's own doings to the audit log, for ever.
    pub(crate) async fn relay_events(&self) {
        loop {
            if let Ok(mut events) = self.rpc().events(Nothing {}).await {
                while let Ok(Some(event)) = events.get_mut().message().await {
                    audit::event(&event);
                }
            }
            tokio::time::sleep(RECONNECT_INTERVAL).await;
        }
    }

    /// Every vault, whoever may use it.
    pub async fn survey(&self) -> Result<Vec<VaultStatus>> {
        Ok(self.rpc().survey(Nothing {}).await.map_err(|status| explain(&status, false))?.into_inner().vaults)
    }

    pub(crate) async fn vaults(&self, caller: &Caller) -> Result<Vec<VaultStatus>> {
        let answer = self.rpc().list_vaults(caller.request(ListVaultsRequest {})).await;
        Ok(answer.map_err(|status| explain(&status, false))?.into_inner().vaults)
    }
}

/// The vault service's own error, or what a broken link means for the caller.
pub fn explain(status: &Status, writes: bool) -> Error {
    Error::from_status(status).unwrap_or_else(|| {
        let never_sent =
            std::iter::successors(status.source(), |cause| (*cause).source()).any(|cause| cause.is::<ConnectError>());
        let advice = match writes && !never_sent {
            true => "The change may or may not have been made: read the note before you try again.",
            false => "Nothing was changed. Try again in a moment.",
        };
        Error::new(ErrorCode::Unavailable, format!("The vault service is unavailable. {advice}"))
    })
}
