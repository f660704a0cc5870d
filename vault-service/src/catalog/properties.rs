//! A note's properties, packed into one allocation.

use serde::{Deserialize, Serialize};
use vaultgate_runtime::fold::fold;

use crate::markdown::Frontmatter;

/// ASCII's separators: one before each property's name, and one before each of its values.
const PROPERTY: char = '\u{1e}';
const VALUE: char = '\u{1f}';

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Properties(Box<str>);

impl Properties {
    pub fn of(frontmatter: Option<&Frontmatter>) -> Self {
        let mut packed = String::new();
        let mut push = |separator: char, text: &str| {
            packed.push(separator);
            packed.extend(text.trim().split([PROPERTY, VALUE]));
        };
        for (name, values) in frontmatter.into_iter().flat_map(Frontmatter::entries) {
            push(PROPERTY, name);
            values.filter(|value| !value.trim().is_empty()).for_each(|value| push(VALUE, value));
        }
        Self(packed.into())
    }

    fn each(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(PROPERTY).skip(1).map(|property| property.split_once(VALUE).unwrap_or((property, "")))
    }

    /// Also of those that are empty.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.each().map(|(name, _)| name)
    }

    /// `name` is folded, as Obsidian ignores its case. One value counts as a list of one.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> + Clone + use<'_> {
        let is_it = |own: &str| own.eq_ignore_ascii_case(name) || (!own.is_ascii() && fold(own) == name);
        self.each().find(|(own, _)| is_it(own)).unwrap_or_default().1.split_terminator(VALUE)
    }
}
