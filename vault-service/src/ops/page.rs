//! Cuts a list so that it fits a client.

use vaultgate_proto::{Error, MAX_LIST_CHARS, NameList, Result};
use vaultgate_runtime::text::one_line;

/// Leaves room for the lines that the gateway puts around a list.
const BUDGET: usize = MAX_LIST_CHARS - 500;

#[derive(Clone, Copy)]
pub struct Page {
    pub offset: usize,
    limit: usize,
}

impl Page {
    pub fn new(limit: Option<u32>, offset: Option<u32>) -> Result<Self> {
        if limit == Some(0) {
            return Err(Error::invalid("Invalid limit 0: send 1 or more, or leave it out"));
        }
        Ok(Self {
            offset: offset.unwrap_or(0) as usize,
            limit: limit.map_or(BUDGET, |limit| BUDGET.min(limit as usize)),
        })
    }

    /// How many items it takes to fill the page and to know whether more follow.
    pub fn reach(&self) -> usize {
        self.offset + self.limit + 1
    }

    /// The page's items, and the offset of the next if there is one. `width` is an item's length in the result.
    pub fn take<T>(&self, items: impl Iterator<Item = T>, width: impl Fn(&T) -> usize) -> (Vec<T>, Option<u32>) {
        let (mut taken, mut used) = (Vec::new(), 0);
        for item in items.skip(self.offset) {
            used += width(&item) + 1;
            if taken.len() == self.limit || (used > BUDGET && !taken.is_empty()) {
                let next = (self.offset + taken.len()) as u32;
                return (taken, Some(next));
            }
            taken.push(item);
        }
        (taken, None)
    }

    pub fn names<'a>(&self, names: impl Iterator<Item = &'a str>) -> NameList {
        let (names, next_offset) = self.take(names, |name| name_width(name));
        NameList { names: names.into_iter().map(str::to_owned).collect(), next_offset }
    }
}

/// Clients count characters in UTF-16 code units.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

pub fn name_width(name: &str) -> usize {
    width(&one_line(name))
}
