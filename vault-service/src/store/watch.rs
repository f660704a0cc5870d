//! Hears of what other programs do to the vault.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use notify::{Config, ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;

use super::Store;
use crate::policy::ScanPath;

pub struct Watcher {
    root: PathBuf,
    report: Arc<dyn Fn(ScanPath) + Send + Sync>,
    /// It is made on first use, and tried again after a failure.
    inner: Mutex<Option<RecommendedWatcher>>,
    /// How often a folder could not be watched, since all last were.
    failures: AtomicU64,
}

impl Store {
    /// Calls `report` with each path that may have changed, or with the root if events were lost.
    pub fn watcher(&self, report: impl Fn(ScanPath) + Send + Sync + 'static) -> Watcher {
        Watcher { root: self.path.clone(), report: Arc::new(report), inner: Mutex::default(), failures: 0.into() }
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
        let mut inner = self.inner.lock();
        let watched = inner
            .take()
            .map_or_else(|| self.connect(), Ok)
            .and_then(|watcher| inner.insert(watcher).watch(&self.root.join(&**folder), mode));
        if let Err(error) = watched
            && !matches!(error.kind, ErrorKind::PathNotFound)
            && self.failures.fetch_add(1, Relaxed) == 0
        {
            tracing::warn!(
                "cannot watch all of {}, so it is searched for other programs' edits every few seconds: {error}. \
                 On Linux, raise fs.inotify.max_user_watches and max_user_instances",
                self.root.display()
            );
        }
    }

    /// Whether some edits would go unheard.
    pub fn has_gaps(&self) -> bool {
        self.failures.load(Relaxed) > 0
    }

    /// `walk` must cover every folder. If that all works, the gaps are closed.
    pub fn renew(&self, walk: impl FnOnce()) {
        let before = self.failures.load(Relaxed);
        walk();
        if before > 0 && self.failures.compare_exchange(before, 0, Relaxed, Relaxed).is_ok() {
            tracing::info!("all of {} is watched again", self.root.display());
        }
    }

    fn connect(&self) -> notify::Result<RecommendedWatcher> {
        let (root, report) = (self.root.clone(), self.report.clone());
        let handle = move |event: notify::Result<Event>| match event {
            Ok(event) if !event.need_rescan() => {
                let paths =
                    event.paths.iter().filter_map(|path| ScanPath::new(path.strip_prefix(&root).ok()?.to_str()?));
                paths.for_each(&*report);
            }
            _ => {
                let advice = "If this is frequent on Linux, raise fs.inotify.max_queued_events";
                tracing::warn!(
                    "file events were lost, so all of {} is compared with the index. {advice}",
                    root.display()
                );
                report(ScanPath::root());
            }
        };
        RecommendedWatcher::new(
            handle,
            Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE),
        )
    }
}
