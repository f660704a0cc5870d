//! What is known of a vault without reading it. The files are the truth; all here is a cache.
//!
//! [`Catalog`] is the data, and [`Index`] keeps it and the ranked index up to date.

mod cache;
mod embeds;
mod entry;
mod index;
mod names;
mod properties;
#[cfg(test)]
mod tests;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;
use vaultgate_runtime::fold::fold;

pub use self::embeds::inherited;
pub use self::entry::{Entry, can_link, labelled, links_in};
pub use self::index::{Index, Progress};
pub use self::names::{Names, Resolver, is_relative, link_key};
pub use self::properties::Properties;
use crate::markdown::tags::with_parents;
use crate::policy::{CheckedPath, ScanPath, is_note, split};

#[derive(Default)]
pub struct Catalog {
    files: BTreeMap<CheckedPath, Arc<Entry>>,
    /// The hidden files. No listing, count or index has them.
    withheld: HashMap<CheckedPath, Arc<Entry>>,
    /// These two hold denied and hidden paths as well.
    pub file_names: Names,
    pub folder_names: Names,
    /// By [`link_key`].
    linkers: Postings,
    /// By folded tag, and by each tag that it is nested in.
    tagged: Postings,
    documents: HashMap<u64, Arc<Entry>>,
    /// The notes with `ai-access`, by the [`link_key`] of what they embed.
    embedders: Postings,
    /// The keys of the attachments whose restriction may be out of date.
    unsettled_names: BTreeSet<String>,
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

    /// Also a hidden file. It is for deciding what to refuse, never for an answer.
    pub fn known(&self, path: &str) -> Option<&Arc<Entry>> {
        self.get(path).or_else(|| self.withheld.get(path))
    }

    /// Whether any file is denied or hidden.
    pub fn has_secrets(&self) -> bool {
        self.file_names.count() > self.files.len()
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

    /// Up to `count` notes in the same folder: those whose names come just before and after.
    pub fn beside(&self, path: &str, count: usize) -> Vec<&Arc<Entry>> {
        /// Subfolders lie between them in the order of paths, and may be large.
        const MAX_PASSED: usize = 1000;
        let (start, end) = names::span_beneath(split(path).0);
        let is_beside = |(other, _): &(&CheckedPath, &Arc<Entry>)| is_note(other) && split(other).0 == split(path).0;
        let before = self.files.range::<str, _>((Bound::Included(start.as_str()), Bound::Excluded(path))).rev();
        let after = self.files.range::<str, _>((Bound::Excluded(path), end.as_ref().map(String::as_str)));
        let mut near: Vec<_> = before.take(MAX_PASSED).filter(is_beside).take(count / 2).collect();
        near.reverse();
        near.extend(after.take(MAX_PASSED).filter(is_beside).take(count - near.len()));
        near.into_iter().map(|(_, entry)| entry).collect()
    }

    /// The files with a link that could reach a file named like `path`.
    pub fn linkers(&self, path: &str) -> &BTreeSet<Arc<Entry>> {
        self.linkers.get(&link_key(path))
    }

    /// The other files with a link that reaches `file`, each with that link's target.
    pub fn backlinks<'a>(
        &'a self,
        resolver: &'a Resolver<'_>,
        file: &'a Entry,
    ) -> impl Iterator<Item = (&'a Arc<Entry>, &'a str)> {
        let key = link_key(&file.path);
        self.linkers.get(&key).iter().filter(|linker| linker.path != file.path).filter_map(move |linker| {
            let reaches =
                |target: &&str| resolver.resolve(target, &linker.path).is_some_and(|it| it.path == &*file.path);
            Some((linker, linker.links_named(&key).find(reaches)?))
        })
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
        let old = self.take(path);
        match seen {
            Seen::Folder => self.folder_names.insert(path),
            _ => self.folder_names.remove(path),
        }
        match seen {
            Seen::File(_) | Seen::DeniedFile => self.file_names.insert(path),
            _ => self.file_names.remove(path),
        }
        let new = if let Seen::File(entry) = seen { Some(entry) } else { None };
        for (note, act) in [(&old, Postings::remove as Posting), (&new, Postings::insert)] {
            let Some((note, marking)) = note.as_ref().and_then(|note| Some((note, note.facts.marking.as_ref()?)))
            else {
                continue;
            };
            for key in marking.embeds.iter().map(|target| link_key(target)) {
                act(&mut self.embedders, &key, note);
                self.unsettled_names.insert(key);
            }
        }
        if !is_note(path) && !self.embedders.0.is_empty() {
            self.unsettled_names.insert(link_key(path));
        }
        new.into_iter().for_each(|entry| self.put(entry));
        old
    }

    fn take(&mut self, path: &str) -> Option<Arc<Entry>> {
        let Some(old) = self.files.remove(path) else { return self.withheld.remove(path) };
        self.post(&old, Postings::remove);
        self.documents.remove(&old.facts.key);
        Some(old)
    }

    fn put(&mut self, entry: Arc<Entry>) {
        if entry.restriction.hidden {
            self.withheld.insert(entry.path.clone(), entry);
        } else {
            self.post(&entry, Postings::insert);
            self.documents.extend(entry.document_key().map(|key| (key, entry.clone())));
            self.files.insert(entry.path.clone(), entry);
        }
    }

    fn post(&mut self, entry: &Arc<Entry>, act: Posting) {
        for target in &entry.facts.links {
            act(&mut self.linkers, &link_key(target), entry);
        }
        for tag in &entry.facts.tags {
            with_parents(&fold(tag)).for_each(|tag| act(&mut self.tagged, tag, entry));
        }
    }
}

type Posting = fn(&mut Postings, &str, &Arc<Entry>);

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
