//! Where a gateway is, and the file through which `vaultgate up` tells the shim.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint {
    version: u32,
    pub(crate) url: String,
    pub(crate) token: Option<String>,
    /// Tells one local server from another, across restarts.
    pub server: String,
}

impl Endpoint {
    pub fn new(url: String, token: Option<String>) -> Self {
        Self { version: FORMAT, url, token, server: String::new() }
    }

    pub fn of_server(self, server: String) -> Self {
        Self { server, ..self }
    }

    pub fn local_file() -> Option<PathBuf> {
        Some(state_folder()?.join("local.json"))
    }

    pub fn local() -> Result<Self> {
        let advice = "no server to connect to. Start `vaultgate up`, or give the endpoint as MCP_URL or as an argument";
        let file = Self::local_file().and_then(|path| std::fs::read(path).ok()).context(advice)?;
        serde_json::from_slice(&file).ok().filter(|endpoint: &Self| endpoint.version == FORMAT).context(advice)
    }

    /// Plain HTTP would show notes and the token to the network, so it is for loopback only.
    pub(crate) fn checked_url(&self) -> Result<Url> {
        let url = Url::parse(&self.url).context("the endpoint is not a URL, such as https://notes.example/mcp")?;
        ensure!(url.scheme() == "https" || is_plain_loopback(&url), "the endpoint must be https, or http on loopback");
        Ok(url)
    }
}

/// It depends on the home folder alone, as clients start the shim with few variables.
pub fn state_folder() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".local/state/vaultgate"))
}

pub fn is_plain_loopback(url: &Url) -> bool {
    url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}
