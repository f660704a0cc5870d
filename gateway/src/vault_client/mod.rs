//! The vault services that the gateway fronts, and which of them a call is for.

mod service;

use futures_util::future::join_all;
use parking_lot::Mutex;
use vaultgate_proto::{Caller, Error, ErrorCode, Result, VaultStatus};
use vaultgate_runtime::config::Config;

use self::service::unavailable;
pub use self::service::{Rpc, Service, explain};

pub struct VaultClient {
    pub services: Vec<Service>,
}

impl VaultClient {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        Ok(Self { services: config.links()?.into_iter().map(Service::new).collect::<anyhow::Result<_>>()? })
    }

    /// The service that has the caller's vault.
    pub(crate) async fn rpc(&self, caller: &Caller) -> Result<Rpc> {
        match &self.services[..] {
            [only] => only.rpc().await,
            _ => self.choose(&self.lists(caller).await, caller)?.rpc().await,
        }
    }

    /// The caller's vaults on each service, as far as they are known.
    async fn lists(&self, caller: &Caller) -> Vec<Option<Vec<VaultStatus>>> {
        join_all(self.services.iter().map(|service| service.vaults(caller))).await
    }

    fn choose(&self, lists: &[Option<Vec<VaultStatus>>], caller: &Caller) -> Result<&Service> {
        let theirs = self
            .services
            .iter()
            .zip(lists)
            .flat_map(|(service, list)| list.iter().flatten().map(move |vault| (service, vault)));
        let is_named =
            |(_, vault): &(&Service, &VaultStatus)| caller.vault.as_ref().is_none_or(|name| vault.name == *name);
        let is_all_known = lists.iter().all(Option::is_some);
        match (&theirs.clone().filter(is_named).collect::<Vec<_>>()[..], &caller.vault) {
            // A write that names no vault must not pass to another because its own is out of reach.
            ([(service, _)], name) if name.is_some() || is_all_known => Ok(service),
            ([], _) if !is_all_known => Err(unavailable(false)),
            (_, None) => Err(Error::vault_required()),
            ([], Some(name)) => {
                let mut names: Vec<&str> = theirs.map(|(_, vault)| vault.name.as_str()).collect();
                names.sort_unstable();
                Err(Error::unknown_vault(name, &names))
            }
            (_, Some(name)) => Err(Error::new(
                ErrorCode::Unavailable,
                format!(
                    "Vault '{name}' is unavailable: two vault services have one of that name. Its owner must rename one."
                ),
            )),
        }
    }

    /// The caller's vaults, by name.
    pub(crate) async fn vaults(&self, caller: &Caller) -> Result<Vec<VaultStatus>> {
        if let [only] = &self.services[..] {
            return only.ask_vaults(caller).await;
        }
        let lists = self.lists(caller).await;
        let is_all_known = lists.iter().all(Option::is_some);
        let mut vaults: Vec<VaultStatus> = lists.into_iter().flatten().flatten().collect();
        vaults.sort_by(|one, other| one.name.cmp(&other.name));
        if vaults.is_empty() && !is_all_known { Err(unavailable(false)) } else { Ok(vaults) }
    }

    /// Whether each vault can be served now. A service that is down counts as one that cannot.
    pub(crate) async fn readiness(&self) -> Vec<bool> {
        let of_service = async |service: &Service| {
            let vaults = if service.is_up().await { service.survey().await.ok() } else { None };
            vaults.map_or(vec![false], |vaults| vaults.iter().map(|vault| vault.ready).collect())
        };
        join_all(self.services.iter().map(of_service)).await.concat()
    }

    pub(crate) async fn tend_forever(&self) {
        let surveys = Mutex::new(vec![Vec::new(); self.services.len()]);
        let tend = |(index, service)| {
            let surveys = &surveys;
            Service::tend(service, move |vaults| {
                let mut surveys = surveys.lock();
                surveys[index] = vaults;
                namesakes(&surveys).for_each(|fault| tracing::error!("{fault}"));
            })
        };
        join_all(self.services.iter().enumerate().map(tend)).await;
    }
}

/// What to tell the operator of each name that two services use.
pub fn namesakes(surveys: &[Vec<VaultStatus>]) -> impl Iterator<Item = String> {
    let mut seen = std::collections::HashSet::new();
    surveys.iter().flatten().filter(move |vault| !seen.insert(&vault.name)).map(|vault| {
        format!(
            "vaultServices: two have a vault named '{}', so neither is served. Rename one in its service's `vaults`",
            vault.name
        )
    })
}
