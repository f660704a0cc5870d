//! A file's content at one moment, named by its hash.

use std::io::{self, BufRead, BufReader, Read, Seek};

use sha2::{Digest, Sha256};
use vaultgate_proto::Result;

use crate::store::{Opened, fault};

pub type Hash = [u8; 32];

#[derive(Debug)]
pub struct Image {
    pub hash: Hash,
    /// Absent if the content is only in the vault or the journal, as it may be large.
    pub bytes: Option<Vec<u8>>,
}

impl Image {
    pub fn of(bytes: Vec<u8>) -> Self {
        Self { hash: sha256(&bytes), bytes: Some(bytes) }
    }

    pub fn of_file(opened: &Opened) -> Result<Self> {
        let mut file = &opened.file;
        let hash = file.rewind().and_then(|()| hash_while(file, |_| Ok(())));
        Ok(Self { hash: hash.map_err(|error| fault(&opened.path, error))?, bytes: None })
    }
}

pub fn sha256(bytes: &[u8]) -> Hash {
    Sha256::digest(bytes).into()
}

/// Hashes a stream, handing each piece to `pass_on`.
pub fn hash_while(content: impl Read, mut pass_on: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<Hash> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(32 << 10, content), Sha256::new());
    loop {
        let piece = reader.fill_buf()?;
        let length = piece.len();
        if length == 0 {
            return Ok(hasher.finalize().into());
        }
        hasher.update(piece);
        pass_on(piece)?;
        reader.consume(length);
    }
}
