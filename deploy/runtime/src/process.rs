//! The life of a process: options, runtime, exit status and the signals that end it.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use crate::config::{Config, Source};
use crate::log;

/// How long calls in flight get to finish at shutdown. A commit in progress is always finished.
pub const GRACE: Duration = Duration::from_secs(5);

const MAX_BLOCKING_THREADS: usize = 16;
/// The most that macOS grants.
const MAX_OPEN_FILES: u64 = 10_240;

#[derive(clap::Args, Debug)]
pub struct ConfigOption {
    /// The config file [default: $CONFIG_PATH, or ~/.config/vaultgate.json if it exists]
    #[arg(long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,
}

impl ConfigOption {
    pub fn source(&self) -> Result<Source> {
        Source::find(self.config.as_deref())
    }

    /// For a command that looks at a server, which may have had its sign-in from `up --public-url`.
    pub fn load(&self) -> Result<Config> {
        self.source()?.load_with_sign_in()
    }
}

/// The options that both services take.
#[derive(Parser, Debug)]
#[command(version, about = None)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    pub config: ConfigOption,

    /// Standard input is a socket to `up`. The service says there when it listens, and stops when `up` is gone.
    #[arg(long, hide = true)]
    supervised: bool,
}

impl Options {
    pub fn from_command_line() -> Self {
        Self::parse()
    }

    /// Loads the config, opens its log file and starts listening for signals.
    pub fn start(&self) -> Result<(Config, Stop)> {
        let config = self.config.source()?.load()?;
        if let Some(path) = &config.log_file {
            log::open_file(path)?;
        }
        let stop = Stop::listen(config.log_file.clone(), self.supervised)?;
        Ok((config, stop))
    }

    pub fn announce_listening(&self) {
        if self.supervised {
            let _ = rustix::io::write(io::stdin(), b"\n");
        }
    }
}

/// Runs a program to its end. An error is logged and gives status 1.
pub fn run(program: impl Future<Output = Result<()>>) -> ExitCode {
    log::start();
    // Every session may hold a stream, and the usual soft limits are 256 and 1024.
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ =
        setrlimit(Resource::Nofile, Rlimit { current: Some(maximum.unwrap_or(u64::MAX).min(MAX_OPEN_FILES)), maximum });
    // One async thread: a call spends less time on work than a hand-over between threads would take.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(MAX_BLOCKING_THREADS).build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(program);
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The requests to stop.
pub struct Stop {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
    orphaned: Option<oneshot::Receiver<()>>,
    log_file: Option<PathBuf>,
}

impl Stop {
    pub fn listen(log_file: Option<PathBuf>, supervised: bool) -> io::Result<Self> {
        let orphaned = supervised.then(|| {
            let (sender, receiver) = oneshot::channel();
            std::thread::spawn(move || {
                let _ = io::copy(&mut io::stdin(), &mut io::sink());
                sender.send(())
            });
            receiver
        });
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hangup: signal(SignalKind::hangup())?,
            orphaned,
            log_file,
        })
    }

    /// Waits for a request to stop and returns its signal's name. With a log file, SIGHUP reopens that instead.
    pub async fn requested(mut self, on_reopen: impl Fn()) -> &'static str {
        loop {
            tokio::select! {
                biased;
                _ = self.terminate.recv() => return "SIGTERM",
                _ = self.interrupt.recv() => return "SIGINT",
                _ = self.hangup.recv() => {
                    let Some(path) = &self.log_file else { return "SIGHUP" };
                    if let Err(error) = log::open_file(path) {
                        tracing::error!("{error:#}");
                    }
                    on_reopen();
                }
                Some(_) = async { Some(self.orphaned.as_mut()?.await) } => return "SIGTERM",
            }
        }
    }
}
