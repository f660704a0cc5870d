//! `gitCheckpoint` and `syncNudge`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::section::{POSITIVE, Section};

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GitCheckpoint {
    pub mode: CheckpointMode,
    interval_seconds: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckpointMode {
    Off,
    Commit,
    NudgeOnly,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum SyncNudge {
    Switch(bool),
    At(PathBuf),
}

impl Default for GitCheckpoint {
    fn default() -> Self {
        Self { mode: CheckpointMode::Off, interval_seconds: 60 }
    }
}

impl GitCheckpoint {
    pub(super) fn overlaid(self, parent: &mut Section) -> Result<Self> {
        let Some(mut section) = parent.section("gitCheckpoint")? else { return Ok(self) };
        let mode = section.shaped("mode", "off, commit or nudge-only")?.unwrap_or(self.mode);
        let interval_seconds = section.integer("intervalSeconds", self.interval_seconds, POSITIVE)?;
        section.finish().map(|()| Self { mode, interval_seconds })
    }

    pub fn interval(self) -> Duration {
        Duration::from_secs(self.interval_seconds)
    }
}

impl SyncNudge {
    pub(super) fn overlaid(&self, section: &mut Section) -> Result<Self> {
        let is_note = |path: &PathBuf| {
            path.extension().is_some_and(|it| ["md", "canvas", "base"].iter().any(|kind| it.eq_ignore_ascii_case(kind)))
        };
        Ok(match section.shaped("syncNudge", "true, false or a path")?.unwrap_or_else(|| self.clone()) {
            Self::At(path) if is_note(&path) || path.file_name().is_none() => {
                return Err(section
                    .error("syncNudge", "is overwritten at every write. Name a file of its own, such as .sync-nudge"));
            }
            // From a variable, it comes as text.
            Self::At(path) => path
                .to_string_lossy()
                .to_lowercase()
                .parse()
                .map_or(Self::At(super::section::in_home(path)), Self::Switch),
            switch => switch,
        })
    }

    pub fn is_on(&self) -> bool {
        !matches!(self, Self::Switch(false))
    }

    /// Absolute, or from the vault's root.
    pub fn path(&self) -> Option<&PathBuf> {
        if let Self::At(path) = self { Some(path) } else { None }
    }
}
