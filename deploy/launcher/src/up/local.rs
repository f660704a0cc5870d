//! Tells the shim where this server is, so that it needs no argument.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use vaultgate_runtime::config::{Config, real_path};
use vaultgate_shim::Endpoint;

use crate::shim::endpoint;

/// Puts back what the file held, when a demo ends.
pub struct Restore(PathBuf, Option<Vec<u8>>);

/// The file outlasts a real server, so that a client may start the shim before it.
pub fn publish(config: &Config, is_demo: bool) -> Result<Option<Restore>> {
    let path = Endpoint::local_file().context("there is no home folder")?;
    let mut vaults = config.service.vaults.iter().map(|vault| real_path(&vault.path));
    ensure!(!vaults.any(|vault| real_path(&path).starts_with(vault)), "{} lies in a vault", path.display());
    let restore = is_demo.then(|| Restore(path.clone(), fs::read(&path).ok()));
    write(&path, &serde_json::to_vec(&endpoint(config)?)?)?;
    Ok(restore)
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().context("no folder")?;
    fs::create_dir_all(folder)?;
    // It is created with mode 0600.
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    Ok(file.persist(path).map(drop)?)
}

impl Drop for Restore {
    fn drop(&mut self) {
        let _ = match &self.1 {
            Some(bytes) => write(&self.0, bytes),
            None => fs::remove_file(&self.0).map_err(Into::into),
        };
    }
}
