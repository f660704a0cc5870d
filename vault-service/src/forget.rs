//! `vaultgate vault forget`. It works on the journal's file, and has no RPC, so no gateway can ask for it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use unicode_normalization::UnicodeNormalization;
use vaultgate_runtime::config::{Config, clean_path, real_path};

use crate::catalog::request_purge;
use crate::changeset::Journal;
use crate::vaults::state_of;

/// `vault` is a name in the config, or a folder. Returns how many changes had touched the file.
pub fn forget(config: &Config, vault: &str, path: &str) -> Result<usize> {
    let named = config.service.vaults.iter().find(|named| named.name == vault);
    let folder = real_path(&std::path::absolute(named.map_or(Path::new(vault), |named| &named.path))?);
    let state = state_of(&config.state_dir.join("vault"), &folder);
    ensure!(
        state.exists(),
        "{} has no history of a vault '{vault}'. Give its name in the config, or its folder",
        config.state_dir.display()
    );

    let (mut journal, path) = (Journal::open(&state)?, clean_path(path).context("Give a path from the vault's root")?);
    let spellings = |path: &str| [path.to_owned(), path.nfc().collect(), path.nfd().collect()];
    let mut changes = 0;
    for name in [path.clone(), format!("{path}.md")] {
        if changes == 0 {
            changes = spellings(&name).iter().map(|name| journal.forget(name)).sum::<Result<usize, _>>()?;
        }
    }
    ensure!(changes > 0, "The history has no file '{path}'. Give its path from the vault's root, in the right case");
    request_purge(&state).map(|()| changes)
}
