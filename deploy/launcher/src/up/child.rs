//! One service as a child process.

use std::os::fd::OwnedFd;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::process::Command;
use vaultgate_runtime::config::Source;

pub struct Child {
    process: tokio::process::Child,
    /// The child's standard input. It writes a byte there once it listens, and stops when this end closes.
    _lifeline: UnixStream,
}

impl Child {
    /// Returns once the service listens.
    pub async fn start(service: &str, source: &Source) -> Result<Self> {
        let (mut lifeline, theirs) = UnixStream::pair()?;
        let theirs = theirs.into_std()?;
        theirs.set_nonblocking(false)?;
        let mut process = Command::new(std::env::current_exe()?)
            .args([service, "--supervised"])
            .env("CONFIG_PATH", source.file.clone().unwrap_or_default())
            .envs(&source.variables)
            .stdin(Stdio::from(OwnedFd::from(theirs)))
            .spawn()
            .with_context(|| format!("cannot start `vaultgate {service}`"))?;
        if lifeline.read_u8().await.is_err() {
            bail!("`vaultgate {service}` could not start ({})", process.wait().await?);
        }
        tracing::info!("`vaultgate {service}` runs as process {}", process.id().unwrap_or_default());
        Ok(Self { process, _lifeline: lifeline })
    }

    pub fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.process.id()?.try_into().ok()?)
    }

    /// Waits for the process to end, and says how it did.
    pub async fn ended(&mut self) -> String {
        self.process.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string())
    }

    /// It is never killed: it may be finishing a commit.
    pub async fn stop(mut self) {
        signal(self.pid(), Signal::TERM);
        self.ended().await;
    }
}

pub fn reopen_logs(pids: &[Option<Pid>]) {
    pids.iter().for_each(|pid| signal(*pid, Signal::HUP));
}

fn signal(pid: Option<Pid>, signal: Signal) {
    // It fails only if the process has ended.
    let _ = pid.map(|pid| kill_process(pid, signal));
}
