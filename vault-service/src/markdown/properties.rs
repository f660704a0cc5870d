//! Sets and removes properties. Each edit reads its own result back, and is refused if anything else changed.

use vaultgate_proto::PropertyValue;
use vaultgate_proto::scalar::Kind as Scalar;

use super::frontmatter::Property;
use super::splice::preview;
use super::yaml::{self, Kind, Node};
use super::{Frontmatter, Refusal, Span, Splice, lines};

/// A note's frontmatter, which is valid or absent.
pub struct Editor<'a> {
    pub(super) text: &'a str,
    pub(super) frontmatter: Option<Frontmatter>,
}

impl<'a> Editor<'a> {
    pub fn new(text: &'a str) -> Result<Self, Refusal> {
        match Frontmatter::parse(text) {
            Some(Frontmatter { root: Err(fault), .. }) => {
                Err(format!("its frontmatter is not valid YAML: {fault}. Repair it with edit-note first"))
            }
            frontmatter => Ok(Self { text, frontmatter }),
        }
    }

    pub fn set(&self, name: &str, value: &PropertyValue) -> Result<Vec<Splice>, Refusal> {
        let scalars = || value.items.iter().filter_map(|item| item.kind.as_ref());
        let property = self.property(name);
        let in_flow = self.is_json() || (value.list && property.is_some_and(|old| is_flow(old.value)));
        let items: Vec<String> = scalars()
            .map(|scalar| match scalar {
                Scalar::Text(text) => self.string(text, in_flow),
                Scalar::Number(number) => number.clone(),
                Scalar::Flag(flag) => flag.to_string(),
            })
            .collect();
        let written = if value.list { self.list(&items, property.map(|old| old.value)) } else { items.concat() };

        let wanted = scalars().zip(&items).map(|(scalar, item)| match scalar {
            Scalar::Text(text) => Some(text.as_str()),
            _ => Some(item.as_str()),
        });
        let wanted: Vec<_> = wanted.collect();
        self.checked(name, vec![self.write(name, &written)], |result| {
            result
                .property(name)
                .is_some_and(|new| new.value.items().iter().map(Node::text).collect::<Vec<_>>() == wanted)
        })
    }

    pub fn remove(&self, name: &str) -> Result<Vec<Splice>, Refusal> {
        let (Some(frontmatter), Some(property)) = (&self.frontmatter, self.property(name)) else {
            return Ok(Vec::new());
        };
        let span = |property: Property<'_>| property.key.span.start..property.value.span.end;
        let entries: Vec<_> = frontmatter.properties().map(|other| (span(other), other.key == property.key)).collect();
        self.checked(name, self.remove_items(&entries, self.is_json()), |result| {
            result.properties().all(|other| other.key != property.key)
        })
    }

