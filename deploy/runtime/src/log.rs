//! The log: a timestamp and a message a line. Errors go to stderr, the rest to stdout, and both to `logFile`.

use std::fmt::{self, Write as _};
use std::fs::{File, OpenOptions};
use std::io::{self, Write as _};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::config::{Config, LogFormat};
use crate::text::{one_line, timestamp};

static FILE: Mutex<Option<File>> = Mutex::new(None);
static IS_JSON: AtomicBool = AtomicBool::new(false);

/// Starts logging. Only our own crates are heard, since libraries may log payloads.
pub fn start() {
    let ours = Targets::new().with_target("vaultgate", Level::INFO);
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Lines).with(ours));
}

pub fn configure(config: &Config) -> Result<()> {
    IS_JSON.store(config.log_format == LogFormat::Json, Relaxed);
    config.log_file.as_deref().map_or(Ok(()), open_file)
}

/// Opens `logFile`, or opens it again after it was rotated.
pub fn open_file(path: &Path) -> Result<()> {
    let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path);
    let advice = || format!("logFile: cannot open {}. Create its folder, or choose another path", path.display());
    *FILE.lock() = Some(file.with_context(advice)?);
    Ok(())
}

struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = *event.metadata().level();
        let mut message = String::with_capacity(256);
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| {
            let _ = write!(message, "{value:?}");
        });
        let label = match level {
            Level::ERROR => "ERROR: ",
            Level::WARN => "WARNING: ",
            _ => "",
        };
        let time = timestamp(Timestamp::now().as_millisecond());
        let line = match IS_JSON.load(Relaxed) {
            true => format!(
                "{}\n",
                serde_json::json!({"time": time.to_string(), "level": level.as_str(), "message": message})
            ),
            false => format!("{time} {label}{}\n", one_line(&message)),
        };

        // A log that cannot be written has nowhere to say so.
        let _ = match level {
            Level::ERROR => io::stderr().write_all(line.as_bytes()),
            _ => io::stdout().write_all(line.as_bytes()),
        };
        if let Some(file) = FILE.lock().as_mut() {
            let _ = file.write_all(line.as_bytes());
        }
    }
}
