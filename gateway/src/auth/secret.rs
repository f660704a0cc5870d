//! Random secrets. Only their hashes are kept or compared, so neither a stolen store nor a timing gives one away.

use anyhow::{Result, anyhow};
use sha2::{Digest, Sha256};

pub type Hash = [u8; 32];

pub fn random() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no randomness: {error}"))?;
    Ok(hex::encode(bytes))
}

/// A name that is unique, but no secret.
pub fn id() -> Result<String> {
    Ok(random()?.split_off(48))
}

pub fn hash(secret: &str) -> Hash {
    Sha256::digest(secret).into()
}
