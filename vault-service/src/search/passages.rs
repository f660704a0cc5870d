//! Picks the lines of a note that best show why it was found.

use std::cmp::Reverse;

use vaultgate_proto::{Line, Passage};

use super::excerpt;
use super::words::{Words, term};
use crate::markdown::{Frontmatter, Note, lines};

const PASSAGES: usize = 2;
const MAX_PASSAGE_BYTES: usize = 280;

struct Candidate {
    score: u32,
    /// Where the line starts in the note, and where its first match starts in the line.
    start: usize,
    focus: usize,
}

/// The passages in order, and whether the terms stand only in the `summary` property.
pub fn passages(name: &str, text: &str, terms: &[&str]) -> (Vec<Passage>, bool) {
    let frontmatter = Frontmatter::parse(text);
    let body = frontmatter.as_ref().map_or(lines::after_bom(text), |frontmatter| frontmatter.end);
    let mut chosen = best_lines(text, body, terms);

    let mentions = |text: &str| score(text, terms).is_some();
    let in_summary = || frontmatter.as_ref().is_some_and(|frontmatter| frontmatter.values("summary").any(mentions));
    let summary_only = chosen.is_empty() && !mentions(name) && in_summary();
    if chosen.is_empty() {
        chosen = best_lines(&text[..body], lines::after_bom(text), terms);
    }
    if chosen.is_empty() {
        let opening = lines::each(text, body).find(|(_, line)| !line.trim().is_empty());
        chosen.extend(opening.map(|(start, _)| Candidate { score: 0, start, focus: 0 }));
    }
    chosen.sort_by_key(|line| line.start);

    // What follows a line, but for its underline, cannot change the headings above it.
    let end = chosen.last().map_or(0, |last| lines::next(text, lines::next(text, last.start)));
    let note = Note::parse(&text[..end.max(body)]);
    let mut numbering = lines::Numbering::new(text);
    let passages = chosen.into_iter().map(|Candidate { start, focus, .. }| {
        let text = excerpt(&text[start..lines::end(text, start)], focus, MAX_PASSAGE_BYTES);
        let headings = note.headings_above(start).into_iter().map(|heading| excerpt(heading, 0, MAX_PASSAGE_BYTES / 2));
        Passage { line: Some(Line { number: numbering.at(start) as u32, text }), headings: headings.collect() }
    });
    (passages.collect(), summary_only)
}

fn best_lines(text: &str, from: usize, terms: &[&str]) -> Vec<Candidate> {
    let perfect = (3 * terms.len() as u32).saturating_sub(1);
    let mut best: Vec<Candidate> = Vec::new();
    for (start, line) in lines::each(text, from) {
        if terms.is_empty() || best.get(PASSAGES - 1).is_some_and(|last| last.score == perfect) {
            break;
        }
        if let Some((score, focus)) = score(line, terms) {
            best.push(Candidate { score, start, focus });
            best.sort_by_key(|line| Reverse(line.score));
            best.truncate(PASSAGES);
        }
    }
    best
}

/// Two points for each term in the line and one for each pair in the query's order, and where the longest such
/// run starts.
fn score(line: &str, terms: &[&str]) -> Option<(u32, usize)> {
    let (mut found, mut pairs, mut previous) = (0u64, 0u64, 0u64);
    let (mut run, mut longest) = ((0, 0), None);
    for span in Words::new(line) {
        let matched = matching(&line[span.clone()], terms);
        if matched != 0 {
            let paired = matched & (previous << 1);
            (found, pairs) = (found | matched, pairs | paired);
            run = if paired == 0 { (1, span.start) } else { (run.0 + 1, run.1) };
            longest = longest.filter(|&(length, _)| length >= run.0).or(Some(run));
        }
        previous = matched;
    }
    longest.map(|(_, start)| (2 * found.count_ones() + pairs.count_ones(), start))
}

/// A bit for each of the first 64 terms that `word` is a form of.
fn matching(word: &str, terms: &[&str]) -> u64 {
    // Stemming is slow, and changes at most the last two letters of what it keeps.
    let starts_alike = |term: &&str| {
        let kept = term.as_bytes().get(..term.len().saturating_sub(2).max(1)).unwrap_or_default();
        word.as_bytes().get(..kept.len()).is_some_and(|start| start.eq_ignore_ascii_case(kept))
    };
    if !terms.iter().any(starts_alike) && word.is_ascii() {
        return 0;
    }
    let word = term(word);
    (0..u64::BITS).zip(terms).filter(|(_, term)| **term == word).map(|(bit, _)| 1 << bit).sum()
}
