//! The life of a process: options, runtime, exit status and the signals that end it.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use crate::config::{Config, Source};
use crate::confine::Confinement;
use crate::{log, telemetry};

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

    /// Loads the config and sets the log up.
    pub fn load(&self) -> Result<Config> {
        let config = self.config.source()?.load()?;
        log::configure(&config).map(|()| config)
    }

    /// Confines the process, and only then starts the first threads. `own_threads` are those beyond any service's.
    pub fn start(
        &self,
        service: &'static str,
        config: &Config,
        confinement: &Confinement,
        own_threads: usize,
    ) -> Result<Stop> {
        // The async thread, and the one that waits for `up` to go.
        let threads = 2 + MAX_BLOCKING_THREADS + telemetry::THREADS + own_threads;
        let zone = time_zone().inspect_err(|fault| tracing::warn!("{fault}")).unwrap_or_else(|_| "UTC".into());
        tracing::info!("{service} starts: max_os_threads={threads} time_zone={zone}");
        confinement.enter(service)?;
        telemetry::start(service);
        Ok(Stop::listen(config.log_file.clone(), self.supervised)?)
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
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(open_files_limit()), ..getrlimit(Resource::Nofile) });
    // One async thread: a call spends less time on work than a hand-over between threads would take.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(MAX_BLOCKING_THREADS).build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(program);
        runtime.block_on(telemetry::stop());
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<Restart>() => ExitCode::from(Restart::STATUS),
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

pub fn open_files_limit() -> u64 {
    getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX).min(MAX_OPEN_FILES)
}

/// Ends a service that wants its supervisor to start it again.
#[derive(Debug)]
pub struct Restart;

impl Restart {
    /// `EX_TEMPFAIL`.
    pub const STATUS: u8 = 75;
}

impl std::error::Error for Restart {}

impl std::fmt::Display for Restart {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the service must be started again")
    }
}

/// Its name and its offset now.
pub fn time_zone() -> Result<String> {
    let unknown = || anyhow::anyhow!("TZ names no known zone. Use a name such as Europe/Paris, and install tzdata");
    let zone =
        TimeZone::try_system().or_else(|_| std::env::var_os("TZ").map_or(Ok(TimeZone::UTC), |_| Err(unknown())))?;
    Ok(format!("{} (UTC{})", zone.iana_name().unwrap_or("local"), zone.to_offset(Timestamp::now())))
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
