//! The log: a timestamp and a message a line. Errors go to stderr, the rest to stdout, and both to `logFile`.

use std::fmt::{self, Write as _};
use std::fs::{File, OpenOptions};
use std::io::{self, Write as _};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::text::{one_line, timestamp};

static FILE: Mutex<Option<File>> = Mutex::new(None);

/// Starts logging. Only our own crates are heard, since libraries may log payloads.
pub fn start() {
    let ours = Targets::new().with_target("vaultgate", Level::INFO);
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Lines).with(ours));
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
        let line = format!("{} {label}{}\n", timestamp(Timestamp::now().as_millisecond()), one_line(&message));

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
