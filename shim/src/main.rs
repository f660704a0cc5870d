use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    vaultgate_shim::run(vaultgate_shim::Options::parse(), None)
}
