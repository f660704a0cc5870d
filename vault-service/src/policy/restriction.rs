//! What the owner has said of a file: in the config, or with a note's `ai-access` property.

use std::collections::BTreeSet;
use std::ops::BitOr;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use vaultgate_proto::{Error, ErrorCode, Result};

use super::is_note;
use crate::markdown::{Frontmatter, Note, lines, readable};

const PROPERTY: &str = "ai-access";
/// A longer one names no file. It may be a `data:` URL.
const MAX_TARGET_BYTES: usize = 4000;

/// Several may hold at once, and then each does.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restriction {
    pub hidden: bool,
    pub quarantined: bool,
    pub read_only: bool,
}

/// A note's `ai-access`, which passes to the attachments that it embeds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marking {
    pub restriction: Restriction,
    /// Unresolved.
    pub embeds: Box<[Box<str>]>,
}

impl Restriction {
    pub const NONE: Self = Self { hidden: false, quarantined: false, read_only: false };
    pub const HIDDEN: Self = Self { hidden: true, ..Self::NONE };
    pub const QUARANTINED: Self = Self { quarantined: true, ..Self::NONE };
    pub const READ_ONLY: Self = Self { read_only: true, ..Self::NONE };

    /// What a file says of itself. Whatever is unclear counts as hidden.
    pub fn marked_in(path: &str, bytes: &[u8]) -> Self {
        if !is_note(path) {
            return Self::NONE;
        }
        if let [0xff, 0xfe, rest @ ..] | [0xfe, 0xff, rest @ ..] = bytes {
            // UTF-16. The property and its values are ASCII, so dropping the zeros is enough.
            return Self::marked_in_text(&readable(
                &rest.iter().copied().filter(|byte| *byte != 0).collect::<Vec<u8>>(),
            ));
        }
        Self::marked_in_text(&readable(bytes))
    }

    fn marked_in_text(text: &str) -> Self {
        // What the owner took for frontmatter may lack its last line, or follow a blank one.
        let Some(rest) = text[lines::after_bom(text)..].trim_start().strip_prefix("---") else { return Self::NONE };
        let end = lines::each(rest, 0)
            .skip(1)
            .find(|(_, line)| line.trim_end() == "---")
            .map_or(rest.len(), |(start, _)| start);
        if !rest[..end].to_ascii_lowercase().contains(PROPERTY) {
            return Self::NONE;
        }
        let Some(frontmatter) = Frontmatter::parse(text).filter(Frontmatter::is_valid) else { return Self::HIDDEN };
        let value = |value: &str| match value.trim().to_lowercase().as_str() {
            "quarantined" => Self::QUARANTINED,
            "read-only" => Self::READ_ONLY,
            _ => Self::HIDDEN,
        };
        let marks = frontmatter.entries().filter(|(name, _)| name.trim().eq_ignore_ascii_case(PROPERTY));
        marks
            .map(|(_, values)| values.map(value).reduce(Self::bitor).unwrap_or(Self::HIDDEN))
            .fold(Self::NONE, Self::bitor)
    }

    /// A hidden file is refused in the words for a denied one.
    pub fn check_seen(self, path: &str) -> Result<Self> {
        if self.hidden {
            Err(Error::new(ErrorCode::Denied, format!("Access denied: '{path}' is restricted")))
        } else {
            Ok(self)
        }
    }

    pub fn check_writable(self, path: &str) -> Result<()> {
        match self.check_seen(path)?.read_only {
            true => Err(Error::new(
                ErrorCode::Denied,
                format!("Access denied: '{path}' is read-only, so nothing was changed"),
            )),
            false => Ok(()),
        }
    }
}

impl BitOr for Restriction {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            hidden: self.hidden | other.hidden,
            quarantined: self.quarantined | other.quarantined,
            read_only: self.read_only | other.read_only,
        }
    }
}

impl Marking {
    pub fn of(path: &str, bytes: &[u8]) -> Option<Box<Self>> {
        let restriction = Some(Restriction::marked_in(path, bytes)).filter(|marked| *marked != Restriction::NONE)?;
        let text = readable(bytes);
        let parsed = Note::parse(&text).links.into_iter().filter(|link| link.is_embed).map(|link| link.target);
        // Also within HTML, where no link counts: to miss one here would leave it open.
        let marks = [("![[", &[']', '|', '#'][..]), ("src=\"", &['"']), ("src='", &['\''])];
        let raw = marks
            .into_iter()
            .flat_map(|(start, ends)| text.split(start).skip(1).filter_map(move |rest| Some(rest.split_once(ends)?.0)));
        let raw =
            raw.map(|target| percent_decode_str(target.trim_end_matches('\\').trim()).decode_utf8_lossy().into_owned());
        let embeds: BTreeSet<String> =
            parsed.chain(raw.filter(|target| (1..MAX_TARGET_BYTES).contains(&target.len()))).collect();
        Some(Box::new(Self { restriction, embeds: embeds.into_iter().map(Box::from).collect() }))
    }
}
