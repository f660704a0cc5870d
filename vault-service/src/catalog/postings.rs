//! Lists of files by a key, such as a tag.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;

use super::Entry;

/// A place in [`Entries`]. A path keeps it through edits, so that an edit touches only the lists that it changes.
pub type Id = u32;
pub type Entries = Slab<Arc<Entry>>;

pub struct Postings<Key>(HashMap<Key, Vec<Id>>);

/// Some files, by path.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    ids: &'a [Id],
    entries: &'a Entries,
}

impl<Key> Default for Postings<Key> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<Key: Hash + Eq> Postings<Key> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get<'a, Like: Hash + Eq + ?Sized>(&'a self, key: &Like, entries: &'a Entries) -> Listed<'a>
    where
        Key: Borrow<Like>,
    {
        Listed { ids: self.0.get(key).map_or(&[], Vec::as_slice), entries }
    }

    pub fn set(&mut self, key: Key, id: Id, is_listed: bool, entries: &Entries) {
        use std::collections::hash_map::Entry::{Occupied, Vacant};
        match self.0.entry(key) {
            Vacant(list) if is_listed => drop(list.insert(vec![id])),
            Vacant(_) => {}
            Occupied(mut list) => {
                match (Listed { ids: list.get(), entries }.place_of(&entries[id as usize]), is_listed) {
                    (Err(place), true) => list.get_mut().insert(place, id),
                    (Ok(_), false) if list.get().len() == 1 => drop(list.remove()),
                    (Ok(place), false) => drop(list.get_mut().remove(place)),
                    _ => {}
                }
            }
        }
    }
}

impl<'a> Listed<'a> {
    pub fn len(self) -> usize {
        self.ids.len()
    }

    pub fn iter(self) -> impl Iterator<Item = &'a Arc<Entry>> {
        self.ids.iter().map(|id| &self.entries[*id as usize])
    }

    pub fn contains(self, file: &Entry) -> bool {
        self.place_of(file).is_ok()
    }

    fn place_of(self, file: &Entry) -> Result<usize, usize> {
        let order = |id: &Id| self.entries[*id as usize].path.cmp(&file.path);
        // A scan brings files in order.
        if self.ids.last().is_some_and(|last| order(last).is_lt()) {
            Err(self.len())
        } else {
            self.ids.binary_search_by(order)
        }
    }
}
