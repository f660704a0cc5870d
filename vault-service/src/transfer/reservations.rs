//! Uploads that are promised but have not begun. They live here, so that any gateway can take the bytes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use vaultgate_proto::{Error, ErrorCode, Result, Upload};

use crate::changeset::sha256;

const MAX_PENDING: usize = 16;

pub struct Reservations {
    pub lifetime: Duration,
    /// By the token's hash, so that the time of a look-up says nothing of a token.
    pending: Mutex<HashMap<[u8; 32], (Instant, Upload)>>,
}

impl Reservations {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, pending: Mutex::default() }
    }

    /// Returns the token.
    pub fn add(&self, upload: Upload, now: Instant) -> Result<String> {
        let mut pending = self.pending.lock();
        pending.retain(|_, (expiry, _)| *expiry > now);
        if pending.len() >= MAX_PENDING {
            let advice =
                format!("Send the files that you have reserved, or wait up to {} seconds.", self.lifetime.as_secs());
            return Err(Error::new(ErrorCode::Unavailable, format!("Too many pending uploads. {advice}")));
        }
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Error::internal)?;
        let token = BASE64_URL_SAFE_NO_PAD.encode(random);
        pending.insert(sha256(token.as_bytes()), (now + self.lifetime, upload));
        Ok(token)
    }

    pub fn spend(&self, token: &str, now: Instant) -> Option<Upload> {
        self.pending
            .lock()
            .remove(&sha256(token.as_bytes()))
            .filter(|(expiry, _)| *expiry > now)
            .map(|(_, upload)| upload)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_works_once_and_only_in_time() {
        let (reservations, now) = (Reservations::new(Duration::from_secs(300)), Instant::now());
        let expired = now + reservations.lifetime;
        let tokens: Vec<String> = (0..MAX_PENDING).map(|_| reservations.add(Upload::default(), now).unwrap()).collect();
        assert!(
            reservations.add(Upload::default(), now).unwrap_err().message.starts_with("Too many pending uploads. ")
        );
        assert!(reservations.spend(&tokens[0], now).is_some() && reservations.spend(&tokens[0], now).is_none());
        assert!(reservations.spend(&tokens[1], expired).is_none());
        assert!((0..MAX_PENDING).all(|_| reservations.add(Upload::default(), expired).is_ok()));
    }
}
