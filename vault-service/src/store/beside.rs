//! The files around a vault's notes: its root, its git folder and the sync sentinel.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use vaultgate_runtime::config::VaultConfig;

use super::Store;

/// The device and the inode of what is at a path.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

pub fn has_files(folder: &Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

/// `.git`, or the folder that a file of that name points to.
pub fn git_folder(vault: &Path) -> PathBuf {
    let pointer = std::fs::read_to_string(vault.join(".git")).unwrap_or_default();
    vault.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim))
}

/// A linked work tree keeps its objects in the folder of the main one.
pub fn git_folders(vault: &Path) -> [PathBuf; 2] {
    let own = git_folder(vault);
    [own.join(std::fs::read_to_string(own.join("commondir")).unwrap_or_default().trim()), own]
}

/// `nudge-only` uses it even when writes do not.
pub fn sentinel(vault: &VaultConfig) -> PathBuf {
    vault
        .sync_nudge
        .path()
        .map_or_else(|| git_folder(&vault.path).join("vaultgate-sync.nudge"), |path| vault.path.join(path))
}

impl Store {
    /// Fails for an empty folder that has taken the place of the one served last, which is how a vault looks while it
    /// is not mounted. `record` remembers that one.
    pub fn check_mounted(&self, record: &Path) -> anyhow::Result<()> {
        let inode = self.identity.1.to_string();
        let last = std::fs::read_to_string(record).ok();
        anyhow::ensure!(
            last.as_ref().is_none_or(|last| *last == inode) || has_files(&self.path),
            "{} is empty, and is not the folder that was served before. Mount the vault or, if it is a new one, put a file in it",
            self.path.display()
        );
        if last.as_ref() != Some(&inode) {
            std::fs::write(record, inode)?;
        }
        Ok(())
    }
}

/// Rewrites the sentinel with the time, so that a watcher of mtimes and one of content both notice.
pub fn nudge(vault: &VaultConfig) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut file = std::fs::File::from(rustix::fs::open(sentinel(vault), flags, Mode::from_raw_mode(0o666))?);
    // With a fraction, since two writes may fall in one second.
    let now = jiff::Timestamp::now();
    file.write_all(format!("{}.{:06}\n", now.as_second(), now.subsec_microsecond()).as_bytes())
}
