use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    vaultgate_runtime::process::run(vaultgate_gateway::serve(vaultgate_gateway::Options::parse()))
}
