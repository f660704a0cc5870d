//! The tokens for one endpoint, in a private file that every shim of this user shares.

use std::fs::{DirBuilder, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reqwest::Url;
use rmcp::transport::auth::StoredCredentials;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::endpoint::state_folder;

const FORMAT: u32 = 1;

pub struct Store {
    url: String,
    folder: PathBuf,
}

impl Store {
    pub fn of(url: &Url) -> Result<Self> {
        let name: String =
            url.as_str().chars().take(200).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        let folder = state_folder().context("there is no home folder to keep tokens in")?.join("shim").join(name);
        Ok(Self { url: url.to_string(), folder })
    }

    /// As the file has them. A file that cannot be read only means signing in again.
    fn read(&self) -> Option<Value> {
        let mut file: Value = serde_json::from_slice(&std::fs::read(self.folder.join("tokens.json")).ok()?).ok()?;
        // Two URLs may share a folder's name, and must not get each other's tokens.
        (file["version"] == FORMAT && file["url"] == self.url).then(|| file["credentials"].take())
    }

    pub fn credentials(&self) -> Option<StoredCredentials> {
        serde_json::from_value(self.read()?).ok()
    }

    pub fn access_token(&self) -> Option<String> {
        self.read()?["token_response"]["access_token"].as_str().map(str::to_owned)
    }

    pub fn save(&self, credentials: &StoredCredentials) -> Result<()> {
        // It is created with mode 0600.
        let mut file = NamedTempFile::new_in(&self.folder)?;
        write!(file, "{}", json!({"version": FORMAT, "url": self.url, "credentials": credentials}))?;
        file.as_file().sync_all()?;
        file.persist(self.folder.join("tokens.json"))?;
        Ok(())
    }

    /// Waits until no other shim is signing in or refreshing, and keeps them out until the file is dropped.
    pub async fn lock(&self) -> Result<File> {
        let open = || create_private(&self.folder).and_then(|()| File::create(self.folder.join("lock")));
        let lock = open().with_context(|| format!("cannot keep tokens in {}", self.folder.display()))?;
        Ok(tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??)
    }
}

fn create_private(folder: &Path) -> std::io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}
