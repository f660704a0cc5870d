//! The headings and blocks of a note that a link can name.

use vaultgate_runtime::fold::fold;
use xxhash_rust::xxh3::xxh3_64;

use super::{Note, covers, lines};

/// A hash of how a link names it, which says nothing of its text.
pub type Anchor = u32;

impl Note<'_> {
    /// Sorted.
    pub fn anchors(&self) -> Box<[Anchor]> {
        let block = |at: usize| {
            let id = self.text[at..lines::end(self.text, at)].trim_end_matches([' ', '\t', '|']);
            let is_id = id.len() > 1 && id[1..].chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
            (is_id && !covers(&self.opaque, at)).then(|| anchor(id))
        };
        // Only a line's last `^` can start an id.
        let carets = lines::each(self.text, self.body)
            .filter_map(|(start, line)| Some(start + memchr::memrchr(b'^', line.as_bytes())?));
        let mut anchors: Vec<Anchor> =
            self.headings.iter().map(|heading| anchor(heading.text)).chain(carets.filter_map(block)).collect();
        anchors.sort_unstable();
        anchors.dedup();
        anchors.into()
    }
}

/// Whether a note with these anchors has all that `subpath` names, as in `Parent#Child`.
pub fn has_all(anchors: &[Anchor], subpath: &str) -> bool {
    // `#[^1]` is a footnote.
    let mut parts = subpath.split('#').map(str::trim).filter(|part| !part.is_empty() && !part.starts_with("[^"));
    parts.all(|part| anchors.binary_search(&anchor(part)).is_ok())
}

/// Obsidian drops a heading's punctuation from a link to it, and ignores case.
fn anchor(name: &str) -> Anchor {
    let mut key = fold(name);
    key.retain(char::is_alphanumeric);
    xxh3_64(key.as_bytes()) as Anchor ^ Anchor::from(name.starts_with('^'))
}
