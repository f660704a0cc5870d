//! Shows how indexing goes.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::time::{Duration, Instant};

use vaultgate_gateway::Service;
use vaultgate_proto::VaultStatus;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Between progress lines, where they cannot overwrite each other.
const LOG_INTERVAL: Duration = Duration::from_secs(2);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Returns when every vault is ready, or has a problem that the vault service has logged.
pub async fn until_indexed(client: &Service) {
    let (on_terminal, mut shown) = (stderr().is_terminal(), None::<Instant>);
    let clear = if on_terminal { CLEAR_LINE } else { "" };
    loop {
        let Ok(vaults) = client.survey().await else {
            tokio::time::sleep(POLL_INTERVAL).await;
            continue;
        };
        let busy: Vec<String> =
            vaults.iter().filter(|vault| !vault.ready && vault.problem.is_none()).map(describe).collect();
        if busy.is_empty() {
            let _ = write!(stderr(), "{clear}");
            let _ = writeln!(stdout(), "\n{}", vaults.iter().map(describe).collect::<Vec<_>>().join("\n"));
            return;
        }
        if on_terminal {
            let _ = write!(stderr(), "{clear}{}", busy.join("; "));
        } else if shown.is_none_or(|time| time.elapsed() >= LOG_INTERVAL) {
            tracing::info!("{}", busy.join("; "));
            shown = Some(Instant::now());
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn describe(vault: &VaultStatus) -> String {
    let VaultStatus { name, files_done, files_total, .. } = vault;
    match vault {
        VaultStatus { ready: true, .. } => format!("Vault '{name}': {files_total} files indexed"),
        VaultStatus { problem: Some(_), .. } => format!("Vault '{name}': not served yet, see the error above"),
        VaultStatus { files_total: 0, .. } => format!("Indexing '{name}': looking for files"),
        _ => format!("Indexing '{name}': {files_done} of {files_total} files"),
    }
}
