//! Obsidian's additions to Markdown, found in one pass: wikilinks, tags and `$$` blocks.

use super::{InlineTag, Link, Span, tags};

#[derive(Default)]
pub struct Inline<'a> {
    pub wikilinks: Vec<Link>,
    pub tags: Vec<InlineTag<'a>>,
    pub math_blocks: Vec<Span>,
    pub opaque: Vec<Span>,
}

/// Whatever starts first wins, so a `$` or a backtick inside a wikilink opens nothing.
pub fn scan(text: &str, from: usize, opaque: Vec<Span>) -> Inline<'_> {
    let mut found = Inline::default();
    let mut position = from;
    for span in opaque.into_iter().chain(std::iter::once(text.len()..text.len())) {
        while let Some(offset) =
            text.as_bytes().get(position..span.start).and_then(|gap| memchr::memchr3(b'[', b'#', b'$', gap))
        {
            position = found.read(text, from, position + offset);
        }
        if position <= span.start {
            position = span.end;
            found.opaque.push(span);
        }
    }
    found
}

impl<'a> Inline<'a> {
    /// Reads what starts at `at`, and returns where to go on.
    fn read(&mut self, text: &'a str, body: usize, at: usize) -> usize {
        let (before, rest) = (&text[body..at], &text[at..]);
        if rest.starts_with("[[") {
            if let Some(length) = wikilink_length(rest).filter(|_| !is_escaped(before)) {
                self.wikilinks.extend(Link::wiki(text, at + 2..at + length - 2));
                return at + length;
            }
        } else if let Some(formula) = rest.strip_prefix("$$") {
            // Unlike CommonMark's inline math, a block may hold blank lines.
            let starts_line = before.trim_end_matches([' ', '\t', '>']).chars().next_back().is_none_or(|c| c == '\n');
            if let Some(length) = starts_line.then(|| formula.find("$$")).flatten() {
                let block = at..at + length + 4;
                self.math_blocks.push(block.clone());
                self.opaque.push(block.clone());
                return block.end;
            }
        } else if let Some(after_hash) = rest.strip_prefix('#')
            && before.chars().next_back().is_none_or(char::is_whitespace)
            && let Some(name) = tags::leading(after_hash)
        {
            self.tags.push(InlineTag { name, span: at..at + 1 + name.len() });
            return at + 1 + name.len();
        }
        at + 1
    }
}

fn is_escaped(before: &str) -> bool {
    before.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// The length of the `[[…]]` that `text` starts with. It ends on its line and holds no other `[[`.
fn wikilink_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    for at in memchr::memchr3_iter(b'[', b']', b'\n', bytes).skip(1) {
        match &bytes[at..] {
            [b']', b']', ..] => return Some(at + 2),
            [b'[', b'[', ..] | [b'\n', ..] => return None,
            _ => {}
        }
    }
    None
}
