//! Which files have a broken link, and which notes no link reaches. Finding out means resolving every link, so the
//! answer is kept. A change only marks the keys that it may affect.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::names::Resolved;
use super::{Catalog, Entry, KnownLink, LinkKey};
use crate::markdown::anchors;
use crate::policy::{CheckedPath, is_note, is_within};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    BrokenLink,
    Orphan,
}

/// What a broken link lacks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    File,
    Anchor,
}

#[derive(Default)]
pub struct Faults {
    pub(super) stale: HashSet<LinkKey>,
    found: BTreeSet<(Fault, CheckedPath, LinkKey)>,
    by_key: HashMap<LinkKey, Vec<(Fault, CheckedPath)>>,
}

impl Catalog {
    /// The files at or beneath `scope` with this fault, by path.
    pub fn faulty(&self, fault: Fault, scope: &str) -> impl Iterator<Item = &Arc<Entry>> + use<'_> {
        while self.find_some_faults() {}
        let faults = self.faults.lock();
        let found = faults.found.iter().filter(|(kind, path, _)| *kind == fault && is_within(path, scope));
        let mut paths: Vec<CheckedPath> = found.map(|(_, path, _)| path.clone()).collect();
        paths.dedup();
        paths.into_iter().filter_map(|path| self.get(&path))
    }

    /// Works off a few of the stale keys, and returns whether more are left.
    pub fn find_some_faults(&self) -> bool {
        const KEYS_AT_ONCE: usize = 500;
        let mut faults = self.faults.lock();
        let Faults { stale, found, by_key } = &mut *faults;
        for key in stale.extract_if(|_| true).take(KEYS_AT_ONCE) {
            for (fault, path) in by_key.remove(&key).unwrap_or_default() {
                found.remove(&(fault, path, key));
            }
            let now = self.faults_of(key);
            found.extend(now.iter().map(|(fault, path)| (*fault, path.clone(), key)));
            by_key.extend((!now.is_empty()).then_some((key, now)));
        }
        stale.shrink_to(4 * stale.len());
        !stale.is_empty()
    }

    fn faults_of(&self, key: LinkKey) -> Vec<(Fault, CheckedPath)> {
        let (resolver, mut faults) = (self.file_names.resolver(), Vec::new());
        let (mut resolve, mut reached) = (resolver.remembering(), HashSet::default());
        for linker in self.linkers(key).iter() {
            let mut is_broken = false;
            for link in linker.facts.links.with_key(key) {
                let (file, lack) = self.follow(linker, link, resolve(link.target, &linker.path));
                is_broken |= lack.is_some();
                reached.extend(file.filter(|file| **file != *linker.path));
            }
            faults.extend(is_broken.then(|| (Fault::BrokenLink, linker.path.clone())));
        }
        let orphans = self.file_names.with_key(key).filter(|path| is_note(path) && !reached.contains(&***path));
        faults.extend(orphans.filter_map(|path| Some((Fault::Orphan, self.get(path)?.path.clone()))));
        faults
    }

    /// The path that a link in `source` reaches, given what its target resolves to, and what it lacks. One to a denied or
    /// hidden file is taken to be sound.
    pub fn follow<'a>(
        &self,
        source: &'a Entry,
        link: KnownLink<'_>,
        file: Option<Resolved<'a>>,
    ) -> (Option<&'a str>, Option<Lack>) {
        let path = if link.target.is_empty() { Some(&*source.path) } else { file.map(|file| file.path) };
        let lacks_anchor = |path: &str| {
            let note = self.get(path).filter(|note| note.document_key().is_some());
            note.is_some_and(|note| !anchors::has_all(&note.facts.anchors, link.subpath))
        };
        let lack = path
            .map_or(Some(Lack::File), |path| (!link.subpath.is_empty() && lacks_anchor(path)).then_some(Lack::Anchor));
        (path, lack)
    }
}
