//! The policy gate. Only this module can make the paths that [`crate::store`] accepts.

mod names;
mod path;
mod protected;
mod restriction;
#[cfg(test)]
mod tests;

use anyhow::Context;
use vaultgate_proto::{Error, ErrorCode, Result};
use vaultgate_runtime::config::{VaultConfig, clean_path};
use vaultgate_runtime::fold::deny_key;

pub use self::names::{check_new_name, is_hidden_name};
pub use self::path::{CheckedPath, ScanPath, can_link, extension, is_in_trash, is_note, is_temporary, is_trash, split};
use self::protected::Protected;
pub use self::restriction::{Marking, Restriction};

const MAX_PATH_BYTES: usize = 4000;
const MAX_DEPTH: usize = 100;

pub struct Gate {
    rules: Vec<Rule>,
    protected: Protected,
}

/// An entry of `denyPaths`, `readOnlyPaths` or `quarantinePaths`.
struct Rule {
    list: &'static str,
    entry: String,
    /// Its [`deny_key`].
    key: String,
    restriction: Restriction,
}

impl Gate {
    pub fn new(config: &VaultConfig) -> anyhow::Result<Self> {
        let mut rules = Vec::new();
        let restrictions = [Restriction::HIDDEN, Restriction::READ_ONLY, Restriction::QUARANTINED];
        for ((list, entries), restriction) in config.clone().path_rules().into_iter().zip(restrictions) {
            rules.extend(entries.drain(..).map(|entry| Rule { list, key: deny_key(&entry), entry, restriction }));
        }
        Ok(Self { rules, protected: Protected::new(&config.deny_binary_paths).context("denyBinaryPaths: too long")? })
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
        self.restriction(path).hidden
    }

    /// What the config says of a path.
    pub fn restriction(&self, path: &str) -> Restriction {
        if self.rules.is_empty() {
            return Restriction::NONE;
        }
        let key = deny_key(path);
        self.rules
            .iter()
            .filter(|rule| is_within(&key, &rule.key))
            .fold(Restriction::NONE, |all, rule| all | rule.restriction)
    }

    /// The entries that cover none of `paths`, each with its key: they may be misspelt.
    pub fn idle_rules<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Vec<(&str, &str)> {
        let mut rules: Vec<_> = self.rules.iter().filter(|rule| !rule.entry.split('/').any(is_hidden_name)).collect();
        let mut patterns: Vec<&str> = self.protected.patterns().collect();
        for path in paths {
            if rules.is_empty() && patterns.is_empty() {
                break;
            }
            let key = deny_key(path);
            rules.retain(|rule| rule.key != key);
            self.protected.covering(path).for_each(|used| patterns.retain(|pattern| *pattern != used));
        }
        let rules = rules.into_iter().map(|rule| (rule.list, rule.entry.as_str()));
        rules.chain(patterns.into_iter().map(|pattern| ("denyBinaryPaths", pattern))).collect()
    }
}

/// Whether `path` is `folder` or lies beneath it.
pub fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
