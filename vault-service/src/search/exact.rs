//! Finds a literal text, ignoring case: the filters narrow, and the files confirm.

use std::sync::Arc;

use memchr::memmem::Finder;
use rayon::prelude::*;
use vaultgate_proto::{Line, Match};
use vaultgate_runtime::fold::fold;

use super::{excerpt, trigrams};
use crate::catalog::Entry;
use crate::changeset::MAX_TEXT_BYTES;
use crate::markdown::{lines, readable};
use crate::store::Store;

const MAX_LINE_BYTES: usize = 1000;

/// How many notes are read side by side before the caller may have had enough.
const BATCH: usize = 128;

pub struct Needle {
    finder: Finder<'static>,
    trigrams: Vec<u32>,
}

impl Needle {
    pub fn new(query: &str) -> Self {
        let folded = fold(query);
        Self { finder: Finder::new(&folded).into_owned(), trigrams: trigrams::hashes(&folded).collect() }
    }

    pub fn may_be_in(&self, entry: &Entry) -> bool {
        entry.facts.trigrams.may_hold(&self.trigrams)
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.finder.find(fold(text).as_bytes()).is_some()
    }

    /// The matching lines of `notes`, in order, and at most `wanted` of each. Notes are read as they are needed.
    pub fn scan<'a>(&'a self, store: &'a Store, notes: &'a [Arc<Entry>], wanted: usize) -> impl Iterator<Item = Match> {
        let in_note = move |note: &Arc<Entry>| {
            let bytes = store.open(&note.path).and_then(|file| file.read(MAX_TEXT_BYTES)).unwrap_or_default();
            let found = self.lines(&readable(&bytes), wanted);
            found.into_iter().map(|line| Match { path: note.path.to_string(), line: Some(line) }).collect::<Vec<_>>()
        };
        notes
            .chunks(BATCH)
            .flat_map(move |batch| batch.par_iter().with_min_len(8).flat_map_iter(in_note).collect::<Vec<_>>())
    }

    fn lines(&self, text: &str, wanted: usize) -> Vec<Line> {
        let folded = fold(text);
        let (mut numbering, mut originals) =
            (lines::Numbering::new(&folded), lines::each(text, lines::after_bom(text)));
        let (mut found, mut from, mut lines_passed) = (Vec::new(), 0, 0);
        while found.len() < wanted
            && let Some(at) = self.finder.find(&folded.as_bytes()[from..]).map(|offset| from + offset)
        {
            let number = numbering.at(at);
            let Some((_, line)) = originals.nth(number - 1 - lines_passed) else { break };
            // Folding can change lengths, so in a long line this is only near the match.
            let column = at.saturating_sub(lines::start(&folded, at));
            found.push(Line { number: number as u32, text: excerpt(line, column, MAX_LINE_BYTES) });
            (from, lines_passed) = (lines::next(&folded, at), number);
        }
        found
    }
}
