//! The links of a `.canvas` file.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::links::Syntax;
use super::quoting::Quoting;
use super::{Link, Note, lines};

#[derive(Deserialize)]
struct Canvas<'a> {
    #[serde(borrow, default)]
    nodes: Vec<Card<'a>>,
}

#[derive(Deserialize)]
struct Card<'a> {
    #[serde(borrow)]
    file: Option<&'a RawValue>,
    #[serde(borrow)]
    background: Option<&'a RawValue>,
    #[serde(borrow)]
    text: Option<&'a RawValue>,
}

/// In order. A canvas that is not valid JSON has none.
pub fn links(text: &str) -> Vec<Link> {
    let Ok(canvas) = serde_json::from_str::<Canvas<'_>>(&text[lines::after_bom(text)..]) else { return Vec::new() };
    let mut links = Vec::new();
    let mut add = |value: Option<&RawValue>, find: fn(&str) -> Vec<Link>| {
        if let Some(written) = value.map(RawValue::get)
            && let Ok(decoded) = serde_json::from_str::<String>(written)
        {
            let after_quote = written.as_ptr().addr() - text.as_ptr().addr() + 1;
            links.extend(Quoting::Double.place(text, after_quote, &decoded, find(&decoded)));
        }
    };
    for card in canvas.nodes {
        add(card.file, path);
        add(card.background, path);
        add(card.text, |markdown| Note::parse(markdown).links);
    }
    links.sort_by_key(|link| link.span.start);
    links
}

fn path(path: &str) -> Vec<Link> {
    Link::new(format!("/{path}"), String::new(), 0..path.len(), Syntax::CanvasPath).into_iter().collect()
}
