//! Cuts a list so that it fits a client.

use vaultgate_proto::{Error, MAX_LIST_CHARS, NameList, Result, Row, Table};
use vaultgate_runtime::text::one_line;

/// Leaves room for the lines that the gateway puts around a list.
pub const BUDGET: usize = MAX_LIST_CHARS - 500;

#[derive(Clone, Copy)]
pub struct Page {
    pub offset: usize,
    limit: usize,
    budget: usize,
}

impl Page {
    pub fn new(limit: Option<u32>, offset: Option<u32>) -> Result<Self> {
        if limit == Some(0) {
            return Err(Error::invalid("Invalid limit 0: send 1 or more, or leave it out"));
        }
        Ok(Self {
            offset: offset.unwrap_or(0) as usize,
            limit: limit.map_or(BUDGET, |limit| BUDGET.min(limit as usize)),
            budget: BUDGET,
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
            if taken.len() == self.limit || (used > self.budget && !taken.is_empty()) {
                let next = (self.offset + taken.len()) as u32;
                return (taken, Some(next));
            }
            taken.push(item);
        }
        (taken, None)
    }

    /// With room for something of this width beside the list.
    pub fn leaving(self, width: usize) -> Self {
        Self { budget: self.budget.saturating_sub(width), ..self }
    }

    pub fn names(&self, names: impl Iterator<Item = impl AsRef<str> + Into<String>>) -> NameList {
        let (names, next_offset) = self.take(names, |name| name_width(name.as_ref()));
        NameList { names: names.into_iter().map(Into::into).collect(), next_offset }
    }

    pub fn table(&self, rows: impl Iterator<Item = Vec<String>>) -> Table {
        let (rows, next_offset) = self.take(rows, |cells| cells.iter().map(|cell| name_width(cell) + 1).sum());
        Table { rows: rows.into_iter().map(|cells| Row { cells }).collect(), next_offset, ..Table::default() }
    }
}

/// The whole lines at the start of `text` that fit in `room` or, if none does, a part of the first. If that is not all,
/// also the number of the first line that is not whole.
pub fn start_within(text: &str, room: usize) -> (&str, Option<u32>) {
    let mut used = 0;
    let overflows = |(_, c): &(usize, char)| {
        used += c.len_utf16();
        used > room
    };
    let Some((end, _)) = text.char_indices().find(overflows) else { return (text, None) };
    let shown = &text[..text[..end].rfind('\n').map_or(end, |at| at + 1)];
    (shown, Some(shown.matches('\n').count() as u32 + 1))
}

/// Clients count characters in UTF-16 code units.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

pub fn name_width(name: &str) -> usize {
    width(&one_line(name))
}
