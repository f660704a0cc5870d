use std::process::ExitCode;

use vaultgate_runtime::process::{Options, run};

fn main() -> ExitCode {
    run(vaultgate_vault::serve(Options::from_command_line()))
}
