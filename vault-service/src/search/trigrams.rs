//! A small filter per note that rules it out of most exact searches without reading it.

use serde::{Deserialize, Serialize};

const MAX_WORDS: usize = 1 << 13;

/// One bit for each run of three bytes in the folded text. It has about one bit per byte of the note.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trigrams(Box<[u64]>);

pub fn hashes(folded: &str) -> impl Iterator<Item = u32> {
    let runs = folded.as_bytes().windows(3).map(|run| u32::from_le_bytes([run[0], run[1], run[2], 0]));
    runs.map(|run| run.wrapping_mul(0x9e37_79b1))
}

impl Trigrams {
    pub fn of(folded: &str) -> Self {
        let mut filter = Self(vec![0; (folded.len() / 64 + 2).min(MAX_WORDS)].into());
        for hash in hashes(folded) {
            let (word, bit) = filter.place(hash);
            filter.0[word] |= bit;
        }
        filter
    }

    /// Never false for a text that has all the runs. The empty filter, of a file that was not read, holds nothing.
    pub fn may_hold(&self, hashes: &[u32]) -> bool {
        !self.0.is_empty() && hashes.iter().map(|hash| self.place(*hash)).all(|(word, bit)| self.0[word] & bit != 0)
    }

    fn place(&self, hash: u32) -> (usize, u64) {
        let position = (u64::from(hash) * self.0.len() as u64 * 64) >> 32;
        ((position / 64) as usize, 1 << (position % 64))
    }
}
