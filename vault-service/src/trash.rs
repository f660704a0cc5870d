//! Empties the vault's `.trash` of what is old. It goes through the journal, which keeps each file's content.

use vaultgate_proto::event::Kind as EventKind;
use vaultgate_proto::{PurgeSummary, Purged, Result};
use vaultgate_runtime::config::VaultConfig;

use crate::changeset::{Actor, Changeset, PURGE};
use crate::policy::{CheckedPath, split};
use crate::store::{Kind, nearest_millisecond};
use crate::vaults::Folder;

pub const DAY_MS: i64 = 24 * 60 * 60 * 1000;
const ACTOR: Actor<'_> = Actor { user: "", client: "", tool: PURGE };

pub fn purge(folder: &Folder, config: &VaultConfig, now: i64, report: &dyn Fn(EventKind)) {
    let mut run = Run { folder, config, now, report, summary: PurgeSummary::default() };
    run.sweep(&CheckedPath::trash(), 0);
    let PurgeSummary { files, errors, .. } = run.summary;
    if files + errors > 0 {
        let (name, days) = (&config.name, config.trash_retention_days);
        tracing::info!("trash purge of {name}: {files} file(s) older than {days} day(s) removed");
        report(EventKind::PurgeSummary(run.summary));
    }
}

struct Run<'a> {
    folder: &'a Folder,
    config: &'a VaultConfig,
    now: i64,
    report: &'a dyn Fn(EventKind),
    summary: PurgeSummary,
}

impl Run<'_> {
    /// `arrived` is the latest time at which a folder above was changed or moved here. Returns how many entries
    /// the folder had, and how many are left.
    fn sweep(&mut self, path: &CheckedPath, arrived: i64) -> (usize, usize) {
        let Some(children) = self.attempt(path, self.folder.store.list_all(path)) else { return (1, 1) };
        let (mut left, had) = (children.len(), children.len());
        for (child, kind, stamp) in children {
            if !self.config.trash_purge_all && self.folder.trashed.origin(&child).is_none() {
                continue;
            }
            // Never the mtime: a note from years ago may have been deleted today.
            let arrived = arrived.max(nearest_millisecond(stamp.ctime)).max(time_in_name(&child).unwrap_or(0));
            let is_old = self.now - arrived > self.config.trash_retention_days as i64 * DAY_MS;
            let is_due = match kind {
                Kind::Folder => matches!(self.sweep(&child, arrived), (had, 0) if had > 0 || is_old),
                _ => is_old,
            };
            if is_due && self.attempt(&child, self.remove(&child, kind)).is_some() {
                left -= 1;
                if kind != Kind::Folder {
                    (self.summary.files, self.summary.bytes) =
                        (self.summary.files + 1, self.summary.bytes + stamp.size);
                    let age_days = ((self.now - arrived) / DAY_MS) as u64;
                    (self.report)(EventKind::Purged(Purged { path: child.to_string(), bytes: stamp.size, age_days }));
                }
            }
        }
        (had, left)
    }

    fn remove(&self, path: &CheckedPath, kind: Kind) -> Result<()> {
        let (mut journal, store) = (self.folder.journal.blocking_lock(), &self.folder.store);
        let mut changes = Changeset::new(store);
        match kind {
            Kind::File => changes.remove(&store.open(path)?)?,
            Kind::Folder | Kind::Other => changes.prune(path),
        }
        changes.commit(&mut journal, &ACTOR).map(drop).map_err(|failure| failure.error)
    }

    fn attempt<T>(&mut self, path: &CheckedPath, outcome: Result<T>) -> Option<T> {
        let count = |error: &_| {
            self.summary.errors += 1;
            tracing::warn!("trash purge of {}: '{path}' stays: {error}", self.config.name);
        };
        outcome.inspect_err(count).ok()
    }
}

/// The `_<milliseconds>` before the extension.
fn time_in_name(path: &str) -> Option<i64> {
    let name = split(path).1;
    let time = |stem: &str| stem.rsplit_once('_').filter(|(_, digits)| digits.len() == 13)?.1.parse().ok();
    time(name).or_else(|| time(name.rsplit_once('.')?.0))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use jiff::Timestamp;

    use super::*;
    use crate::changeset::Journal;
    use crate::testing::{Scratch, path};

    /// What is left after a purge `days` from now, and the paths that it reported.
    fn purged(all: bool, days: i64) -> (Vec<String>, Vec<String>) {
        let now = Timestamp::now().as_millisecond();
        let recent = format!(".trash/later_{}.md", now + 20 * DAY_MS);
        let scratch = Scratch::new(&[("ours.md", ""), ("kept.md", ""), (".trash/d/.theirs", ""), (&recent, "")]);
        std::os::unix::fs::symlink("..", scratch.store.path.join(".trash/link")).unwrap();
        std::fs::create_dir(scratch.store.path.join(".trash/empty")).unwrap();
        let folder =
            Folder::new(scratch.store.clone(), Journal::open(&scratch.state).unwrap(), scratch.state.clone()).unwrap();
        let mut changes = Changeset::new(&folder.store);
        changes.trash(&folder.store.open(&path("ours.md")).unwrap()).unwrap();
        changes.commit(&mut folder.journal.blocking_lock(), &ACTOR).unwrap();

        let config = VaultConfig { trash_purge_all: all, ..VaultConfig::default() };
        let reported = RefCell::new(Vec::new());
        purge(&folder, &config, now + days * DAY_MS, &|event| match event {
            EventKind::Purged(file) => reported.borrow_mut().push(file.path),
            EventKind::PurgeSummary(summary) => assert_eq!(summary.errors, 0),
        });
        assert!(scratch.store.path.join("kept.md").exists());
        let left = folder.store.list_all(&CheckedPath::trash()).unwrap().into_iter().map(|(path, ..)| path.to_string());
        let names = |paths: Vec<String>| {
            let names = paths.iter().map(|path| path[".trash/".len()..].replace(|c: char| c.is_ascii_digit(), ""));
            Vec::from_iter(names.collect::<std::collections::BTreeSet<_>>())
        };
        (names(left.collect()), names(reported.take()))
    }

    #[test]
    fn nothing_goes_before_its_time() {
        assert_eq!(purged(true, 29).0, ["d", "empty", "later_.md", "link", "ours_.md"]);
    }

    #[test]
    fn by_default_only_our_own_files_go() {
        let (left, reported) = purged(false, 31);
        assert_eq!(left, ["d", "empty", "later_.md", "link"]);
        assert_eq!(reported, ["ours_.md"]);
    }

    #[test]
    fn purging_all_removes_links_without_following_them_and_goes_by_the_latest_time() {
        let (left, reported) = purged(true, 31);
        assert_eq!(left, ["later_.md"]);
        assert_eq!(reported, ["d/.theirs", "link", "ours_.md"]);
    }
}
