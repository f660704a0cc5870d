//! Obsidian's additions to Markdown, found in one pass: wikilinks, tags and math.

use super::blocks::Blocks;
use super::{InlineTag, Link, Span, covers, lines, tags};

#[derive(Default)]
pub struct Inline<'a> {
    pub wikilinks: Vec<Link>,
    pub tags: Vec<InlineTag<'a>>,
    /// Between `$$`, and between `$`.
    pub display_math: Vec<Span>,
    pub inline_math: Vec<Span>,
    /// The blocks' opaque spans and the math, in order.
    pub opaque: Vec<Span>,
}

/// Whatever starts first wins, so a `$` or a backtick inside a wikilink opens nothing.
pub fn scan<'a>(text: &'a str, body: usize, blocks: &Blocks<'_>) -> Inline<'a> {
    let mut found = Inline::default();
    let mut position = body;
    for span in blocks.opaque.iter().cloned().chain(std::iter::once(text.len()..text.len())) {
        while let Some(offset) =
            text.as_bytes().get(position..span.start).and_then(|gap| memchr::memchr3(b'[', b'#', b'$', gap))
        {
            let at = position + offset;
            position = found.read(text, &text[body..at], at, blocks).unwrap_or(at + 1);
        }
        if position <= span.start {
            position = span.end;
            found.opaque.push(span);
        }
    }
    found
}

impl<'a> Inline<'a> {
    /// Reads what starts at `at`, if anything does, and returns where it ends.
    fn read(&mut self, text: &'a str, before: &str, at: usize, blocks: &Blocks<'_>) -> Option<usize> {
        let rest = &text[at..];
        if let Some(after_hash) = rest.strip_prefix('#') {
            let starts_word = before.chars().next_back().is_none_or(char::is_whitespace);
            let name = starts_word.then(|| tags::leading(after_hash))??;
            self.tags.push(InlineTag { name, span: at..at + 1 + name.len() });
            return Some(at + 1 + name.len());
        }
        if is_escaped(before) {
            return None;
        }
        if rest.starts_with('[') {
            let end = at + wikilink_length(rest)?;
            self.wikilinks.extend(Link::wiki(text, at + 2..end - 2));
            return Some(end);
        }
        let (end, math) = match rest.starts_with("$$") {
            true => match display_math_end(text, before, at, blocks) {
                Some(end) => (end, &mut self.display_math),
                None => return Some(at + 2),
            },
            false => (inline_math_end(text, at).filter(|end| !covers(&blocks.opaque, end - 1))?, &mut self.inline_math),
        };
        math.push(at..end);
        self.opaque.push(at..end);
        Some(end)
    }
}

fn is_escaped(before: &str) -> bool {
    before.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// The length of the `[[…]]` that `text` starts with. It ends on its line and holds no other `[[`.
fn wikilink_length(text: &str) -> Option<usize> {
    let bytes = text.starts_with("[[").then_some(text.as_bytes())?;
    for at in memchr::memchr3_iter(b'[', b']', b'\n', bytes).skip(1) {
        match &bytes[at..] {
            [b']', b']', ..] => return Some(at + 2),
            [b'[', b'[', ..] | [b'\n', ..] => return None,
            _ => {}
        }
    }
    None
}

/// The dollars hug the formula and no digit follows, so prices are not math: `$5 or $6`, `$5/$10`.
fn inline_math_end(text: &str, opening: usize) -> Option<usize> {
    let rest = &text[opening + 1..];
    let length = memchr::memchr2_iter(b'$', b'\n', rest.as_bytes())
        .find(|at| !rest[*at..].starts_with('$') || !is_escaped(&rest[..*at]))?;
    let (formula, after) = (&rest[..length], rest[length..].strip_prefix('$')?);
    (formula.trim() == formula && !after.starts_with(|c: char| c.is_ascii_digit())).then_some(opening + length + 2)
}

/// A stray `$$` must not swallow the note, or an edit of its section would. So the more a formula spans, the more
/// clearly it must be set apart.
fn display_math_end(text: &str, before: &str, opening: usize, blocks: &Blocks<'_>) -> Option<usize> {
    let start = opening + 2;
    // A formula's own lines are often indented.
    let is_code = |at: &usize| covers(&blocks.opaque, *at) && !covers(&blocks.indented, *at);
    let closing = text[start..].match_indices("$$").map(|(offset, _)| start + offset).find(|at| !is_code(at))?;
    let formula = &text[start..closing];

    const MARGIN: [char; 4] = [' ', '\t', '\r', '>'];
    let starts_line = |before: &str| before.trim_end_matches(MARGIN).chars().next_back().is_none_or(|c| c == '\n');
    let whole_lines = || lines::each(&formula[..lines::start(formula, formula.len())], 0).skip(1).map(|(_, line)| line);
    let is_heading = |line: &str| line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
    let is_set_apart = if whole_lines().any(is_heading) {
        starts_line(before) && formula.trim_start_matches(MARGIN).starts_with('\n')
    } else {
        starts_line(before) || starts_line(formula) || whole_lines().all(|line| !line.trim_matches(MARGIN).is_empty())
    };
    is_set_apart.then_some(closing + 2)
}
