//! Passwords. One hash takes 19 MiB and some 30 ms.

use anyhow::{Result, anyhow, ensure};
use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier, phc};
use unicode_normalization::UnicodeNormalization;

pub const MIN_PASSWORD_CHARS: usize = 10;

#[derive(Clone)]
pub struct PasswordHash(pub(super) String);

impl PasswordHash {
    pub fn new(password: &str) -> Result<Self> {
        ensure!(
            password.chars().count() >= MIN_PASSWORD_CHARS,
            "A password needs at least {MIN_PASSWORD_CHARS} characters."
        );
        let hash = Argon2::default().hash_password(&composed(password));
        Ok(Self(hash.map_err(|error| anyhow!("cannot hash the password: {error}"))?.to_string()))
    }

    /// It takes as long without a hash, so that the time does not tell which users exist.
    pub fn verify(hash: Option<&Self>, password: &str) -> bool {
        match hash.and_then(|hash| phc::PasswordHash::new(&hash.0).ok()) {
            Some(hash) => Argon2::default().verify_password(&composed(password), &hash).is_ok(),
            None => {
                let _ = std::hint::black_box(Argon2::default().hash_password(password.as_bytes()));
                false
            }
        }
    }
}

/// A phone and a terminal may encode the same accent differently.
fn composed(password: &str) -> Vec<u8> {
    password.nfkc().collect::<String>().into()
}
