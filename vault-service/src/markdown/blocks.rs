//! What a CommonMark parser can tell us: headings, Markdown links, code and HTML.

use std::borrow::Cow;

use pulldown_cmark::{CodeBlockKind, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{Heading, Link, Span, lines, tasks};

/// Without math, whose rules are not Obsidian's.
const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_FOOTNOTES);

#[derive(Default)]
pub struct Blocks<'a> {
    /// Where syntax does not count, in order.
    pub opaque: Vec<Span>,
    /// Those of them that only indentation makes code.
    pub indented: Vec<Span>,
    pub links: Vec<Link>,
    pub headings: Vec<Heading<'a>>,
    /// Text that CommonMark passes over but Obsidian does not, each as the pieces of its lines: an over-indented
    /// list, and a table row's cells beyond the header's.
    passed_over: Vec<Vec<Span>>,
}

pub fn read(text: &str, from: usize) -> Blocks<'_> {
    let mut blocks = Blocks::parse(text, from);
    for pieces in std::mem::take(&mut blocks.passed_over) {
        let (mut joined, mut starts) = (String::new(), Vec::new());
        for piece in &pieces {
            starts.push(joined.len());
            joined += &text[piece.clone()];
        }
        let in_text =
            |at: usize, piece: usize| pieces[piece.saturating_sub(1)].start + at - starts[piece.saturating_sub(1)];
        let place = |span: Span| {
            let (first, last) =
                (starts.partition_point(|at| *at <= span.start), starts.partition_point(|at| *at < span.end));
            in_text(span.start, first)..in_text(span.end, last)
        };
        let inner = Blocks::parse(&joined, 0);
        blocks.opaque.extend(inner.opaque.into_iter().map(place));
        blocks.links.extend(inner.links.into_iter().map(|link| Link { span: place(link.span.clone()), ..link }));
    }
    blocks.opaque.sort_by_key(|span| span.start);
    blocks
}

impl<'a> Blocks<'a> {
    fn parse(text: &'a str, from: usize) -> Self {
        let (mut blocks, source) = (Self::default(), without_wikilinks(without_tabs_after_fences(&text[from..])));
        let mut open_links: Vec<Option<CowStr<'_>>> = Vec::new();
        let (mut read_to, mut in_list_as_code) = (from, false);

        for (event, span) in Parser::new_ext(&source, OPTIONS).into_offset_iter() {
            let span = from + span.start..from + span.end;
            let reached = if matches!(event, Event::Start(_)) { span.start } else { span.end };
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {
                    in_list_as_code = tasks::after_list_marker(text[span.clone()].trim_start()).is_some();
                    if in_list_as_code {
                        blocks.passed_over.push(Vec::new());
                    } else {
                        blocks.indented.push(span.clone());
                        blocks.opaque.push(span);
                    }
                }
                Event::Text(_) if in_list_as_code => {
                    blocks.passed_over.last_mut().into_iter().for_each(|it| it.push(span.clone()))
                }
                Event::End(TagEnd::CodeBlock) => in_list_as_code = false,
                Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock) | Event::Code(_) | Event::InlineHtml(_) => {
                    blocks.opaque.push(span)
                }
                Event::Start(Tag::Heading { level, .. }) => {
                    blocks.headings.extend(Heading::read(text, &span, level as u8))
                }
                Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                    open_links.push((link_type == LinkType::Inline).then_some(dest_url));
                }
                Event::End(TagEnd::Link | TagEnd::Image) => {
                    if let Some(url) = open_links.pop().flatten() {
                        blocks.add_link(text, &span, read_to, &url);
                    }
                }
                Event::End(TagEnd::TableRow)
                    if text.get(read_to..span.end).is_some_and(|rest| rest.trim().len() > 1) =>
                {
                    blocks.passed_over.push(Vec::from_iter(Some(read_to..span.end)));
                }
                _ => {}
            }
            read_to = reached;
        }
        blocks
    }

    fn add_link(&mut self, text: &str, link: &Span, label_end: usize, url: &str) {
        let Some(bracket) = text.get(label_end..link.end).and_then(|rest| rest.find("](")) else { return };
        let destination = label_end + bracket + 2..link.end;
        let label = text[link.start..destination.start - 1].trim_start_matches('!');
        let is_wikilink_then_brackets = label.starts_with("[[") && label.ends_with("]]");
        if !is_wikilink_then_brackets {
            let is_embed = text[link.start..].starts_with('!');
            self.links.extend(Link::markdown(text, destination.clone(), url).map(|link| Link { is_embed, ..link }));
            self.opaque.push(destination);
        }
    }
}

/// CommonMark lets a tab follow a closing fence, but the parser then leaves the fence open.
fn without_tabs_after_fences(text: &str) -> Cow<'_, str> {
    let mut source = Cow::Borrowed(text);
    if !text.contains('\t') {
        return source;
    }
    for (start, line) in lines::each(text, 0).filter(|(_, line)| line.ends_with([' ', '\t'])) {
        let content = line.trim_end_matches([' ', '\t']);
        if content.ends_with("```") || content.ends_with("~~~") {
            let padding = start + content.len()..start + line.len();
            source.to_mut().replace_range(padding.clone(), &" ".repeat(padding.len()));
        }
    }
    source
}

/// The parser tries each bracket as several kinds of link, which is most of its work on an index of a thousand notes.
/// This turns the brackets of a wikilink into braces, where it starts a list item and so is part of no Markdown link.
fn without_wikilinks(source: Cow<'_, str>) -> Cow<'_, str> {
    const MIN_WORTHWHILE_BYTES: usize = 4096;
    if source.len() < MIN_WORTHWHILE_BYTES { source } else { with_braces(&source).into() }
}

fn with_braces(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for (start, _) in lines::each(text, 0) {
        let line = &text[start..lines::next(text, start)];
        let mut brackets = memchr::memchr2_iter(b'[', b']', line.as_bytes());
        match [(); 5].map(|()| brackets.next()) {
            [Some(open), Some(_), Some(close), Some(_), None]
                if line[..open].strip_prefix("- ").is_some_and(|gap| gap.trim_start_matches(' ').is_empty())
                    && line[open..].starts_with("[[")
                    && line[close..].starts_with("]]")
                    && !line[close + 2..].starts_with(['(', '>'])
                    && memchr::memchr3(b'`', b'<', b'\\', &line.as_bytes()[..close]).is_none() =>
            {
                masked.extend([&line[..open], "{{", &line[open + 2..close], "}}", &line[close + 2..]]);
            }
            _ => masked += line,
        }
    }
    masked
}
