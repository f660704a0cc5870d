//! The vault service: the only process that touches a vault. It enforces the policy, keeps the indexes and
//! journals every write. It speaks gRPC, on a private socket or over mutual TLS, and knows nothing of MCP.

mod catalog;
mod changeset;
mod checkup;
mod events;
mod forget;
mod graph;
mod markdown;
mod moment;
mod ops;
mod policy;
mod rpc;
mod search;
mod store;
#[cfg(test)]
mod testing;
mod transfer;
mod trash;
mod vaults;

use anyhow::Result;
use vaultgate_runtime::process::Options;
use vaultgate_runtime::state::StateFolder;

pub use crate::checkup::faults;
pub use crate::forget::forget;
use crate::transfer::Transfers;
use crate::vaults::Vaults;

/// Serves until a signal asks it to stop.
pub async fn serve(options: Options) -> Result<()> {
    let (config, stop) = options.start()?;
    config.check_vaults()?;
    checkup::before_first_start(&config)?;
    let state = StateFolder::claim(&config.state_dir, "vault")?;
    let transfers = Transfers::new(&config, &state.path)?;
    let listeners = rpc::Listener::bind_all(&config).await?;
    options.announce_listening();
    let vaults = Vaults::open(&config, &state.path)?;
    let served = rpc::serve(listeners, &config, vaults.clone(), transfers, stop).await;
    vaults.close().await;
    served
}
