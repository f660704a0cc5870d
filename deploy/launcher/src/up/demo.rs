//! The sample vault, which is built into the binary.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use tempfile::TempDir;

static SAMPLE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/sample-vault");

/// Deleted when it is dropped.
pub struct Demo {
    pub vault: PathBuf,
    pub state: PathBuf,
    _folder: TempDir,
}

pub fn unpack() -> Result<Demo> {
    let folder = TempDir::with_prefix("vaultgate-").context("cannot make a temporary folder for the demo")?;
    let vault = folder.path().join("demo");
    fs::create_dir(&vault).and_then(|()| SAMPLE.extract(&vault)).context("cannot unpack the sample vault")?;
    tracing::info!("the demo vault is in {}, until vaultgate stops", vault.display());
    Ok(Demo { vault, state: folder.path().join("state"), _folder: folder })
}
