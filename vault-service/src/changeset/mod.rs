//! Every change to a vault is one [`Changeset`]: planned in memory, journalled, then applied whole or not at all.

mod commit;
mod image;
mod journal;
mod recovery;
mod step;
#[cfg(test)]
mod tests;
mod trashed;

use jiff::Timestamp;
use vaultgate_proto::{Error, ErrorCode, Result};

pub use self::commit::Failure;
pub use self::image::{Image, sha256};
pub use self::journal::{Actor, Journal};
pub use self::recovery::recover;
use self::step::Step;
pub use self::trashed::Trashed;
use crate::policy::CheckedPath;
use crate::store::{Kind, Opened, Stamp, Store};

/// The largest file that is read as text, parsed, indexed or edited.
pub const MAX_TEXT_BYTES: u64 = 64 << 20;

pub struct Changeset<'a> {
    store: &'a Store,
    steps: Vec<Step>,
    /// The files that the plan rests on, as they were read.
    read: Vec<(CheckedPath, Stamp)>,
}

/// A file as it was read from disk for an edit.
pub struct Original {
    pub path: CheckedPath,
    pub stamp: Stamp,
    pub bytes: Vec<u8>,
}

impl Original {
    pub fn read(file: Opened) -> Result<Self> {
        Ok(Self { bytes: file.read(MAX_TEXT_BYTES)?, path: file.path, stamp: file.stamp })
    }
}

impl<'a> Changeset<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, steps: Vec::new(), read: Vec::new() }
    }

    /// Also creates the folders above it.
    pub fn create_folder(&mut self, path: &CheckedPath) -> Result<()> {
        let mut missing = Vec::new();
        for folder in path.ancestors() {
            match self.store.stat(&folder)? {
                None => missing.push(Step::Folder { path: folder }),
                Some((Kind::Folder, _)) => break,
                Some(_) => {
                    return Err(Error::invalid(format!("'{folder}' is a file, not a folder. Choose another path.")));
                }
            }
        }
        self.steps.extend(missing.into_iter().rev());
        Ok(())
    }

    pub fn create(&mut self, path: &CheckedPath, image: Image) -> Result<()> {
        self.create_folder(&path.parent())?;
        self.steps.push(Step::Put { path: path.clone(), before: None, after: Some(image), trash: None });
        Ok(())
    }

    /// Returns whether anything changes. If the file is moved too, plan that first.
    pub fn replace(&mut self, original: Original, bytes: Vec<u8>) -> Result<bool> {
        if bytes == original.bytes {
            return Ok(false);
        }
        if bytes.len() as u64 > MAX_TEXT_BYTES {
            let message = format!("'{}' would grow past {MAX_TEXT_BYTES} bytes. Start another note.", original.path);
            return Err(Error::new(ErrorCode::TooLarge, message));
        }
        let moved = self.moves().find(|(from, _)| **from == original.path).map(|(_, to)| to.clone());
        let (before, after) = (Some(Image::of(original.bytes)), Some(Image::of(bytes)));
        self.steps.push(Step::Put { path: moved.unwrap_or_else(|| original.path.clone()), before, after, trash: None });
        self.read.push((original.path, original.stamp));
        Ok(true)
    }

    pub fn rename(&mut self, file: &Opened, to: &CheckedPath) -> Result<()> {
        self.move_file(file, to, false)
    }

    /// Returns where it goes. The journal keeps the content as well, since the trash may be emptied.
    pub fn trash(&mut self, file: &Opened) -> Result<CheckedPath> {
        let place = self.place_in_trash(&file.path)?;
        self.move_file(file, &place, true).map(|()| place)
    }

    /// Replaces a file, which is never absent meanwhile, and returns where in the trash the old one goes.
    pub fn supersede(&mut self, file: &Opened, old: Image, new: Image) -> Result<CheckedPath> {
        let place = self.place_in_trash(&file.path)?;
        self.create_folder(&place.parent())?;
        self.steps.push(Step::Put {
            path: file.path.clone(),
            before: Some(old),
            after: Some(new),
            trash: Some(place.clone()),
        });
        self.read.push((file.path.clone(), file.stamp));
        Ok(place)
    }

    fn place_in_trash(&self, path: &CheckedPath) -> Result<CheckedPath> {
        let mut time = Timestamp::now().as_millisecond();
        while self.store.stat(&path.in_trash(time))?.is_some() {
            time += 1;
        }
        Ok(path.in_trash(time))
    }

    /// Removes an empty folder, a symbolic link or a special file. It cannot be taken back.
    pub fn prune(&mut self, path: &CheckedPath) {
        self.steps.push(Step::Prune { path: path.clone() });
    }

    /// The journal keeps the content.
    pub fn remove(&mut self, file: &Opened) -> Result<()> {
        self.steps.push(Step::Put {
            path: file.path.clone(),
            before: Some(Image::of_file(file)?),
            after: None,
            trash: None,
        });
        self.read.push((file.path.clone(), file.stamp));
        Ok(())
    }

    fn move_file(&mut self, file: &Opened, to: &CheckedPath, keep: bool) -> Result<()> {
        self.create_folder(&to.parent())?;
        self.steps.push(Step::Move { from: file.path.clone(), to: to.clone(), image: Image::of_file(file)?, keep });
        self.read.push((file.path.clone(), file.stamp));
        Ok(())
    }

    /// Moves come before the edits of a plan, so the search ends at the first edit.
    fn moves(&self) -> impl Iterator<Item = (&CheckedPath, &CheckedPath)> {
        self.steps.iter().take_while(|step| !matches!(step, Step::Put { .. })).filter_map(|step| match step {
            Step::Move { from, to, .. } => Some((from, to)),
            _ => None,
        })
    }

    /// Every path that a commit may touch.
    pub fn paths(&self) -> impl Iterator<Item = &CheckedPath> {
        self.steps.iter().flat_map(Step::paths)
    }
}
