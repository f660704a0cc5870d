//! One service as a child process.

use std::cell::Cell;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::process::Command;
use vaultgate_runtime::config::Source;
use vaultgate_runtime::process::Restart;

pub struct Child {
    /// It follows a restart.
    pub pid: Rc<Cell<Option<Pid>>>,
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
        let pid = process.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { pid: Rc::new(pid.into()), process, _lifeline: lifeline })
    }

    /// Starts it again whenever it asks for that. Returns how it ended otherwise.
    pub async fn keep_running(&mut self, service: &str, source: &Source) -> String {
        while self.process.wait().await.is_ok_and(|status| status.code() == Some(Restart::STATUS.into())) {
            self.pid.set(None);
            match Self::start(service, source).await {
                Ok(next) => {
                    self.pid.set(next.pid.get());
                    *self = Self { pid: self.pid.clone(), ..next };
                }
                Err(error) => return format!("{error:#}"),
            }
        }
        self.ended().await
    }

    /// Waits for the process to end, and says how it did.
    pub async fn ended(&mut self) -> String {
        self.process.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string())
    }

    /// It is never killed: it may be finishing a commit.
    pub async fn stop(mut self) {
        // Once it has been waited for, its id may be another's.
        signal(self.process.id().and(self.pid.get()), Signal::TERM);
        self.ended().await;
    }
}

pub fn reopen_logs(pids: &[Rc<Cell<Option<Pid>>>]) {
    pids.iter().for_each(|pid| signal(pid.get(), Signal::HUP));
}

fn signal(pid: Option<Pid>, signal: Signal) {
    // It fails only if the process has ended.
    let _ = pid.map(|pid| kill_process(pid, signal));
}
