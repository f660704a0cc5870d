//! YAML as a tree of exact byte spans. Aliases are never expanded.

use std::sync::LazyLock;

use regex::Regex;
use saphyr_parser::{Event, Parser, ScalarStyle};

use super::quoting::{Quoting, needs_escape};
use super::{Span, lines};

const MAX_DEPTH: usize = 64;
const MAX_BYTES: usize = 1 << 20;

/// The plain scalars that YAML 1.2 reads as null, a boolean or a number.
static NOT_TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let number = r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|0o[0-7]+|0x[0-9a-fA-F]+";
    Regex::new(&format!(r"^(?i-u:|~|null|true|false|[-+]?\.inf|\.nan|{number})$")).ok()
});

#[derive(Debug)]
pub struct Node {
    /// Without the comments and white space around it. An absent value is the empty span after its `:` or `-`.
    pub span: Span,
    pub kind: Kind,
}

#[derive(Debug, PartialEq)]
pub enum Kind {
    Scalar {
        text: String,
        style: ScalarStyle,
    },
    Alias,
    List {
        items: Vec<Node>,
        flow: bool,
    },
    /// Keys and values alternate.
    Map {
        items: Vec<Node>,
        flow: bool,
    },
}

/// Nodes are equal if they say the same, wherever they stand.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Scalar { text, style: ScalarStyle::Plain }
            if matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL"))
    }

    /// A scalar as it reads, whatever its type.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// A list's items; anything else counts as a list of itself.
    pub fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::List { items, .. } => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn quoting(&self) -> Quoting {
        match self.kind {
            Kind::Scalar { style: ScalarStyle::SingleQuoted, .. } => Quoting::Single,
            Kind::Scalar { style: ScalarStyle::DoubleQuoted, .. } => Quoting::Double,
            _ => Quoting::None,
        }
    }

    /// Where a scalar's text starts: after its quote, or its `|` or `>` line.
    pub fn text_start(&self, file: &str) -> usize {
        let written = &file[self.span.clone()];
        let rest = match self.kind {
            Kind::Scalar { style: ScalarStyle::Literal | ScalarStyle::Folded, .. } => {
                written[lines::next(written, 0)..].trim_start()
            }
            _ if self.quoting() == Quoting::None => written,
            _ => written.split_once(['"', '\'']).map_or(written, |(_, rest)| rest),
        };
        self.span.end - rest.len()
    }

    /// Calls `visit` with every scalar that is not a key.
    pub fn each_value<'a>(&'a self, visit: &mut impl FnMut(&'a Node, &'a str)) {
        match &self.kind {
            Kind::Scalar { text, .. } => visit(self, text),
            Kind::Alias => {}
            Kind::List { items, .. } => items.iter().for_each(|item| item.each_value(visit)),
            Kind::Map { items, .. } => items.iter().skip(1).step_by(2).for_each(|item| item.each_value(visit)),
        }
    }
}

/// Parses `file[within]`. `None` is a document with nothing in it.
pub fn parse(file: &str, within: Span) -> Result<Option<Node>, String> {
    let yaml = &file[within.clone()];
    if yaml.len() > MAX_BYTES {
        return Err("it is longer than 1 MiB".into());
    }
    let strict = match yaml.is_ascii() {
        true => build(file, yaml, |index| within.start + index.min(yaml.len())),
        false => build_from(file, &within, yaml.char_indices()),
    };
    strict.or_else(|fault| build_from(file, &within, mended(yaml)).map_err(|_| fault))
}

