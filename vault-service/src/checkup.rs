//! What is wrong with a vault's set-up, for the log and for `vaultgate doctor`. Each fault comes with its fix.

use std::io::ErrorKind;

use vaultgate_runtime::config::{Config, VaultConfig};

use crate::graph;
use crate::store::{Store, ownership};

/// It is right only for the user and the environment that the service has.
pub fn faults(vault: &VaultConfig, read_only: bool) -> Vec<String> {
    let store = match open(vault) {
        Ok(store) => store,
        Err(fault) => return vec![fault],
    };
    let unwritable = (!read_only && !store.is_writable()).then(|| {
        format!(
            "cannot write {}. {} If it is meant to be read-only, set readOnly",
            vault.path.display(),
            run_as_owner(vault)
        )
    });
    unwritable.into_iter().chain(graph::fault(&store)).collect()
}

/// A first start as the wrong user would leave a state folder that the right one cannot use.
pub fn before_first_start(config: &Config) -> anyhow::Result<()> {
    let is_anothers = |vault: &VaultConfig| {
        let is_usable = open(vault).is_ok_and(|store| config.read_only || store.is_writable());
        !is_usable && ownership(&vault.path).is_some_and(|(owner, _)| owner != rustix::process::geteuid().as_raw())
    };
    match config.service.vaults.first() {
        Some(vault) if !config.state_dir.join("vault").exists() && config.service.vaults.iter().all(is_anothers) => {
            anyhow::bail!("vaults.{}: {}", vault.name, faults(vault, config.read_only).join(". "))
        }
        _ => Ok(()),
    }
}

pub fn open(vault: &VaultConfig) -> Result<Store, String> {
    Store::at(&vault.path).map_err(|error| {
        let fix = match error.kind() {
            ErrorKind::PermissionDenied => run_as_owner(vault),
            _ => "Give the folder that you open in Obsidian, and mount it first.".into(),
        };
        format!("cannot open {}: {}. {}", vault.path.display(), error.kind(), fix.trim_end_matches('.'))
    })
}

fn run_as_owner(vault: &VaultConfig) -> String {
    let us = rustix::process::geteuid().as_raw();
    match ownership(&vault.path) {
        Some((owner, _)) if owner == us => "Check its permissions.".into(),
        Some((owner, group)) => format!(
            "It belongs to user {owner}, and the service runs as {us}. Run it as the owner: with compose, set \
             VAULT_UID={owner} and VAULT_GID={group}."
        ),
        None => format!("User {us} must be able to enter the folders above it."),
    }
}
