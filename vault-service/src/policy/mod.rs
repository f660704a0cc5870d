//! The policy gate. Only this module can make the paths that [`crate::store`] accepts.

mod names;
mod path;
mod protected;
#[cfg(test)]
mod tests;

use anyhow::Context;
use vaultgate_proto::{Error, ErrorCode, Result};
use vaultgate_runtime::config::{VaultConfig, clean_path};
use vaultgate_runtime::fold::deny_key;

pub use self::names::{check_new_name, is_hidden_name};
pub use self::path::{CheckedPath, ScanPath, extension, is_in_trash, is_note, is_trash, split};
use self::protected::Protected;

const MAX_PATH_BYTES: usize = 4000;
const MAX_DEPTH: usize = 100;

pub struct Gate {
    /// Each entry of `denyPaths`, and its [`deny_key`].
    denied: Vec<(String, String)>,
    protected: Protected,
}

impl Gate {
    pub fn new(config: &VaultConfig) -> anyhow::Result<Self> {
        let denied = config.deny_paths.iter().map(|entry| (entry.clone(), deny_key(entry))).collect();
        Ok(Self { denied, protected: Protected::new(&config.deny_binary_paths).context("denyBinaryPaths: too long")? })
    }

    /// Cleans and judges a path that a caller sent. The empty path is the root.
    pub fn check(&self, path: &str) -> Result<CheckedPath> {
        self.check_as("", path)
    }

    /// [`Self::check`] for a call with two paths. `role`, such as `source `, says which was refused.
    pub fn check_as(&self, role: &str, path: &str) -> Result<CheckedPath> {
        let refuse =
            |path: &str, why: &str| Error::new(ErrorCode::Denied, format!("Access denied: {role}'{path}' {why}"));
        if path.len() > MAX_PATH_BYTES || path.matches('/').count() > MAX_DEPTH || path.contains('\0') {
            return Err(Error::invalid(format!(
                "Invalid path: it may have {MAX_PATH_BYTES} bytes and {MAX_DEPTH} folders at most, and no NUL"
            )));
        }
        let path =
            clean_path(path).ok_or_else(|| refuse(path, "leaves the vault. Give a path from the vault's root"))?;
        if self.denies(&path) {
            Err(refuse(&path, "is restricted"))
        } else if path.split('/').any(is_hidden_name) {
            Err(refuse(&path, "is restricted. Hidden files, such as those that start with a dot, are closed"))
        } else {
            Ok(CheckedPath::new(&path))
        }
    }

    /// The one way into the trash: to a file that we put there, under the policy of the path that it had.
    pub fn check_trashed(&self, path: &str, origin_of: impl Fn(&str) -> Option<String>) -> Option<CheckedPath> {
        let path = clean_path(path).filter(|path| is_in_trash(path))?;
        origin_of(&path).filter(|origin| self.check(origin).is_ok()).map(|_| CheckedPath::new(&path))
    }

    /// Whether `denyBinaryPaths` keeps a file's content from callers.
    pub fn protects(&self, path: &str) -> bool {
        !is_note(path) && self.protected.covering(path).next().is_some()
    }

    /// Lets a path found on disk through, unless it is denied.
    pub fn admit(&self, path: &ScanPath) -> Option<CheckedPath> {
        (!self.denies(path)).then(|| path.admitted())
    }

    fn denies(&self, path: &str) -> bool {
        !self.denied.is_empty() && {
            let key = deny_key(path);
            self.denied.iter().any(|(_, rule)| is_within(&key, rule))
        }
    }

    /// The entries that cover none of `paths`, each with its key: they may be misspelt.
    pub fn idle_rules<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Vec<(&str, &str)> {
        let mut denied: Vec<_> =
            self.denied.iter().filter(|(entry, _)| !entry.split('/').any(is_hidden_name)).collect();
        let mut patterns: Vec<&str> = self.protected.patterns().collect();
        for path in paths {
            if denied.is_empty() && patterns.is_empty() {
                break;
            }
            let key = deny_key(path);
            denied.retain(|(_, rule)| *rule != key);
            self.protected.covering(path).for_each(|used| patterns.retain(|pattern| *pattern != used));
        }
        let denied = denied.into_iter().map(|(entry, _)| ("denyPaths", entry.as_str()));
        denied.chain(patterns.into_iter().map(|pattern| ("denyBinaryPaths", pattern))).collect()
    }
}

/// Whether `path` is `folder` or lies beneath it.
pub fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
