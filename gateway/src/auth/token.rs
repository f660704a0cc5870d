//! Mode `token`: one generated bearer token, kept in a private file.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use vaultgate_runtime::config::Config;

/// Names the file's format, and lets secret scanners know the token.
const PREFIX: &str = "vg1_";
const RANDOM_BYTES: usize = 32;

pub struct Token {
    hash: [u8; 32],
}

impl Token {
    pub fn load_or_create(config: &Config) -> Result<Self> {
        let path = path(config);
        if !path.exists() {
            create(&path).with_context(|| format!("stateDir: cannot write {}", path.display()))?;
        }
        tracing::info!("clients need the bearer token in {}", path.display());
        Ok(Self { hash: Sha256::digest(read(config)?).into() })
    }

    /// Comparing hashes takes a time that says nothing of the token.
    pub fn matches(&self, sent: &str) -> bool {
        Sha256::digest(sent) == self.hash
    }
}

/// The token of a gateway that has started.
pub fn read(config: &Config) -> Result<String> {
    let path = path(config);
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let token = text.trim_start_matches('\u{feff}').trim();
    let is_ours =
        token.strip_prefix(PREFIX).is_some_and(|random| hex::decode_to_slice(random, &mut [0; RANDOM_BYTES]).is_ok());
    ensure!(is_ours, "{} holds no vaultgate token. Delete it to have a new one made", path.display());
    Ok(token.to_owned())
}

fn path(config: &Config) -> PathBuf {
    config.state_dir.join("gateway/token")
}

fn create(path: &Path) -> Result<()> {
    let mut random = [0; RANDOM_BYTES];
    getrandom::fill(&mut random).map_err(|error| anyhow!("no randomness: {error}"))?;
    // It is created with mode 0600.
    let mut file = NamedTempFile::new_in(path.parent().context("no folder")?)?;
    writeln!(file, "{PREFIX}{}", hex::encode(random))?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    Ok(())
}
