//! What is known of a vault without reading it. The files are the truth; all here is a cache.
//!
//! [`Catalog`] is the data, and [`Index`] keeps it and the ranked index up to date.

mod cache;
mod entry;
mod index;
mod names;
#[cfg(test)]
mod tests;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;
use vaultgate_runtime::fold::fold;

pub use self::entry::{Entry, can_link, links_in};
pub use self::index::{Index, Progress};
pub use self::names::{Names, Resolver, is_relative, link_key};
use crate::markdown::tags::with_parents;
use crate::policy::{CheckedPath, ScanPath, is_note};

#[derive(Default)]
pub struct Catalog {
    files: BTreeMap<CheckedPath, Arc<Entry>>,
    /// These two hold denied paths as well.
    pub file_names: Names,
    pub folder_names: Names,
    /// By [`link_key`].
    linkers: Postings,
    /// By folded tag, and by each tag that it is nested in.
    tagged: Postings,
    documents: HashMap<u64, Arc<Entry>>,
}

/// What is at a path.
enum Seen {
    Nothing,
    Folder,
    DeniedFile,
    File(Arc<Entry>),
}

impl Catalog {
    pub fn get(&self, path: &str) -> Option<&Arc<Entry>> {
        self.files.get(path)
    }

    /// The file at `path` or, failing that, one whose path differs only by case and normalisation.
    pub fn get_in_any_case(&self, path: &str) -> Option<&Arc<Entry>> {
        self.get(path).or_else(|| self.file_names.spelt_like(path).find_map(|path| self.get(path)))
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// By path, at any depth.
    pub fn files_in(&self, folder: &str) -> impl Iterator<Item = &Arc<Entry>> + use<'_> {
        let (start, end) = names::span_beneath(folder);
        self.files
            .range::<str, _>((Bound::Included(start.as_str()), end.as_ref().map(String::as_str)))
            .map(|(_, entry)| entry)
    }

    pub fn notes_in(&self, folder: &str) -> impl Iterator<Item = &Arc<Entry>> + use<'_> {
        self.files_in(folder).filter(|entry| is_note(&entry.path))
    }

    /// The files with a link that could reach a file named like `path`.
    pub fn linkers(&self, path: &str) -> &BTreeSet<Arc<Entry>> {
        self.linkers.get(&link_key(path))
    }

    /// The notes with this tag or one nested in it.
    pub fn tagged(&self, tag: &str) -> &BTreeSet<Arc<Entry>> {
        self.tagged.get(&fold(tag.trim().trim_start_matches('#')))
    }

    /// The note whose current version has this key in the ranked index.
    pub fn document(&self, key: u64) -> Option<&Arc<Entry>> {
        self.documents.get(&key)
    }

    /// Returns the entry that was at `path`.
    fn set(&mut self, path: &ScanPath, seen: Seen) -> Option<Arc<Entry>> {
        let old = self.files.remove(&**path);
        if let Some(old) = &old {
            self.post(old, Postings::remove);
            self.documents.remove(&old.facts.key);
        }
        match seen {
            Seen::Folder => self.folder_names.insert(path),
            _ => self.folder_names.remove(path),
        }
        match seen {
            Seen::File(_) | Seen::DeniedFile => self.file_names.insert(path),
            _ => self.file_names.remove(path),
        }
        if let Seen::File(entry) = seen {
            self.post(&entry, Postings::insert);
            self.documents.extend(entry.document_key().map(|key| (key, entry.clone())));
            self.files.insert(entry.path.clone(), entry);
        }
        old
    }

    fn post(&mut self, entry: &Arc<Entry>, act: fn(&mut Postings, &str, &Arc<Entry>)) {
        for target in &entry.facts.links {
            act(&mut self.linkers, &link_key(target), entry);
        }
        for tag in &entry.facts.tags {
            with_parents(&fold(tag)).for_each(|tag| act(&mut self.tagged, tag, entry));
        }
    }
}

#[derive(Default)]
struct Postings(HashMap<Box<str>, BTreeSet<Arc<Entry>>>);

impl Postings {
    fn get(&self, key: &str) -> &BTreeSet<Arc<Entry>> {
        static NONE: BTreeSet<Arc<Entry>> = BTreeSet::new();
        self.0.get(key).unwrap_or(&NONE)
    }

    fn insert(&mut self, key: &str, entry: &Arc<Entry>) {
        self.0.entry(key.into()).or_default().insert(entry.clone());
    }

    fn remove(&mut self, key: &str, entry: &Arc<Entry>) {
        if self.0.get_mut(key).is_some_and(|entries| entries.remove(entry) && entries.is_empty()) {
            self.0.remove(key);
        }
    }
}
