//! A link's target: where it stands, what it says, and how to write another in its place.

use percent_encoding::percent_decode_str;

use super::quoting::Quoting;
use super::{Span, Splice};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    /// Decoded, without subpath or display text. Empty only among a note's `inner_links`.
    pub target: String,
    /// What follows the first `#`: a heading, or `^` and a block's id.
    pub subpath: String,
    pub is_embed: bool,
    /// The target's own bytes.
    pub span: Span,
    pub syntax: Syntax,
    /// The YAML or JSON string that the link stands in, if any.
    pub(super) quoting: Quoting,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Wiki,
    Markdown,
    /// `[text](<My note.md>)`
    MarkdownAngled,
    /// A canvas card's file. It is an exact path, so `target` gets a leading `/`.
    CanvasPath,
}

impl Link {
    /// `inner` is what stands between `[[` and `]]`.
    pub(super) fn wiki<'a>(text: &'a str, inner: Span) -> Option<Self> {
        let written = &text[inner.clone()];
        let split =
            |text: &'a str, byte: u8| memchr::memchr(byte, text.as_bytes()).map(|at| (&text[..at], &text[at + 1..]));
        let linked = split(written, b'|').map_or(written, |(linked, _)| linked.trim_end_matches('\\'));
        let (padded, subpath) = split(linked, b'#').unwrap_or((linked, ""));
        let padded = padded.trim_end();
        let target = padded.trim_start();
        let end = inner.start + padded.len();
        let link = Self::new(target.to_owned(), subpath.trim().to_owned(), end - target.len()..end, Syntax::Wiki)?;
        Some(Self { is_embed: text[..inner.start].ends_with("![["), ..link })
    }

    /// `destination` starts after `](`. `url` is its address with Markdown's escapes undone.
    pub(super) fn markdown(text: &str, destination: Span, url: &str) -> Option<Self> {
        if is_external(url) {
            return None;
        }
        // In a quote, a destination on the next line follows that line's `>`.
        let written = text[destination.clone()].trim_start_matches([' ', '\t']);
        let written = if written.starts_with(['\r', '\n']) {
            written.trim_start_matches([' ', '\t', '\r', '\n', '>'])
        } else {
            written
        };
        let (written, syntax) = match written.strip_prefix('<') {
            Some(written) => (written, Syntax::MarkdownAngled),
            None => (written, Syntax::Markdown),
        };
        let start = destination.end - written.len();
        let [target, subpath] = <[&str; 2]>::from(url.split_once('#').unwrap_or((url, "")))
            .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
        Self::new(target, subpath, start..start + target_length(written, syntax), syntax)
    }

    pub(super) fn new(target: String, subpath: String, span: Span, syntax: Syntax) -> Option<Self> {
        let says_something = !target.is_empty() || !subpath.is_empty();
        says_something.then_some(Self { target, subpath, is_embed: false, span, syntax, quoting: Quoting::None })
    }

    /// Changes the target and nothing else.
    pub fn retarget(&self, target: &str) -> Splice {
        let written = match self.syntax {
            Syntax::Wiki => target.to_owned(),
            Syntax::Markdown | Syntax::MarkdownAngled => encode(target, self.syntax),
            Syntax::CanvasPath => target.trim_start_matches('/').to_owned(),
        };
        Splice::replace(self.span.clone(), self.quoting.escape(&written))
    }
}

fn is_external(url: &str) -> bool {
    let is_scheme = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    url.starts_with("//") || url.split_once(':').is_some_and(|(name, _)| is_scheme(name))
}

fn target_length(written: &str, syntax: Syntax) -> usize {
    let (mut depth, mut escaped) = (0, false);
    let ends = |byte: u8| {
        let was_escaped = std::mem::replace(&mut escaped, false);
        match byte {
            b'#' => return true,
            _ if was_escaped && byte.is_ascii_punctuation() => {}
            b'\\' => escaped = true,
            _ if syntax == Syntax::MarkdownAngled => return byte == b'>',
            b'(' => depth += 1,
            b')' if depth > 0 => depth -= 1,
            _ => return byte == b')' || byte.is_ascii_whitespace(),
        }
        false
    };
    written.bytes().position(ends).unwrap_or(written.len())
}

/// Percent-encodes only what Markdown would misread.
fn encode(target: &str, syntax: Syntax) -> String {
    let depth = target.chars().try_fold(0usize, |depth, c| match c {
        '(' => Some(depth + 1),
        ')' => depth.checked_sub(1),
        _ => Some(depth),
    });
    let bare = syntax == Syntax::Markdown;
    let mut encoded = String::new();
    for c in target.chars() {
        let misread = match c {
            ' ' => bare,
            '(' | ')' => bare && depth != Some(0),
            '&' => target.contains(';'),
            _ => c.is_ascii_control() || "%#<>\\|:".contains(c),
        };
        if misread { encoded.push_str(percent_encoding::percent_encode_byte(c as u8)) } else { encoded.push(c) }
    }
    encoded
}
