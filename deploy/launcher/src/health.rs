//! `vaultgate health`: a probe for images that have neither a shell nor curl.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::Client;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use vaultgate_gateway::Service;
use vaultgate_proto::vault_service_server::SERVICE_NAME;
use vaultgate_runtime::config::{Config, Link};
use vaultgate_runtime::process::ConfigOption;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    service: Target,
    /// Ask only whether it answers, not whether it has a vault to serve
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    config: ConfigOption,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    Gateway,
    Vault,
}

pub async fn run(Options { service, live, config }: Options) -> Result<()> {
    let config = config.load()?;
    match service {
        Target::Gateway => gateway(&config, live).await,
        Target::Vault => {
            tokio::time::timeout(TIMEOUT, vault(&config, live)).await.context("the vault service hangs")?
        }
    }
}

pub async fn gateway(config: &Config, live: bool) -> Result<()> {
    let url = config.gateway.direct_base() + if live { "/healthz" } else { "/readyz" };
    let client = Client::builder().no_proxy().tls_certs_only([]).timeout(TIMEOUT).build()?;
    let response = client.get(&url).send().await.ok().with_context(|| format!("no gateway answers at {url}"))?;
    ensure!(response.status().is_success(), "{url}: {:.100}", response.text().await?);
    Ok(())
}

async fn vault(config: &Config, live: bool) -> Result<()> {
    let service = Service::new(Link::Socket(config.vault_socket()))?;
    let request = HealthCheckRequest { service: if live { "" } else { SERVICE_NAME }.into() };
    let answer = HealthClient::new(service.channel()).check(request).await;
    let status =
        answer.ok().with_context(|| format!("no vault service answers at {}", service.link))?.into_inner().status();
    ensure!(status == ServingStatus::Serving, "no vault is ready; `vaultgate doctor` says why");
    Ok(())
}
