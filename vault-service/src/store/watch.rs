//! Hears of what other programs do to the vault.

use std::path::PathBuf;
use std::sync::Once;

use notify::{Config, ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;

use super::Store;
use crate::policy::ScanPath;

pub struct Watcher {
    root: PathBuf,
    inner: Option<Mutex<RecommendedWatcher>>,
    warning: Once,
}

impl Store {
    /// Calls `report` with each path that may have changed, or with the root if events were lost.
    pub fn watcher(&self, report: impl Fn(ScanPath) + Send + 'static) -> Watcher {
        let root = self.path.clone();
        let handle = move |event: notify::Result<Event>| match event {
            Ok(event) if !event.need_rescan() => {
                let paths =
                    event.paths.iter().filter_map(|path| ScanPath::new(path.strip_prefix(&root).ok()?.to_str()?));
                paths.for_each(&report);
            }
            _ => report(ScanPath::root()),
        };
        let config = Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
        let inner = RecommendedWatcher::new(handle, config).inspect_err(warn).ok().map(Mutex::new);
        Watcher { root: self.path.clone(), inner, warning: Once::new() }
    }
}

impl Watcher {
    /// Makes sure that changes in `folder` are heard.
    pub fn cover(&self, folder: &ScanPath) {
        // inotify needs a watch per folder. Setting them ourselves spares `.git`, and leaves no gap between
        // listing a new folder and watching it.
        let mode = match cfg!(target_os = "linux") {
            true => RecursiveMode::NonRecursive,
            false if folder.is_empty() => RecursiveMode::Recursive,
            false => return,
        };
        if let Some(inner) = &self.inner
            && let Err(error) = inner.lock().watch(&self.root.join(&**folder), mode)
            && !matches!(error.kind, ErrorKind::PathNotFound)
        {
            self.warning.call_once(|| warn(&error));
        }
    }
}

fn warn(error: &notify::Error) {
    tracing::warn!(
        "cannot watch the vault, so other programs' edits are found only every reconcileIntervalSeconds: {error}. \
         On Linux, raise fs.inotify.max_user_watches and max_user_instances"
    );
}
