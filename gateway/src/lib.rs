//! The gateway: MCP over HTTP in front, gRPC to the vault service behind. It never opens a vault.

mod audit;
mod auth;
mod http;
mod mcp;
mod pages;
mod tools;
mod transfer;
mod vault_client;

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use vaultgate_runtime::config::GatewayConfig;
use vaultgate_runtime::confine::Confinement;
use vaultgate_runtime::process::{self, GRACE};
use vaultgate_runtime::state::StateFolder;
use vaultgate_runtime::telemetry;

pub use crate::auth::accounts;
pub use crate::auth::now;
pub use crate::auth::token::read as read_token;
pub use crate::tools::reference;
pub use crate::vault_client::{Service, VaultClient, namesakes};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const USER_AGENT: &str = concat!("vaultgate/", env!("CARGO_PKG_VERSION"));

#[derive(clap::Parser, Debug)]
#[command(version, about = None)]
pub struct Options {
    #[command(flatten)]
    process: process::Options,

    /// Serve one `echo` tool and no vault, to prove a tunnel and sign-in
    #[arg(long)]
    smoke: bool,
}

/// What every request shares.
struct App {
    config: GatewayConfig,
    auth: auth::Auth,
    tools: tools::Toolbox,
    sessions: mcp::Sessions,
    /// There is no vault service to wait for.
    is_smoke_test: bool,
    /// Cancelled at shutdown, which ends the event streams.
    closing: CancellationToken,
}

/// Serves until a signal asks it to stop.
pub async fn serve(options: Options) -> Result<()> {
    let config = options.process.load()?;
    let state = StateFolder::claim(&config.state_dir, "gateway")?;
    let confinement = Confinement::of_service(&config, &state.path, &config.links()?);
    let stop = options.process.start("vaultgate-gateway", &config, &confinement, 0)?;
    let closing = CancellationToken::new();
    let vaults = Arc::new(VaultClient::new(&config)?);
    let app = Arc::new(App {
        auth: auth::Auth::new(&config, &vaults).await?,
        tools: tools::Toolbox::new(&config, vaults, options.smoke)?,
        sessions: mcp::Sessions::new(config.gateway.session_timeout, closing.clone()),
        config: config.gateway,
        is_smoke_test: options.smoke,
        closing,
    });

    let observed = app.clone();
    telemetry::gauge("vaultgate.sessions", "", None, move || observed.sessions.count() as u64);

    let (host, port) = (&app.config.listen_host, app.config.listen_port);
    let listener = TcpListener::bind((host.as_str(), port)).await.with_context(|| {
        format!("listenPort: cannot listen on {host}:{port}. Stop what uses it, or choose another port or listenHost")
    })?;
    audit::start(&format!("{host}:{port}"), app.auth.is_on(), config.log_file.is_some());
    tracing::info!("vaultgate server listening on {host}:{port}");
    options.process.announce_listening();

    let grace = async {
        audit::stop(stop.requested(|| {}).await);
        app.closing.cancel();
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        () = http::serve(listener, app.clone()) => Ok(()),
        () = app.sessions.expire_forever() => Ok(()),
        () = app.tools.shared.vaults.tend_forever(), if !options.smoke => Ok(()),
        () = app.auth.tend_forever() => Ok(()),
        () = grace => Ok(()),
    }
}
