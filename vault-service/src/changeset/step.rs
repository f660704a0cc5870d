//! The steps of a change, and what a commit and a recovery both do with them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use vaultgate_proto::{Error, ErrorCode, Result};

use super::Image;
use super::image::{Hash, Overlap};
use crate::policy::CheckedPath;
use crate::store::Store;

/// Those that a commit starts.
pub const THREADS: usize = 7;

#[derive(Debug)]
pub enum Step {
    Folder {
        path: CheckedPath,
    },
    /// `keep` has the journal store the content, and not just its hash.
    Move {
        from: CheckedPath,
        to: CheckedPath,
        image: Image,
        keep: bool,
    },
    /// Creates, replaces or removes a file. The old content stays at the step's temporary name until the end.
    Put {
        path: CheckedPath,
        before: Option<Image>,
        after: Option<Image>,
        /// Where the old file goes then, if it is not to be removed.
        trash: Option<CheckedPath>,
    },
    Prune {
        path: CheckedPath,
    },
}

impl Step {
    /// Of the texts before and after an edit.
    pub(super) fn overlap(&self) -> Option<Overlap> {
        let Self::Put { before, after, .. } = self else { return None };
        Some(Overlap::of(before.as_ref()?.in_memory()?, after.as_ref()?.in_memory()?))
    }

    /// Whether it takes any content out of the vault. An edit that only inserts does not.
    pub(super) fn destroys(&self, overlap: Option<Overlap>) -> bool {
        match self {
            Self::Put { before: Some(before), .. } => {
                overlap.is_none_or(|it| before.in_memory().map(<[u8]>::len) != Some(it.head + it.tail))
            }
            Self::Move { keep, .. } => *keep,
            _ => false,
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &CheckedPath> {
        let (first, second) = match self {
            Self::Folder { path } | Self::Prune { path } => (path, None),
            Self::Put { path, trash, .. } => (path, trash.as_ref()),
            Self::Move { from, to, .. } => (from, Some(to)),
        };
        [first].into_iter().chain(second)
    }
}

/// A [`Step::Put`] of a journalled change.
pub struct Put<'a> {
    pub store: &'a Store,
    pub path: &'a CheckedPath,
    pub before: Option<&'a Image>,
    pub after: Option<&'a Image>,
    trash: Option<&'a CheckedPath>,
    /// Follows from the journal, so that recovery finds it.
    pub temporary: CheckedPath,
}

impl<'a> Put<'a> {
    pub fn of(store: &'a Store, change: i64, index: usize, step: &'a Step) -> Option<Self> {
        let Step::Put { path, before, after, trash } = step else { return None };
        let temporary = path.temporary(&format!("{change}-{index}"));
        Some(Self { store, path, before: before.as_ref(), after: after.as_ref(), trash: trash.as_ref(), temporary })
    }

    pub fn all(store: &'a Store, change: i64, steps: &'a [Step]) -> Vec<Self> {
        steps.iter().enumerate().filter_map(|(index, step)| Self::of(store, change, index, step)).collect()
    }

    pub fn reversed(self) -> Self {
        Self { before: self.after, after: self.before, trash: None, ..self }
    }

    /// Swaps what is at the path with what is at the temporary name. Either may be nothing.
    pub fn swap(&self) -> Result<()> {
        match (self.before, self.after) {
            (None, _) => self.store.rename(&self.temporary, self.path),
            (_, None) => self.store.rename(self.path, &self.temporary),
            _ => self.store.exchange(&self.temporary, self.path),
        }
    }

    pub fn holds(&self, path: &CheckedPath, image: Option<&Image>) -> Result<bool> {
        Ok(self.hash_at(path)? == image.map(|image| image.hash))
    }

    pub fn hash_at(&self, path: &CheckedPath) -> Result<Option<Hash>> {
        match self.store.open(path) {
            Ok(file) => Ok(Some(Image::of_file(&file)?.hash)),
            Err(error) if error.code == ErrorCode::NotFound => Ok(None),
            // A folder or a link stands there, which matches no image.
            Err(error) if matches!(error.code, ErrorCode::Invalid | ErrorCode::Denied) => Ok(Some(Hash::default())),
            Err(error) => Err(error),
        }
    }

    /// Clears the temporary name. What an editor wrote there is kept, in the trash or as a conflict copy; it returns
    /// whether that happened.
    pub fn discard(&self) -> Result<bool> {
        let Some(hash) = self.hash_at(&self.temporary)? else { return Ok(false) };
        let [is_old, is_new] = [self.before, self.after].map(|image| image.is_some_and(|image| image.hash == hash));
        match self.trash {
            Some(place) if !is_new => return self.store.rename(&self.temporary, place).map(|()| !is_old),
            _ if is_old || is_new => return self.store.remove(&self.temporary).map(|()| false),
            _ => {}
        }
        let copy = self.path.conflict_copy(Timestamp::now().as_millisecond());
        tracing::warn!("another program wrote '{}' during a change. Its text is kept as '{copy}'", self.path);
        self.store.rename(&self.temporary, &copy).map(|()| true)
    }
}

/// It comes last, when no displaced file keeps a folder from being empty and nothing can be taken back any more.
pub fn prune(store: &Store, steps: &[Step]) -> Result<()> {
    steps.iter().try_for_each(|step| if let Step::Prune { path } = step { store.prune(path) } else { Ok(()) })
}

pub fn sync_folders(store: &Store, steps: &[Step]) -> Result<()> {
    let folders: BTreeSet<CheckedPath> = steps.iter().flat_map(Step::paths).map(CheckedPath::parent).collect();
    side_by_side(&Vec::from_iter(folders), |folder| store.sync_folder(folder)).map(drop)
}

/// For work that waits for the disk, which takes many syncs at once in about the time of one. It starts threads of its
/// own, so that searches do not queue behind it.
pub fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    let in_turn = |share: &[T]| share.iter().map(&work).collect::<Result<Vec<R>>>();
    let mut shares = items.chunks(items.len().div_ceil(THREADS + 1).max(1));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let start = |share| std::thread::Builder::new().name("sync".into()).spawn_scoped(scope, move || in_turn(share));
        let others = shares.map(start).collect::<std::io::Result<Vec<_>>>().map_err(Error::internal)?;
        let mut results = in_turn(own)?;
        for other in others {
            results.extend(other.join().map_err(|_| Error::internal("a write crashed"))??);
        }
        Ok(results)
    })
}
