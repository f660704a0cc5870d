//! Where bytes wait until they are checked. A staged file has no name, so even a crash leaves nothing behind.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use sha2::{Digest, Sha256};
use vaultgate_proto::{Error, Result};
use vaultgate_runtime::state::create_private;

use crate::changeset::Image;

/// The mode bit of folders that all users share, such as `/tmp`.
const STICKY: u32 = 0o1000;

pub struct Staging(pub PathBuf);

pub struct Staged {
    file: File,
    pub size: u64,
    hasher: Sha256,
    /// For a note: the bytes at the end that are not UTF-8, or not yet.
    undecoded: Option<Vec<u8>>,
}

impl Staging {
    /// By default on the state folder's disk, since the system's temporary folder is often memory.
    pub fn new(configured: Option<&Path>, state: &Path) -> anyhow::Result<Self> {
        let folder = configured.map_or(state.join("uploads"), Path::to_owned);
        let prepare = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let metadata = folder.metadata()?;
            if metadata.mode() & STICKY == 0 {
                ensure!(metadata.uid() == rustix::process::geteuid().as_raw(), "it belongs to another user");
                create_private(&folder)?;
            }
            tempfile::tempfile_in(&folder)?;
            Ok(Self(folder.canonicalize()?))
        };
        prepare().with_context(|| {
            format!("uploadTempDir: cannot use {}. Choose a folder of this user's own", folder.display())
        })
    }

    pub fn start(&self, is_note: bool) -> Result<Staged> {
        let file = tempfile::tempfile_in(&self.0).map_err(unusable)?;
        Ok(Staged { file, size: 0, hasher: Sha256::new(), undecoded: is_note.then(Vec::new) })
    }
}

impl Staged {
    pub fn write(&mut self, data: &[u8]) -> Result<()> {
        self.size += data.len() as u64;
        self.hasher.update(data);
        // A character has at most four bytes, so with that many undecoded the verdict is in.
        if let Some(undecoded) = self.undecoded.as_mut().filter(|undecoded| undecoded.len() < 4) {
            undecoded.extend(data);
            undecoded.drain(..str::from_utf8(undecoded).map_or_else(|error| error.valid_up_to(), str::len));
        }
        self.file.write_all(data).map_err(unusable)
    }

    pub fn is_acceptable(&self) -> bool {
        self.undecoded.as_ref().is_none_or(Vec::is_empty)
    }

    pub fn into_image(self) -> Image {
        Image::of_staged(self.file, self.size, self.hasher.finalize().into())
    }
}

fn unusable(error: io::Error) -> Error {
    Error::internal(format!(
        "cannot stage the file: {}",
        if error.kind() == io::ErrorKind::StorageFull { "the disk is full".into() } else { error.kind().to_string() }
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_is_checked_for_utf8_wherever_its_pieces_break() {
        let state = tempfile::tempdir().unwrap();
        let staging = Staging::new(None, state.path()).unwrap();
        for (bytes, is_text) in
            [("aé🍅b".as_bytes(), true), (&"a🍅".as_bytes()[..4], false), (b"caf\xe9 and more", false)]
        {
            for size in 1..=bytes.len() {
                let mut staged = staging.start(true).unwrap();
                bytes.chunks(size).for_each(|piece| staged.write(piece).unwrap());
                assert_eq!(staged.is_acceptable(), is_text);
            }
        }
    }
}