    pub(super) fn property(&self, name: &str) -> Option<Property<'_>> {
        self.frontmatter.as_ref()?.property(name)
    }

    fn root(&self) -> Option<&Node> {
        self.frontmatter.as_ref()?.root.as_ref().ok()?.as_ref()
    }

    pub(super) fn is_json(&self) -> bool {
        self.root().is_some_and(is_flow)
    }

    pub(super) fn string(&self, text: &str, in_flow: bool) -> String {
        if self.is_json() { yaml::quoted(text) } else { yaml::string(text, in_flow) }
    }

    /// The white space that starts the line of `node`.
    pub(super) fn indent(&self, node: &Node) -> &str {
        let line = &self.text[lines::start(self.text, node.span.start)..];
        &line[..line.len() - line.trim_start_matches(' ').len()]
    }

    /// A list in the style of the value that it replaces. A block list starts with a line break.
    pub(super) fn list(&self, items: &[String], old: Option<&Node>) -> String {
        if items.is_empty() || self.is_json() || old.is_some_and(is_flow) {
            return format!("[{}]", items.join(", "));
        }
        let indent = match old.map(|old| &old.kind) {
            Some(Kind::List { items, .. }) => items.first().map_or("", |first| self.indent(first)).to_owned(),
            _ => format!("{}  ", self.root().map_or("", |root| self.indent(root))),
        };
        items.iter().map(|item| format!("{}{indent}- {item}", lines::ending(self.text))).collect()
    }

    /// Gives a property the YAML `value`, in place or last, creating the frontmatter if need be.
    pub(super) fn write(&self, name: &str, value: &str) -> Splice {
        let ending = lines::ending(self.text);
        let spaced = if value.starts_with(ending) { value.to_owned() } else { format!(" {value}") };
        if let Some(old) = self.property(name) {
            return self.replace_value(old, spaced);
        }
        let entry = format!("{}:{spaced}", self.string(name, false));
        match (&self.frontmatter, self.root()) {
            (None, _) => Splice::insert(lines::after_bom(self.text), format!("---{ending}{entry}{ending}---{ending}")),
            (_, Some(root)) if is_flow(root) => self.push_to_flow(root, &[entry]),
            (Some(frontmatter), root) => {
                let indent = root.map_or("", |root| self.indent(root));
                Splice::insert(frontmatter.yaml.end, format!("{indent}{entry}{ending}"))
            }
        }
    }

    /// `spaced` starts with a space or a line break.
    pub(super) fn replace_value(&self, old: Property<'_>, spaced: String) -> Splice {
        let value = &old.value.span;
        let after_colon = (yaml::skip_trivia(self.text, old.key.span.end) + 1).min(value.start);
        let line_end = lines::end(self.text, value.end);
        let is_beside_key = !value.is_empty() && !self.text[after_colon..value.start].contains('\n');
        // A comment on the key's line stays there.
        let comment = match is_beside_key || value.is_empty() {
            true => &self.text[value.end..line_end],
            false => &self.text[after_colon..lines::end(self.text, after_colon)],
        };
        match spaced.strip_prefix(' ') {
            Some(inline) if is_beside_key => Splice::replace(value.clone(), inline),
            _ if self.is_json() => Splice::replace(after_colon..value.end, spaced),
            Some(_) => Splice::replace(after_colon..line_end, spaced + comment),
            None => Splice::replace(after_colon..line_end, format!("{comment}{spaced}")),
        }
    }

    /// Adds to a `[…]` or `{…}`.
    pub(super) fn push_to_flow(&self, collection: &Node, additions: &[String]) -> Splice {
        let (first, last) = match &collection.kind {
            Kind::List { items, .. } | Kind::Map { items, .. } => (items.first(), items.last()),
            _ => (None, None),
        };
        let (Some(first), Some(last)) = (first, last) else {
            return Splice::insert(collection.span.end - 1, additions.join(", "));
        };
        let one_per_line = self.text[collection.span.start..first.span.start].contains('\n');
        let gap = if one_per_line { [lines::ending(self.text), self.indent(first)].concat() } else { " ".into() };
        Splice::insert(last.span.end, additions.iter().map(|item| format!(",{gap}{item}")).collect::<String>())
    }

    /// Removes the items marked `true`: whole lines in block style, and with one comma each in flow style.
    pub(super) fn remove_items(&self, items: &[(Span, bool)], flow: bool) -> Vec<Splice> {
        let first_kept = items.iter().position(|(_, removed)| !removed).unwrap_or(items.len());
        let is_bare = |gap: Span| !self.text[gap].contains('#');
        let removal = |index: usize, span: &Span| match items.get(index + 1) {
            _ if !flow => lines::start(self.text, span.start)..lines::next(self.text, span.end),
            _ if index > first_kept && is_bare(items[index - 1].0.end..span.start) => items[index - 1].0.end..span.end,
            Some((next, _)) if is_bare(span.end..next.start) => span.start..next.start,
            _ => span.start..span.end + self.trailing_comma(span),
        };
        let removed = items.iter().enumerate().filter(|(_, (_, removed))| *removed);
        removed.map(|(index, (span, _))| Splice::remove(removal(index, span))).collect()
    }

    /// The length of the comma after an item, with the space before it.
    fn trailing_comma(&self, item: &Span) -> usize {
        let rest = &self.text[item.end..];
        rest.trim_ascii_start().strip_prefix(',').map_or(0, |after| rest.len() - after.len())
    }

    /// Passes on `splices` if they give what was meant, and leave all properties but `name` as they were.
    pub(super) fn checked(
        &self,
        name: &str,
        splices: Vec<Splice>,
        is_as_meant: impl FnOnce(&Frontmatter) -> bool,
    ) -> Result<Vec<Splice>, Refusal> {
        let before = self.frontmatter.as_ref().map(|frontmatter| others(frontmatter, name)).unwrap_or_default();
        match Frontmatter::parse(&preview(self.text, &splices)) {
            Some(after) if after.root.is_ok() && others(&after, name) == before && is_as_meant(&after) => Ok(splices),
            _ => Err(format!("`{name}` cannot be changed without disturbing the YAML around it. Use edit-note")),
        }
    }
}

fn others<'a>(frontmatter: &'a Frontmatter, name: &str) -> Vec<Property<'a>> {
    let edited: Vec<_> = frontmatter.spelt_like(name).collect();
    frontmatter.properties().filter(|property| !edited.contains(property)).collect()
}

/// Whether two notes differ at most in how their tags are listed, in an empty block, and in the blank lines at their end.
pub fn say_the_same(one: &str, other: &str) -> bool {
    fn essence<'a>(note: &'a Editor<'_>) -> (Vec<Property<'a>>, Vec<&'a str>, &'a str) {
        let properties = note.frontmatter.iter().flat_map(|frontmatter| others(frontmatter, "tags"));
        let tags =
            note.frontmatter.iter().flat_map(|frontmatter| frontmatter.spelt_like("tags")).flat_map(Property::scalars);
        let body = note.text[Frontmatter::body_start(note.text)..].trim_end();
        (properties.collect(), tags.filter(|tag| !tag.is_empty()).collect(), body)
    }
    matches!((Editor::new(one), Editor::new(other)), (Ok(one), Ok(other)) if essence(&one) == essence(&other))
}

pub(super) fn is_flow(node: &Node) -> bool {
    matches!(node.kind, Kind::List { flow: true, .. } | Kind::Map { flow: true, .. })
}
