//! `vaultgate shim`: the shim, which here can also find its gateway in a config file.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use reqwest::Url;
use vaultgate_runtime::config::{AuthMode, Config, Source, is_loopback_url};
use vaultgate_shim::Endpoint;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    shim: vaultgate_shim::Options,

    /// Connect to the gateway on this machine that runs with this config file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(options: Options) -> ExitCode {
    match options.config.map(|file| endpoint(&Source::find(Some(&file))?.load_with_sign_in()?)).transpose() {
        Ok(configured) => vaultgate_shim::run(options.shim, configured),
        Err(error) => vaultgate_shim::fail(&error),
    }
}

pub fn token(config: &Config) -> Result<Option<String>> {
    (config.gateway.auth == AuthMode::Token).then(|| vaultgate_gateway::read_token(config)).transpose()
}

/// The way to a gateway on this machine: past any proxy, if it listens on loopback.
pub fn endpoint(config: &Config) -> Result<Endpoint> {
    let gateway = &config.gateway;
    let direct = Url::parse(&(gateway.direct_base() + &gateway.mcp_path))?;
    // OAuth tokens are given out for the public URL alone.
    let url = if is_loopback_url(&direct) && !gateway.auth.has_sign_in() { direct.into() } else { gateway.endpoint() };
    Ok(Endpoint::new(url, token(config)?).of_server(config.state_dir.display().to_string()))
}
