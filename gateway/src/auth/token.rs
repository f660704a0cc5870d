//! Mode `token`: one generated bearer token, kept in a private file.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use vaultgate_proto::Role;
use vaultgate_runtime::config::Config;

use super::{Identity, Refusal, secret};

/// Names the file's format, and lets secret scanners know the token.
const PREFIX: &str = "vg1_";
const RANDOM_BYTES: usize = 32;
const USER: &str = "owner";

pub struct Token {
    hash: secret::Hash,
}

impl Token {
    pub fn load_or_create(config: &Config) -> Result<Self> {
        let path = path(config);
        if !path.exists() {
            create(&path).with_context(|| format!("stateDir: cannot write {}", path.display()))?;
        }
        tracing::info!("clients need the bearer token in {}", path.display());
        Ok(Self { hash: secret::hash(&read(config)?) })
    }

    pub fn identify(&self, sent: &str) -> Result<Identity, Refusal> {
        let owner = || Identity { grant: self.grant(), ignores_case: true, ..Identity::new(USER, Role::Full) };
        (secret::hash(sent) == self.hash).then(owner).ok_or(Refusal::UNKNOWN_TOKEN)
    }

    /// Tells this token from the one that replaces it.
    pub fn grant(&self) -> String {
        hex::encode(&self.hash[..8])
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
    // It is created with mode 0600.
    let mut file = NamedTempFile::new_in(path.parent().context("no folder")?)?;
    writeln!(file, "{PREFIX}{}", secret::random()?)?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    Ok(())
}
