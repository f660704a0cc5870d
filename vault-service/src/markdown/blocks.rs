//! What a CommonMark parser can tell us: headings, Markdown links, and where syntax does not count.

use pulldown_cmark::{CodeBlockKind, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{Heading, Link, Span, lines, tasks};

const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_FOOTNOTES).union(Options::ENABLE_MATH);

#[derive(Default)]
pub struct Blocks<'a> {
    pub opaque: Vec<Span>,
    pub links: Vec<Link>,
    pub headings: Vec<Heading<'a>>,
}

pub fn read(text: &str, from: usize) -> Blocks<'_> {
    let mut blocks = Blocks::default();
    for list in blocks.add(text, from..text.len()) {
        // CommonMark takes an over-indented list for code; to its author it is a list.
        for (start, line) in lines::each(&text[..list.end], list.start) {
            let content = line.trim_start_matches([' ', '\t', '>']);
            blocks.add(text, start + line.len() - content.len()..start + line.len());
        }
    }
    blocks.opaque.sort_by_key(|span| span.start);
    blocks
}

impl<'a> Blocks<'a> {
    /// Returns the indented code blocks that start with a list item.
    fn add(&mut self, text: &'a str, within: Span) -> Vec<Span> {
        let mut indented_lists = Vec::new();
        let mut open_links: Vec<Option<CowStr<'_>>> = Vec::new();
        let mut read_to = within.start;

        for (event, span) in Parser::new_ext(&text[within.clone()], OPTIONS).into_offset_iter() {
            let span = within.start + span.start..within.start + span.end;
            read_to = match event {
                Event::Start(tag) => {
                    match tag {
                        Tag::CodeBlock(CodeBlockKind::Indented)
                            if tasks::after_list_marker(text[span.clone()].trim_start()).is_some() =>
                        {
                            indented_lists.push(span.clone());
                        }
                        Tag::CodeBlock(_) | Tag::HtmlBlock => self.opaque.push(span.clone()),
                        Tag::Heading { level, .. } => self.headings.extend(Heading::read(text, &span, level as u8)),
                        Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. } => {
                            open_links.push((link_type == LinkType::Inline).then_some(dest_url));
                        }
                        _ => {}
                    }
                    span.start
                }
                Event::End(TagEnd::Link | TagEnd::Image) => {
                    if let Some(url) = open_links.pop().flatten() {
                        self.add_link(text, &span, read_to, &url);
                    }
                    span.end
                }
                // Two prices are no formula: `$5/$10`.
                Event::InlineMath(_) if text[span.end..].starts_with(|c: char| c.is_ascii_digit()) => span.end,
                Event::Code(_) | Event::InlineHtml(_) | Event::InlineMath(_) | Event::DisplayMath(_) => {
                    self.opaque.push(span.clone());
                    span.end
                }
                _ => span.end,
            };
        }
        indented_lists
    }

    fn add_link(&mut self, text: &str, link: &Span, label_end: usize, url: &str) {
        let Some(bracket) = text.get(label_end..link.end).and_then(|rest| rest.find("](")) else { return };
        let destination = label_end + bracket + 2..link.end;
        let label = text[link.start..destination.start - 1].trim_start_matches('!');
        let is_wikilink_then_brackets = label.starts_with("[[") && label.ends_with("]]");
        if !is_wikilink_then_brackets {
            self.links.extend(Link::markdown(text, destination.clone(), url));
            self.opaque.push(destination);
        }
    }
}
