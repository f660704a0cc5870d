//! `vaultgate doctor`: checks a set-up from the inside out, and says what to change.

mod public;

use std::io::{Write, stdout};

use anyhow::{Result, anyhow, ensure};
use vaultgate_gateway::{VaultClient, namesakes};
use vaultgate_proto::VaultStatus;
use vaultgate_runtime::config::Config;
use vaultgate_runtime::process::{ConfigOption, time_zone};
use vaultgate_runtime::text::one_line;

#[derive(clap::Args)]
pub struct Options {
    /// The URL that clients use [default: the config's]
    url: Option<String>,
    #[command(flatten)]
    config: ConfigOption,
}

#[derive(Default)]
struct Report {
    failures: usize,
}

impl Report {
    fn add(&mut self, subject: &str, outcome: Result<String>) {
        let (mark, text) =
            outcome.as_ref().map_or_else(|fault| ("FAIL", format!("{fault:#}")), |fact| ("ok  ", fact.clone()));
        let _ = writeln!(stdout(), "{mark} {subject}: {}", one_line(&text));
        self.failures += usize::from(outcome.is_err());
    }
}

pub async fn run(Options { url, config }: Options) -> Result<()> {
    let (mut report, source) = (Report::default(), config.source()?);
    let checked = source.load().and_then(|config| {
        (!config.service.vaults.is_empty()).then(|| config.check_vaults()).transpose()?;
        Ok((VaultClient::new(&config)?, config))
    });
    match checked {
        Ok((client, config)) => {
            report.add(
                "config",
                Ok(source.file.map_or("no file; the defaults and variables".into(), |file| file.display().to_string())),
            );
            report.add("time zone", time_zone());
            vaults(&mut report, &config, &client).await;
            // The host of a vault service alone has no gateway to look at.
            let has_gateway = config.service.listen.is_none();
            if has_gateway {
                let listening = crate::health::gateway(&config, true)
                    .await
                    .map(|()| format!("listens at {}", config.gateway.direct_base()));
                report.add(
                    "gateway",
                    listening.map_err(|fault| anyhow!("{fault}. Start it, or give this command its config")),
                );
            }
            if let Some(url) = url.or(has_gateway.then(|| config.gateway.endpoint())) {
                public::check(&mut report, &config.gateway, &url).await;
            }
        }
        Err(fault) => report.add("config", Err(fault)),
    }
    ensure!(report.failures == 0, "{} check(s) failed", report.failures);
    Ok(())
}

/// A running service is asked, since it may be another user on another host.
async fn vaults(report: &mut Report, config: &Config, client: &VaultClient) {
    let mut surveys = Vec::new();
    for service in &client.services {
        let survey = service.survey().await.map(|survey| surveys.push(survey));
        report.add("link", survey.map(|()| format!("the vault service answers at {}", service.link)));
    }
    for fault in namesakes(&surveys) {
        report.add("link", Err(anyhow!(fault)));
    }
    if surveys.is_empty() {
        for vault in &config.service.vaults {
            for fault in vaultgate_vault::faults(vault, config.read_only) {
                report.add(&format!("vault '{}'", vault.name), Err(anyhow!(fault)));
            }
        }
    }
    for VaultStatus { name, ready, problem, faults, files_done, files_total, .. } in surveys.concat() {
        let subject = format!("vault '{name}'");
        if faults.is_empty() {
            let progress = if ready {
                format!("{files_total} files")
            } else {
                format!("indexing, at {files_done} of {files_total} files")
            };
            report.add(&subject, problem.map_or(Ok(progress), |problem| Err(anyhow!(problem))));
        }
        for fault in faults {
            report.add(&subject, Err(anyhow!(fault)));
        }
    }
}
