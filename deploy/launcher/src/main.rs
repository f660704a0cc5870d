//! The one binary that people install.

mod shim;
mod up;

use std::process::ExitCode;

use clap::Parser;
use vaultgate_runtime::process::{self, run};

/// Lets AI agents read, search and edit an Obsidian vault over MCP.
#[derive(Parser)]
#[command(name = "vaultgate", version)]
enum Command {
    /// Serve vaults: run the gateway and the vault service, and print how to connect
    Up(up::Options),
    /// Run only the gateway, which faces the clients
    Gateway(vaultgate_gateway::Options),
    /// Run only the vault service, which holds the files
    Vault(process::Options),
    /// Connect a client that only speaks stdio
    Shim(shim::Options),
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Up(options) => run(up::run(options)),
        Command::Gateway(options) => run(vaultgate_gateway::serve(options)),
        Command::Vault(options) => run(vaultgate_vault::serve(options)),
        Command::Shim(options) => shim::run(options),
    }
}
