//! A file's content at one moment, named by its hash.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use vaultgate_proto::Result;

use crate::store::{Opened, fault};

pub type Hash = [u8; 32];

/// Cheap to clone.
#[derive(Debug, Clone)]
pub struct Image {
    pub hash: Hash,
    content: Content,
}

#[derive(Debug, Clone)]
enum Content {
    InMemory(Arc<Vec<u8>>),
    /// A file outside the vault, and its size.
    Staged(Arc<File>, u64),
    /// Only in the vault or the journal, as it may be large.
    Elsewhere,
}

impl Image {
    pub fn of(bytes: Vec<u8>) -> Self {
        Self { hash: sha256(&bytes), content: Content::InMemory(bytes.into()) }
    }

    pub fn of_staged(file: File, size: u64, hash: Hash) -> Self {
        Self { hash, content: Content::Staged(file.into(), size) }
    }

    pub fn of_file(opened: &Opened) -> Result<Self> {
        let mut file = &opened.file;
        let hash = file.rewind().and_then(|()| hash_while(file, |_| Ok(())));
        hash.map(Self::elsewhere).map_err(|error| fault(&opened.path, error))
    }

    pub(super) fn elsewhere(hash: Hash) -> Self {
        Self { hash, content: Content::Elsewhere }
    }

    /// Its size and its bytes, if it holds them itself.
    pub(super) fn open(&self) -> io::Result<Option<(u64, Box<dyn Read + '_>)>> {
        Ok(match &self.content {
            Content::InMemory(bytes) => Some((bytes.len() as u64, Box::new(bytes.as_slice()))),
            Content::Staged(file, size) => (&**file).rewind().map(|()| Some((*size, Box::new(&**file) as _)))?,
            Content::Elsewhere => None,
        })
    }
}

pub fn sha256(bytes: &[u8]) -> Hash {
    Sha256::digest(bytes).into()
}

/// Hashes a stream, handing each piece to `pass_on`.
pub fn hash_while(content: impl Read, mut pass_on: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<Hash> {
    let mut hasher = Sha256::new();
    each_piece(content, |piece| {
        hasher.update(piece);
        pass_on(piece)
    })?;
    Ok(hasher.finalize().into())
}

pub fn each_piece(content: impl Read, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(64 << 10, content);
    loop {
        let piece = reader.fill_buf()?;
        let length = piece.len();
        if length == 0 {
            return Ok(());
        }
        take(piece)?;
        reader.consume(length);
    }
}
