//! The link to one vault service. It connects when it is needed, and again after a break. It never repeats a call.

use std::collections::HashMap;
use std::error::Error as _;
use std::time::Duration;

use anyhow::Context;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{ConnectError, Status};
use vaultgate_proto::vault_service_client::VaultServiceClient;
use vaultgate_proto::{Caller, Error, ErrorCode, ListVaultsRequest, Nothing, Result, VaultStatus};
use vaultgate_runtime::config::Link;

use crate::audit;

const PING_INTERVAL: Duration = Duration::from_secs(4);
const SOCKET_PING_TIMEOUT: Duration = Duration::from_secs(4);
/// On a slow line, a ping waits behind an upload.
const NETWORK_PING_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const RECONNECT_INTERVAL: Duration = Duration::from_secs(1);

pub type Rpc = VaultServiceClient<Channel>;

pub struct Service {
    pub link: Link,
    channel: Channel,
    /// `None` until the first attempt to connect has ended.
    is_up: watch::Sender<Option<bool>>,
    /// Each user's vaults here, as last heard. They change only when the service restarts.
    vaults: Mutex<HashMap<(String, i32), Vec<VaultStatus>>>,
}

impl Service {
    pub fn new(link: Link) -> anyhow::Result<Self> {
        let endpoint = match &link {
            Link::Socket(path) => {
                Endpoint::from_shared(format!("unix:{}", path.display()))?.keep_alive_timeout(SOCKET_PING_TIMEOUT)
            }
            Link::Network { address, tls } => {
                let (authority, identity) = tls.load()?;
                let tls =
                    ClientTlsConfig::new().ca_certificate(authority).identity(identity).domain_name(&tls.server_name);
                let endpoint =
                    Endpoint::from_shared(format!("https://{address}"))?.tls_config(tls.timeout(CONNECT_TIMEOUT));
                endpoint
                    .context("vaultServices: the tls files do not fit together")?
                    .keep_alive_timeout(NETWORK_PING_TIMEOUT)
            }
        };
        let channel = endpoint.connect_timeout(CONNECT_TIMEOUT).http2_keep_alive_interval(PING_INTERVAL).connect_lazy();
        Ok(Self { link, channel, is_up: watch::Sender::new(None), vaults: Mutex::default() })
    }

    pub fn channel(&self) -> Channel {
        self.channel.clone()
    }

    fn client(&self) -> Rpc {
        // The vault service bounds its answers, by limits that its config sets.
        VaultServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    /// A socket fails at once by itself. Over a network, calls would queue and each wait out its own attempt to connect.
    pub(crate) async fn rpc(&self) -> Result<Rpc> {
        if matches!(self.link, Link::Network { .. }) {
            let mut is_up = self.is_up.subscribe();
            let _ = timeout(RECONNECT_INTERVAL * 2, is_up.wait_for(|is_up| *is_up == Some(true)))
                .await
                .map_err(|_| unavailable(false))?;
        }
        Ok(self.client())
    }

    pub(super) async fn is_up(&self) -> bool {
        self.is_up.subscribe().wait_for(Option::is_some).await.is_ok_and(|is_up| *is_up == Some(true))
    }

    /// Every vault, whoever may use it. The error is for the operator.
    pub async fn survey(&self) -> anyhow::Result<Vec<VaultStatus>> {
        let answer = timeout(CONNECT_TIMEOUT, self.client().survey(Nothing {})).await;
        let answer = answer.unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer")));
        Ok(answer.map_err(|status| self.out_of_reach(&status))?.into_inner().vaults)
    }

    fn out_of_reach(&self, status: &Status) -> anyhow::Error {
        let cause = causes(status).last().map_or(status.message().to_owned(), ToString::to_string);
        let fix = match self.link {
            Link::Socket(_) => "Start it with the same stateDir or socket, as this user or in the socket's group",
            Link::Network { .. } => {
                "Check that it runs, that its port is open to this host, and that both have their certificates from one run of `vaultgate certs`"
            }
        };
        anyhow::anyhow!("cannot reach the vault service at {}: {cause}. {fix}", self.link)
    }

    pub(super) async fn ask_vaults(&self, caller: &Caller) -> Result<Vec<VaultStatus>> {
        let answer = self.rpc().await?.list_vaults(caller.request(ListVaultsRequest {})).await;
        Ok(answer.map_err(|status| explain(&status, false))?.into_inner().vaults)
    }

    /// `None` if the service is down, and has not said before.
    pub(super) async fn vaults(&self, caller: &Caller) -> Option<Vec<VaultStatus>> {
        let key = (caller.user.clone(), caller.role);
        if !self.vaults.lock().contains_key(&key) && self.is_up().await {
            let vaults = self.ask_vaults(caller).await.ok()?;
            self.vaults.lock().insert(key.clone(), vaults);
        }
        self.vaults.lock().get(&key).cloned()
    }

    /// Keeps the link up for ever, and writes the service's own doings to the audit log. `on_connect` gets its vaults.
    pub(super) async fn tend(&self, on_connect: impl Fn(Vec<VaultStatus>)) {
        loop {
            let outcome = async {
                on_connect(self.survey().await?);
                let mut events = self.client().events(Nothing {}).await.map_err(|status| self.out_of_reach(&status))?;
                self.vaults.lock().clear();
                if self.is_up.send_replace(Some(true)) == Some(false) {
                    tracing::info!("the vault service at {} answers again", self.link);
                }
                while let Some(event) = events.get_mut().message().await.map_err(|status| self.out_of_reach(&status))? {
                    audit::event(&event);
                }
                anyhow::Ok(())
            };
            let why = outcome
                .await
                .map_or_else(|error| error.to_string(), |()| format!("the vault service at {} has stopped", self.link));
            if self.is_up.send_replace(Some(false)) != Some(false) {
                tracing::warn!("{why}");
            }
            sleep(RECONNECT_INTERVAL).await;
        }
    }
}

fn causes(status: &Status) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(status.source(), |cause| (*cause).source())
}

/// The vault service's own error, or what a broken link means for the caller.
pub fn explain(status: &Status, writes: bool) -> Error {
    Error::from_status(status)
        .unwrap_or_else(|| unavailable(writes && !causes(status).any(|cause| cause.is::<ConnectError>())))
}

pub(super) fn unavailable(may_have_written: bool) -> Error {
    let advice = match may_have_written {
        true => "The change may or may not have been made: read the note before you try again.",
        false => "Nothing was changed. Try again in a moment.",
    };
    Error::new(ErrorCode::Unavailable, format!("The vault service is unavailable. {advice}"))
}
