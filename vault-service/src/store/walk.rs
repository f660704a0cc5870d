//! Lists a folder and all beneath it.

use std::os::fd::AsFd;

use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, statat};
use rustix::io::Errno;
use vaultgate_proto::Result;

use super::{Kind, Stamp, Store, fault, lstat};
use crate::policy::{CheckedPath, ScanPath};

pub type Found = (ScanPath, Kind, Stamp);

impl Store {
    /// The files and folders beneath `top`, without hidden names and symbolic links. `entering` is told of each
    /// folder before it is listed, so that a watch can be set that misses nothing.
    pub fn walk(&self, top: &ScanPath, entering: impl Fn(&ScanPath) + Sync) -> Vec<Found> {
        let mut found = Vec::new();
        let mut folders = vec![top.clone()];
        while !folders.is_empty() {
            let listed = found.len();
            found.par_extend(folders.par_iter().flat_map_iter(|folder| match self.list(folder, &entering) {
                Ok(children) => children,
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Vec::new(),
                Err(error) => {
                    tracing::warn!("cannot list the folder '{folder}', so its files are left out: {error}");
                    Vec::new()
                }
            }));
            let inner = found[listed..].iter().filter(|(_, kind, _)| *kind == Kind::Folder);
            folders = inner.map(|(path, ..)| path.clone()).collect();
        }
        found
    }

    /// All that is directly in a folder of the trash. A symbolic link counts as [`Kind::Other`].
    pub fn list_all(&self, path: &CheckedPath) -> Result<Vec<(CheckedPath, Kind, Stamp)>> {
        let list = || -> rustix::io::Result<_> {
            let (folder, mut children) = (self.folder(path)?, Vec::new());
            for entry in Dir::read_from(&folder)? {
                if let Ok(name) = entry?.file_name().to_str()
                    && let Some(child) = path.trash_child(name)
                    && let Ok(stat) = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)
                {
                    children.push((child, Kind::of(&stat), Stamp::of(&stat)));
                }
            }
            Ok(children)
        };
        list().or_else(|errno| if errno == Errno::NOENT { Ok(Vec::new()) } else { Err(fault(path, errno)) })
    }

    fn list(&self, path: &ScanPath, entering: impl Fn(&ScanPath)) -> rustix::io::Result<Vec<Found>> {
        let folder = self.folder(path)?;
        entering(path);
        let mut children = Vec::new();
        for entry in Dir::read_from(&folder)? {
            let entry = entry?;
            let Ok(name) = entry.file_name().to_str() else {
                tracing::warn!(
                    "a name in the folder '{path}' is not UTF-8, so it is left out: {:?}",
                    entry.file_name()
                );
                continue;
            };
            if let Some(child) = path.child(name)
                && let Ok(stat) = lstat(folder.as_fd(), name)
                && Kind::of(&stat) != Kind::Other
            {
                children.push((child, Kind::of(&stat), Stamp::of(&stat)));
            }
        }
        Ok(children)
    }
}
