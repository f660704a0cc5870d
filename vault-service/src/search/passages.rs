//! Picks the lines of a note that best show why it was found.

use std::cmp::Reverse;

use aho_corasick::AhoCorasick;
use vaultgate_proto::{Line, Passage};

use super::excerpt;
use super::words::{Words, term};
use crate::markdown::{Frontmatter, Note, Span, lines};

const PASSAGES: usize = 2;
const MAX_PASSAGE_BYTES: usize = 280;
/// Terms are told apart by one bit each.
const MAX_TERMS: usize = u64::BITS as usize;

pub struct Highlighter<'a> {
    terms: Vec<&'a str>,
    /// Finds the [`stem_start`]s, in any case.
    starts: Option<AhoCorasick>,
}

#[derive(Clone, Copy)]
struct Candidate {
    /// A match in prose says more than one in a web address.
    in_prose: bool,
    /// Two points for each term, and one for each pair in the query's order.
    score: u32,
    /// Where the line starts in the note, and where its best match starts in the line.
    start: usize,
    focus: usize,
}

impl<'a> Highlighter<'a> {
    pub fn new(mut terms: Vec<&'a str>) -> Self {
        terms.truncate(MAX_TERMS);
        let starts = AhoCorasick::builder().ascii_case_insensitive(true).build(terms.iter().map(|it| stem_start(it)));
        Self { terms, starts: starts.ok() }
    }

    /// The passages in order, and whether the terms stand only in the `summary` property.
    pub fn passages(&self, name: &str, text: &str) -> (Vec<Passage>, bool) {
        let (top, body) = (lines::after_bom(text), Frontmatter::body_start(text));
        let mut chosen = self.best_lines(text, body);

        let mentions = |text: &str| self.judge(0, text).is_some();
        let in_summary = || Frontmatter::parse(text).is_some_and(|it| it.values("summary").any(mentions));
        let summary_only = chosen.is_empty() && !mentions(name) && in_summary();
        if chosen.is_empty() {
            chosen = self.best_lines(&text[..body], top);
        }
        if chosen.is_empty() {
            let opening = lines::each(text, body).find(|(_, line)| !line.trim().is_empty());
            chosen.extend(opening.map(|(start, _)| Candidate { in_prose: true, score: 0, start, focus: 0 }));
        }
        chosen.sort_by_key(|line| line.start);

        // What follows a line, but for its underline, cannot change the headings above it.
        let end = chosen.last().map_or(0, |last| lines::next(text, lines::next(text, last.start)));
        let note = Note::parse(&text[..end.max(body)]);
        let mut numbering = lines::Numbering::new(text);
        let passages = chosen.into_iter().map(|Candidate { start, focus, .. }| {
            let text = excerpt(&text[start..lines::end(text, start)], focus, MAX_PASSAGE_BYTES);
            let headings = note.headings_above(start).into_iter().map(|it| excerpt(it, 0, MAX_PASSAGE_BYTES / 2));
            Passage { line: Some(Line { number: numbering.at(start) as u32, text }), headings: headings.collect() }
        });
        (passages.collect(), summary_only)
    }

    fn best_lines(&self, text: &str, from: usize) -> Vec<Candidate> {
        let perfect = (true, (3 * self.terms.len() as u32).saturating_sub(1));
        let mut best: Vec<Candidate> = Vec::new();
        for (start, line) in lines::each(text, from) {
            if self.terms.is_empty()
                || best.get(PASSAGES - 1).is_some_and(|last| (last.in_prose, last.score) == perfect)
            {
                break;
            }
            best.extend(self.judge(start, line));
            best.sort_by_key(|line| Reverse((line.in_prose, line.score)));
            best.truncate(PASSAGES);
        }
        let has_prose = best.iter().any(|line| line.in_prose);
        best.retain(|line| line.in_prose == has_prose);
        best
    }

    fn judge(&self, start: usize, line: &str) -> Option<Candidate> {
        // Most lines can be ruled out without splitting them into words.
        if line.is_ascii() && self.starts.as_ref().is_some_and(|starts| !starts.is_match(line)) {
            return None;
        }
        let (mut prose, mut addresses) = (Tally::default(), Tally::default());
        let mut address_end = 0;
        for word in Words::new(line) {
            if word.start >= address_end && line[word.end..].starts_with("://") {
                address_end =
                    line[word.end..].find([' ', ')', '"', '>']).map_or(line.len(), |length| word.end + length);
            }
            let tally = if word.start < address_end { &mut addresses } else { &mut prose };
            tally.count(self.matching(&line[word.clone()]), &word);
        }
        let candidate = |tally: Tally, in_prose| {
            let score = 2 * tally.terms.count_ones() + tally.pairs.count_ones();
            (score > 0).then_some(Candidate { in_prose, score, start, focus: tally.longest.1 })
        };
        candidate(prose, true).or(candidate(addresses, false))
    }

    /// A bit for each term that `word` is a form of.
    fn matching(&self, word: &str) -> u64 {
        let starts_alike = |term: &&str| {
            let start = stem_start(term);
            word.as_bytes().get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start))
        };
        if !self.terms.iter().any(starts_alike) && word.is_ascii() {
            return 0;
        }
        let word = term(word);
        self.terms.iter().enumerate().filter(|(_, term)| **term == word).map(|(bit, _)| 1 << bit).sum()
    }
}

/// What every ASCII form of a term starts with: stemming changes at most the last two letters of what it keeps.
fn stem_start(term: &str) -> &[u8] {
    term.as_bytes().get(..term.len().saturating_sub(2).max(1)).unwrap_or_default()
}

/// The matches in one line, as bits by term.
#[derive(Default)]
struct Tally {
    terms: u64,
    /// Those that directly follow the term before them in the query.
    pairs: u64,
    previous: u64,
    /// Runs of such pairs, as their length and their start.
    run: (u32, usize),
    longest: (u32, usize),
}

impl Tally {
    fn count(&mut self, matched: u64, word: &Span) {
        let paired = matched & (std::mem::replace(&mut self.previous, matched) << 1);
        if matched != 0 {
            (self.terms, self.pairs) = (self.terms | matched, self.pairs | paired);
            self.run = if paired == 0 { (1, word.start) } else { (self.run.0 + 1, self.run.1) };
            self.longest = if self.run.0 > self.longest.0 { self.run } else { self.longest };
        }
    }
}
