//! Goes through the catalog for the files that a call is about.

use std::cmp::Reverse;
use std::sync::Arc;

use rayon::prelude::*;
use vaultgate_proto::Result;

use super::{Call, check_count};
use crate::catalog::Entry;
use crate::policy::{CheckedPath, is_note, is_within, split};

pub const MAX_TAGS: usize = 200;
/// With more candidates than this, a search by tag leaves the async thread.
const MAX_INLINE_NOTES: usize = 2000;
/// Fewer are not worth waking another thread for.
pub const FILES_PER_TASK: usize = 8000;

impl Call {
    /// Gives `take` the notes in a folder whose content may be shown, that have all of `tags` and pass `test`, by path.
    /// It runs under the catalog's lock.
    pub(super) fn notes_in<T>(
        &self,
        path: Option<&str>,
        tags: &[String],
        test: impl Fn(&Entry) -> bool + Sync,
        take: impl FnOnce(Vec<&Arc<Entry>>) -> T,
    ) -> Result<T> {
        check_count("tags", tags.len(), MAX_TAGS)?;
        let (scope, catalog) = (self.scope_or_note(path)?, self.catalog());
        let mut tagged: Vec<_> = tags.iter().map(|tag| catalog.tagged(tag)).collect();
        tagged.sort_by_key(|notes| notes.len());
        if tagged.first().is_none_or(|rarest| rarest.len() * tagged.len() > MAX_INLINE_NOTES) {
            self.may_take_long()?;
        }
        let passes = |note: &&Arc<Entry>| test(note) && is_note(&note.path) && self.shows(note.restriction);
        Ok(take(match tagged.split_first() {
            Some((rarest, others)) => {
                let has_all = |note: &&Arc<Entry>| {
                    is_within(&note.path, &scope) && others.iter().all(|notes| notes.contains(note))
                };
                rarest.iter().filter(has_all).filter(passes).collect()
            }
            None => {
                let files = Vec::from_iter(catalog.get(&scope).into_iter().chain(catalog.files_in(&scope)));
                files.into_par_iter().with_min_len(FILES_PER_TASK).filter(passes).collect()
            }
        }))
    }

    /// The files whose names share most pairs of bytes with `name`: few enough to be compared with it properly.
    pub(super) fn named_most_like(&self, name: &str) -> Vec<CheckedPath> {
        const KEPT: usize = 200;
        fn pairs(name: &str) -> impl Iterator<Item = usize> {
            name.as_bytes().windows(2).map(|pair| usize::from(u16::from_le_bytes([pair[0] | 0x20, pair[1] | 0x20])))
        }
        let mut is_wanted = vec![false; 1 << 16];
        pairs(name).for_each(|pair| is_wanted[pair] = true);
        let likeness = |file: &Entry| {
            let own = split(&file.path).1;
            1000 * pairs(own).filter(|pair| is_wanted[*pair]).count().min(name.len()) / (own.len() + name.len())
        };
        let catalog = self.catalog();
        let files = Vec::from_iter(catalog.files_in(""));
        let mut scored: Vec<_> = files
            .par_iter()
            .with_min_len(FILES_PER_TASK)
            .map(|file| Reverse(likeness(file)))
            .zip(0..files.len())
            .collect();
        keep_least(&mut scored, KEPT, Ord::cmp);
        scored.into_iter().map(|(_, index)| files[index].path.clone()).collect()
    }
}

/// For work that must not hold the catalog's lock.
pub fn owned(notes: Vec<&Arc<Entry>>) -> Vec<Arc<Entry>> {
    notes.into_iter().cloned().collect()
}

/// Leaves the first `count` items in order, without sorting the rest.
pub fn keep_least<T>(items: &mut Vec<T>, count: usize, order: impl Fn(&T, &T) -> std::cmp::Ordering) {
    if count < items.len() {
        items.select_nth_unstable_by(count, &order);
        items.truncate(count);
    }
    items.sort_unstable_by(order);
}