/// Obsidian reads two things that our parser refuses: a closing bracket that is not indented, and JSON's way of
/// escaping an emoji. This gives the characters without them, each with its offset.
fn mended(yaml: &str) -> impl Iterator<Item = (usize, char)> {
    let mut skip_to = 0;
    yaml.char_indices()
        .flat_map(move |(at, c)| {
            let unit = |at: usize| u16::from_str_radix(yaml.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
            let pair = unit(at).zip(unit(at + 6)).and_then(|(high, low)| char::decode_utf16([high, low]).next()?.ok());
            match (c, pair.filter(|c| c.len_utf16() == 2)) {
                _ if at < skip_to => [None, None],
                (_, Some(emoji)) => {
                    skip_to = at + 12;
                    [Some((at, emoji)), None]
                }
                (']' | '}', _) if yaml[..at].ends_with('\n') => [Some((at, ' ')), Some((at, c))],
                _ => [Some((at, c)), None],
            }
        })
        .flatten()
}

fn build_from(file: &str, within: &Span, chars: impl Iterator<Item = (usize, char)>) -> Result<Option<Node>, String> {
    let (offsets, yaml): (Vec<usize>, String) = chars.unzip();
    build(file, &yaml, |index| offsets.get(index).map_or(within.end, |offset| within.start + offset))
}

/// The parser counts characters; `byte` gives their place in the file.
fn build(file: &str, yaml: &str, byte: impl Fn(usize) -> usize) -> Result<Option<Node>, String> {
    let (mut root, mut read_to) = (None, byte(0));
    let mut open: Vec<(usize, Vec<Node>)> = Vec::new();
    for event in Parser::new_from_str(yaml) {
        let (event, marks) =
            event.map_err(|error| format!("{} on line {}", error.info(), error.marker().line() + 1))?;
        let start = byte(marks.start.index());
        let reported = start..byte(marks.end.index()).max(start);
        let node = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                return Err(format!("it is nested more than {MAX_DEPTH} deep"));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push((start, Vec::new()));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (start, items) = open.pop().unwrap_or_default();
                let flow = file[reported.clone()].starts_with([']', '}']);
                let span = if flow { start..reported.start + 1 } else { start.min(read_to)..read_to };
                let is_list = event == Event::SequenceEnd;
                Node { span, kind: if is_list { Kind::List { items, flow } } else { Kind::Map { items, flow } } }
            }
            Event::Scalar(text, style, ..) => {
                let span = scalar_span(file, reported, style, read_to);
                Node { span, kind: Kind::Scalar { text: text.into_owned(), style } }
            }
            Event::Alias(_) => Node { span: reported, kind: Kind::Alias },
            _ => continue,
        };
        read_to = node.span.end;
        match open.last_mut() {
            Some((_, items)) => items.push(node),
            None if root.is_some() => return Err("it holds more than one document".into()),
            None => root = Some(node),
        }
    }
    Ok(root)
}

/// The parser's spans run on over trailing comments and blank lines, and place an absent value loosely.
fn scalar_span(file: &str, reported: Span, style: ScalarStyle, read_to: usize) -> Span {
    let written = &file[reported.clone()];
    let length = match style {
        ScalarStyle::SingleQuoted => quoted_length(written, b'\''),
        ScalarStyle::DoubleQuoted => quoted_length(written, b'"'),
        _ if written.is_empty() => {
            let mut end = read_to;
            loop {
                let next = skip_trivia(file, end);
                match file.as_bytes().get(next) {
                    Some(b':') if next <= reported.start => end = next + 1,
                    Some(b'-') if next < reported.start => end = next + 1,
                    _ => return end..end,
                }
            }
        }
        _ => written.trim_end_matches([' ', '\t', '\r', '\n']).len(),
    };
    reported.start..reported.start + length
}

fn quoted_length(written: &str, quote: u8) -> usize {
    let bytes = written.as_bytes();
    let mut at = memchr::memchr(quote, bytes).map_or(bytes.len(), |opening| opening + 1);
    while at < bytes.len() {
        match (quote, &bytes[at..]) {
            (b'\'', [b'\'', b'\'', ..]) | (b'"', [b'\\', ..]) => at += 2,
            _ if bytes[at] == quote => return at + 1,
            _ => at += 1,
        }
    }
    bytes.len()
}

/// The first position from `from` on that is neither white space nor a comment.
pub fn skip_trivia(file: &str, mut from: usize) -> usize {
    loop {
        from = file.len() - file[from..].trim_start_matches([' ', '\t', '\r', '\n']).len();
        if !file[from..].starts_with('#') {
            return from;
        }
        from = lines::next(file, from);
    }
}

/// Writes a string, in quotes only if it would read back as something else.
pub fn string(text: &str, in_flow: bool) -> String {
    let reads_back = || {
        let probe = if in_flow { format!("[{text}]") } else { format!("- {text}") };
        let root = parse(&probe, 0..probe.len()).ok().flatten();
        root.is_some_and(|root| matches!(root.items(), [only] if only.text() == Some(text)))
    };
    let is_text = NOT_TEXT.as_ref().is_some_and(|other_types| !other_types.is_match(text));
    if is_text && !text.contains(needs_escape) && reads_back() { text.to_owned() } else { quoted(text) }
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", Quoting::Double.escape(text))
}
