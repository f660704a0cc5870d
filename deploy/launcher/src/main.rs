//! The one binary that people install.

mod accounts;
mod certs;
mod doctor;
mod health;
mod shim;
mod up;
mod vault;

use std::process::ExitCode;

use clap::Parser;
use vaultgate_runtime::process::run;

/// Lets AI agents read, search and edit an Obsidian vault over MCP.
#[derive(Parser)]
#[command(name = "vaultgate", version)]
enum Command {
    /// Serve vaults: run the gateway and the vault service, and print how to connect
    Up(up::Options),
    /// Run only the gateway, which faces the clients
    Gateway(vaultgate_gateway::Options),
    /// Run only the vault service, which holds the files
    Vault(vault::Options),
    /// Connect a client that only speaks stdio
    Shim(shim::Options),
    /// Manage the accounts of the built-in sign-in
    User(accounts::With<accounts::User>),
    /// Manage personal tokens
    Token(accounts::With<accounts::Token>),
    /// End the access of a token, a client, a user or everyone, at once
    Revoke(accounts::Revoke),
    /// Check the set-up, and say what to change
    Doctor(doctor::Options),
    /// Exit with status 0 if a service on this machine is ready
    Health(health::Options),
    /// Make the certificates for a gateway and a vault service on different hosts
    Certs(certs::Options),
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Up(options) => run(up::run(options)),
        Command::Gateway(options) => run(vaultgate_gateway::serve(options)),
        Command::Vault(options) => run(vault::run(options)),
        Command::Shim(options) => shim::run(options),
        Command::User(options) => run(accounts::user(options)),
        Command::Token(options) => run(accounts::token(options)),
        Command::Revoke(options) => run(accounts::revoke(options)),
        Command::Doctor(options) => run(doctor::run(options)),
        Command::Health(options) => run(health::run(options)),
        Command::Certs(options) => run(certs::run(options)),
    }
}
