//! A file's links as the catalog keeps them: unresolved, since what they reach depends on the other files.

use serde::{Deserialize, Serialize};
use vaultgate_runtime::fold::fold;
use xxhash_rust::xxh3::xxh3_64;

use crate::markdown::Link;
use crate::policy::split;

/// What a file shares with every link that could reach it. Other names may have it too, so it only narrows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LinkKey(u32);

impl LinkKey {
    pub fn of(path_or_target: &str) -> Self {
        Self::of_folded(&fold(split(path_or_target).1))
    }

    pub(super) fn of_folded(path_or_target: &str) -> Self {
        Self(xxh3_64(split(path_or_target).1.trim_end_matches(".md").as_bytes()) as u32)
    }
}

/// Each distinct link once, sorted by key, as a hub note may have thousands.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Links {
    /// Each one's target and subpath, one after the other.
    text: Box<str>,
    marks: Box<[Mark]>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Mark {
    key: LinkKey,
    target_end: u32,
    end: u32,
    position: u32,
    is_embed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct KnownLink<'a> {
    pub key: LinkKey,
    /// Empty for a link to the note's own heading or block, which has the note's key.
    pub target: &'a str,
    pub subpath: &'a str,
    /// Of the target, where it first stands in the file.
    pub position: usize,
    pub is_embed: bool,
}

impl Links {
    pub fn of<'a>(path: &str, links: impl Iterator<Item = &'a Link>) -> Self {
        let known = |Link { target, subpath, is_embed, span, .. }: &'a Link| {
            let key = LinkKey::of(if target.is_empty() { path } else { target });
            KnownLink { key, target, subpath, position: span.start, is_embed: *is_embed }
        };
        let mut links: Vec<KnownLink<'_>> = links.map(known).collect();
        links.sort_unstable();
        links.dedup_by_key(|link| link.identity());
        let mut text = String::new();
        let mark = |link: KnownLink<'_>| {
            let [target_end, end] = [link.target, link.subpath].map(|part| {
                text += part;
                text.len() as u32
            });
            Mark { key: link.key, target_end, end, position: link.position as u32, is_embed: link.is_embed }
        };
        Self { marks: links.into_iter().map(mark).collect(), text: text.into() }
    }

    pub fn iter(&self) -> impl Iterator<Item = KnownLink<'_>> {
        (0..self.marks.len()).map(|index| self.get(index))
    }

    pub fn with_key(&self, key: LinkKey) -> impl Iterator<Item = KnownLink<'_>> {
        let first = self.marks.partition_point(|mark| mark.key < key);
        (first..self.marks.len()).take_while(move |index| self.marks[*index].key == key).map(|index| self.get(index))
    }

    /// The keys of the links that only one of the two has.
    pub(super) fn differences(&self, other: &Self) -> Vec<LinkKey> {
        let (mut keys, mut others) = (Vec::new(), other.iter().map(KnownLink::identity).peekable());
        for own in self.iter().map(KnownLink::identity) {
            keys.extend(std::iter::from_fn(|| others.next_if(|other| *other < own)).map(|(key, ..)| key));
            keys.extend(others.next_if_eq(&own).is_none().then_some(own.0));
        }
        keys.extend(others.map(|(key, ..)| key));
        keys
    }

    fn get(&self, index: usize) -> KnownLink<'_> {
        let start = index.checked_sub(1).map_or(0, |previous| self.marks[previous].end);
        let Mark { key, target_end, end, position, is_embed } = self.marks[index];
        let (target, subpath) = self.text[start as usize..end as usize].split_at((target_end - start) as usize);
        KnownLink { key, target, subpath, position: position as usize, is_embed }
    }
}

impl<'a> KnownLink<'a> {
    fn identity(self) -> (LinkKey, &'a str, &'a str) {
        (self.key, self.target, self.subpath)
    }
}
