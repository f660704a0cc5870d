//! Finds a literal text or a regular expression, ignoring case: the filters narrow, and the files confirm.

use std::borrow::Cow;
use std::sync::Arc;

use memchr::memmem::Finder;
use rayon::prelude::*;
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::literal::{ExtractKind, Extractor};
use unicode_normalization::is_nfc;
use vaultgate_proto::{Error, Line, Match, Result};
use vaultgate_runtime::fold::{fold, normalize};

use super::{excerpt, trigrams};
use crate::catalog::Entry;
use crate::markdown::{lines, readable};

const MAX_LINE_BYTES: usize = 1000;
const MAX_PATTERN_BYTES: usize = 4 << 20;

/// How many notes are read side by side before the caller may have had enough. It doubles while they have not.
const FIRST_BATCH: usize = 32;
const LAST_BATCH: usize = 2048;

pub struct Needle {
    matcher: Matcher,
    /// A note that matches has all the trigrams of one of these.
    alternatives: Vec<Vec<u32>>,
}

enum Matcher {
    Literal(Box<Finder<'static>>),
    Pattern(Regex),
}

impl Needle {
    pub fn new(query: &str) -> Self {
        let folded = fold(query);
        Self {
            matcher: Matcher::Literal(Finder::new(&folded).into_owned().into()),
            alternatives: vec![trigrams::hashes(&folded).collect()],
        }
    }

    /// It takes time in proportion to the text, whatever the pattern.
    pub fn pattern(query: &str) -> Result<Self> {
        let pattern = normalize(query);
        let regex = RegexBuilder::new(&pattern)
            .case_insensitive(true)
            .multi_line(true)
            .crlf(true)
            .size_limit(MAX_PATTERN_BYTES)
            .build();
        let regex = regex.map_err(|error| {
            let why = error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
            Error::invalid(format!("Invalid regex: {why}. Escape what is meant literally, or leave regex out"))
        })?;
        // What every match must start with, or end with. The more telling of the two narrows the search.
        let ends = [ExtractKind::Prefix, ExtractKind::Suffix].map(|kind| {
            let literals = Extractor::new().kind(kind).extract(&regex_syntax::parse(&pattern).ok()?);
            let hashes = |bytes: &[u8]| {
                bytes
                    .utf8_chunks()
                    .flat_map(|chunk| trigrams::hashes(&fold(chunk.valid())).collect::<Vec<_>>())
                    .collect()
            };
            Some(literals.literals()?.iter().map(|literal| hashes(literal.as_bytes())).collect::<Vec<Vec<u32>>>())
        });
        let alternatives = ends.into_iter().flatten().max_by_key(|all| all.iter().map(Vec::len).min());
        Ok(Self { matcher: Matcher::Pattern(regex), alternatives: alternatives.unwrap_or(vec![Vec::new()]) })
    }

    pub fn may_be_in(&self, entry: &Entry) -> bool {
        self.alternatives.iter().any(|hashes| entry.facts.trigrams.may_hold(hashes))
    }

    pub fn is_in(&self, text: &str) -> bool {
        !self.lines(text, 1).is_empty()
    }

    /// The matching lines of `notes`, in order, and at most `wanted` of each. `read` gives a note's label and bytes, and
    /// is called as they are needed.
    pub fn scan<'a>(
        &'a self,
        read: impl Fn(&Arc<Entry>) -> Option<(String, Vec<u8>)> + Sync + Send + Copy + 'a,
        notes: &'a [Arc<Entry>],
        wanted: usize,
    ) -> impl Iterator<Item = Match> {
        let in_note = move |note: &Arc<Entry>| {
            let (path, bytes) = read(note).unwrap_or_default();
            let found = if path.is_empty() { Vec::new() } else { self.lines(&readable(&bytes), wanted) };
            found.into_iter().map(|line| Match { path: path.clone(), line: Some(line) }).collect::<Vec<_>>()
        };
        let sizes = std::iter::successors(Some(FIRST_BATCH), |size| Some(LAST_BATCH.min(size * 2)));
        let batches =
            sizes.scan(notes, |rest, size| rest.split_off(..size.min(rest.len())).filter(|batch| !batch.is_empty()));
        batches.flat_map(move |batch| batch.par_iter().with_min_len(16).flat_map_iter(in_note).collect::<Vec<_>>())
    }

    fn lines(&self, text: &str, wanted: usize) -> Vec<Line> {
        let text = &text[lines::after_bom(text)..];
        let searched: Cow<'_, str> = match self.matcher {
            Matcher::Literal(_) => fold(text).into(),
            Matcher::Pattern(_) if text.is_ascii() || (is_nfc(text) && !text.contains(['\u{a0}', '\u{202f}'])) => {
                text.into()
            }
            Matcher::Pattern(_) => normalize(text).into(),
        };
        let (mut numbering, mut originals) = (lines::Numbering::new(&searched), lines::each(text, 0));
        let (mut found, mut from, mut lines_passed) = (Vec::new(), 0, 0);
        while found.len() < wanted
            && let Some(at) = self.find(&searched, from)
        {
            let number = numbering.at(at);
            let Some((_, line)) = originals.nth(number - 1 - lines_passed) else { break };
            // Folding can change lengths, so in a long line this is only near the match.
            let column = at.saturating_sub(lines::start(&searched, at));
            found.push(Line { number: number as u32, text: excerpt(line, column, MAX_LINE_BYTES) });
            (from, lines_passed) = (lines::next(&searched, at), number);
        }
        found
    }

    /// `from` starts a line.
    fn find(&self, text: &str, from: usize) -> Option<usize> {
        match &self.matcher {
            Matcher::Literal(finder) => finder.find(&text.as_bytes()[from..]).map(|offset| from + offset),
            // One pass rules most notes out. A match there may span lines, so it is then looked for line by line.
            Matcher::Pattern(regex) if from == 0 && !regex.is_match(text) => None,
            Matcher::Pattern(regex) => {
                lines::each(text, from).find_map(|(start, line)| Some(start + regex.find(line)?.start()))
            }
        }
    }
}
