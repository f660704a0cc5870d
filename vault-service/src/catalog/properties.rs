//! A note's properties, packed into one allocation.

use memchr::{memchr_iter, memchr3};
use serde::{Deserialize, Serialize};
use vaultgate_runtime::fold::fold;

use crate::markdown::Frontmatter;

/// ASCII's separators: before each property's folded name, before its spelling if that differs, and before each value.
const PROPERTY: u8 = 0x1e;
const SPELLING: u8 = 0x1d;
const VALUE: u8 = 0x1f;
/// In place of any property.
const INVALID: &str = "?";

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Properties(Box<str>);

impl Properties {
    pub fn of(frontmatter: Option<&Frontmatter>) -> Self {
        if frontmatter.is_some_and(|frontmatter| !frontmatter.is_valid()) {
            return Self(INVALID.into());
        }
        let mut packed = String::new();
        let mut push = |separator: u8, text: &str| {
            packed.push(separator.into());
            packed.extend(text.trim().split([PROPERTY, SPELLING, VALUE].map(char::from)));
        };
        for (name, values) in frontmatter.into_iter().flat_map(Frontmatter::entries) {
            let folded = fold(name);
            push(PROPERTY, &folded);
            if folded != name {
                push(SPELLING, name);
            }
            values.filter(|value| !value.trim().is_empty()).for_each(|value| push(VALUE, value));
        }
        Self(packed.into())
    }

    /// Whether there are none because the YAML cannot be read.
    pub fn is_invalid(&self) -> bool {
        *self.0 == *INVALID
    }

    /// From each property's name to the end of them all.
    fn each(&self) -> impl Iterator<Item = &str> {
        memchr_iter(PROPERTY, self.0.as_bytes()).map(|at| &self.0[at + 1..])
    }

    /// Also of those that are empty.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.each().map(|rest| match field(rest) {
            (_, Some(SPELLING), rest) => field(rest).0,
            (name, ..) => name,
        })
    }

    /// `name` is folded, as Obsidian ignores its case. One value counts as a list of one.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> + Clone + use<'_> {
        let found = self.each().filter(|rest| rest.starts_with(name)).map(field).find(|(own, ..)| *own == name);
        let found = found.map(|found| if found.1 == Some(SPELLING) { field(found.2) } else { found });
        let fields =
            std::iter::successors(found, |(_, separator, rest)| (*separator == Some(VALUE)).then(|| field(rest)));
        fields.skip(1).map(|(value, ..)| value)
    }
}

/// The text up to the next separator, that separator, and what follows it.
fn field(text: &str) -> (&str, Option<u8>, &str) {
    match memchr3(PROPERTY, SPELLING, VALUE, text.as_bytes()) {
        Some(at) => (&text[..at], Some(text.as_bytes()[at]), &text[at + 1..]),
        None => (text, None, ""),
    }
}
