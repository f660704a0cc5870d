//! Paths by name, and the rules by which a link finds a file. Denied paths are known here and nowhere else, so
//! that a link to one is never credited to a namesake.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Bound;

use foldhash::{HashMap, HashSet};
use vaultgate_runtime::config::clean_path;
use vaultgate_runtime::fold::fold;

use crate::policy::{CheckedPath, ScanPath, is_within, split};

#[derive(Default)]
pub struct Names {
    paths: BTreeSet<ScanPath>,
    /// By folded last segment.
    by_name: HashMap<Box<str>, Vec<Named>>,
}

struct Named {
    path: ScanPath,
    folded: Box<str>,
}

/// Resolves links in the vault as it is, or as it would be after a change.
pub struct Resolver<'a> {
    names: &'a Names,
    gone: HashSet<&'a str>,
    added: Names,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Resolved<'a> {
    pub path: &'a str,
    /// Another file fits as well, and Obsidian may pick either.
    pub tied: bool,
}

impl Named {
    fn new(path: &ScanPath) -> Self {
        Self { path: path.clone(), folded: fold(path).into() }
    }

    fn name(&self) -> &str {
        split(&self.folded).1
    }

    /// By whole segments.
    fn ends_with(&self, tail: &str) -> bool {
        self.folded.strip_suffix(tail).is_some_and(|head| head.is_empty() || head.ends_with('/'))
    }
}

impl Names {
    pub fn insert(&mut self, path: &ScanPath) {
        if self.paths.insert(path.clone()) {
            let named = Named::new(path);
            self.by_name.entry(named.name().into()).or_insert_with(|| Vec::with_capacity(1)).push(named);
        }
    }

    pub fn remove(&mut self, path: &str) {
        if self.paths.remove(path) {
            let name = fold(split(path).1);
            let namesakes = self.by_name.get_mut(name.as_str());
            if namesakes
                .is_some_and(|all| all.extract_if(.., |named| *named.path == *path).count() > 0 && all.is_empty())
            {
                self.by_name.remove(name.as_str());
            }
        }
    }

    pub fn contains(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    pub fn beneath(&self, folder: &str) -> impl Iterator<Item = &ScanPath> {
        let (start, end) = span_beneath(folder);
        self.paths.range::<str, _>((Bound::Included(start.as_str()), end.as_ref().map(String::as_str)))
    }

    /// The paths that differ from `path` at most by case and normalisation.
    pub fn spelt_like(&self, path: &str) -> impl Iterator<Item = &ScanPath> {
        let folded = fold(path);
        self.namesakes(split(&folded).1).filter(move |named| *named.folded == folded).map(|named| &named.path)
    }

    /// The paths whose folded last segment is `name`.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &ScanPath> + use<'_> {
        self.namesakes(name).map(|named| &named.path)
    }

    fn namesakes(&self, name: &str) -> impl Iterator<Item = &Named> + use<'_> {
        self.by_name.get(name).into_iter().flatten()
    }

    pub fn count(&self) -> usize {
        self.paths.len()
    }

    pub fn resolver(&self) -> Resolver<'_> {
        self.resolver_after([], [])
    }

    pub fn resolver_after<'a, 'b>(
        &'a self,
        gone: impl IntoIterator<Item = &'a str>,
        added: impl IntoIterator<Item = &'b CheckedPath>,
    ) -> Resolver<'a> {
        let mut resolver = Resolver { names: self, gone: gone.into_iter().collect(), added: Self::default() };
        for path in added.into_iter().filter_map(CheckedPath::scan_path) {
            if !self.contains(&path) || resolver.gone.contains(&*path) {
                resolver.added.insert(&path);
            }
        }
        resolver
    }
}

/// The bounds, in sorted order, of the paths beneath a folder.
pub fn span_beneath(folder: &str) -> (String, Bound<String>) {
    // `0` is the character after `/`.
    if folder.is_empty() {
        (String::new(), Bound::Unbounded)
    } else {
        (format!("{folder}/"), Bound::Excluded(format!("{folder}0")))
    }
}

/// What a file shares with every link that could reach it.
pub fn link_key(path_or_target: &str) -> String {
    let mut key = fold(split(path_or_target).1);
    key.truncate(key.trim_end_matches(".md").len());
    key
}

impl Resolver<'_> {
    /// The file that a link to `target` in the file `source` reaches.
    pub fn resolve(&self, target: &str, source: &str) -> Option<Resolved<'_>> {
        let (mut target, candidates) = self.candidates(target, |path| !self.gone.contains(path));
        if let [only] = candidates[..]
            && !target.contains('/')
        {
            return Some(Resolved { path: &only.path, tied: false });
        }
        let home = LazyCell::new(|| fold(split(source).0));
        if is_relative(&target) {
            target = clean_path(&format!("{}/{target}", *home))?;
        }
        let from_root = target.strip_prefix('/');
        let rank = |named: &Named| match *named.folded == *from_root.unwrap_or(&target) {
            true => Some((0, 0)),
            false if from_root.is_some() || !named.ends_with(&target) => None,
            false => Some((if is_within(&named.folded, &home) { 1 } else { 2 }, named.path.chars().count())),
        };
        let ranked: Vec<_> = candidates.iter().filter_map(|named| Some((rank(named)?, &*named.path))).collect();
        let &(best, path) = ranked.iter().min()?;
        Some(Resolved { path, tied: ranked.iter().filter(|(rank, _)| *rank == best).count() > 1 })
    }

    /// Every file that `visible` accepts and whose path ends with the target's segments.
    pub fn ending_with(&self, target: &str, visible: impl Fn(&str) -> bool) -> Vec<&str> {
        let (target, candidates) = self.candidates(target, visible);
        candidates.into_iter().filter(|named| named.ends_with(&target)).map(|named| &*named.path).collect()
    }

    /// The folded target with its extension, and the files of that name.
    fn candidates(&self, target: &str, counts: impl Fn(&str) -> bool) -> (String, Vec<&Named>) {
        let named = |target: &str| {
            let name = split(target).1;
            let remaining = self.names.namesakes(name).filter(|named| counts(&named.path));
            remaining.chain(self.added.namesakes(name)).collect::<Vec<_>>()
        };
        let mut target = fold(target);
        let mut candidates = if split(&target).1.contains('.') { named(&target) } else { Vec::new() };
        if candidates.is_empty() {
            target.push_str(".md");
            candidates = named(&target);
        }
        (target, candidates)
    }
}

pub fn is_relative(target: &str) -> bool {
    target.starts_with("./") || target.starts_with("../")
}
