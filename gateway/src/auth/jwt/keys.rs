//! A provider's public keys, and keeping them current.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, DecodingKey};
use parking_lot::Mutex;
use reqwest::Client;
use reqwest::redirect::Policy;
use serde_json::Value;
use url::Url;
use vaultgate_runtime::config::is_loopback_url;

use super::claims::Claims;
use crate::auth::{Seconds, secret};
use crate::transfer::small_json;

/// Strangers can send any `kid`, and must not be able to make us flood the provider.
const COOLDOWN: Seconds = 60;
const REFRESH_INTERVAL: Duration = Duration::from_secs(3600);
const MIN_RSA_BITS: usize = 2048;

#[derive(Default)]
pub struct KeySet {
    pub keys: Vec<Key>,
    /// Tokens that these keys signed, as a signature takes longer to check than a note to read. They go with the keys.
    pub verified: Mutex<HashMap<secret::Hash, Arc<Claims>>>,
}

pub struct Key {
    pub id: String,
    pub algorithm: Algorithm,
    pub public: DecodingKey,
}

pub struct Keys {
    url: Url,
    client: Client,
    current: Mutex<Arc<KeySet>>,
    /// When an unknown key last made us look. It is held while we do, so that other requests wait for the result.
    last_search: Arc<tokio::sync::Mutex<Option<Seconds>>>,
}

impl Keys {
    pub fn new(url: &Url) -> Result<Self> {
        let mut client = Client::builder().redirect(Policy::none()).user_agent(crate::USER_AGENT);
        if is_loopback_url(url) {
            client = client.no_proxy();
        }
        Ok(Self { url: url.clone(), client: client.build()?, current: Mutex::default(), last_search: Arc::default() })
    }

    pub fn current(&self) -> Arc<KeySet> {
        self.current.lock().clone()
    }

    /// The current keys, fetched anew if `id` is not among them and it is time.
    pub async fn with(self: &Arc<Self>, id: &str, now: Seconds) -> Arc<KeySet> {
        let lacks_it = || self.current().keys.iter().all(|key| key.id != id);
        if lacks_it() {
            let mut last_search = self.last_search.clone().lock_owned().await;
            if lacks_it() && last_search.is_none_or(|last| !(last..last + COOLDOWN).contains(&now)) {
                *last_search = Some(now);
                // In a task of its own, or a caller who left would have used up the turn for nothing.
                let keys = self.clone();
                let _ = tokio::spawn(async move { (keys.refresh().await, last_search) }).await;
            }
        }
        self.current()
    }

    pub async fn refresh_forever(&self) {
        loop {
            tokio::time::sleep(REFRESH_INTERVAL).await;
            self.refresh().await;
        }
    }

    /// A failure keeps the old keys.
    pub async fn refresh(&self) {
        if let Err(error) = self.fetch().await {
            tracing::warn!("{error:#}");
        }
    }

    pub async fn fetch(&self) -> Result<()> {
        let failed = || format!("auth: cannot fetch the signing keys from {}", self.url);
        let document = small_json(self.client.get(self.url.clone())).await.with_context(failed)?;
        let keys: Vec<Key> = document["keys"].as_array().into_iter().flatten().filter_map(usable).collect();
        ensure!(!keys.is_empty(), "{}: there is no RS256 or ES256 key with a `kid`", failed());
        *self.current.lock() = KeySet { keys, ..KeySet::default() }.into();
        Ok(())
    }
}

/// A set may hold keys of kinds and for uses that are none of our business.
fn usable(jwk: &Value) -> Option<Key> {
    let text = |member: &str| jwk[member].as_str();
    let number = |member: &str| BASE64_URL_SAFE_NO_PAD.decode(text(member)?.trim_end_matches('=')).ok();
    let (algorithm, public) = match (text("kty")?, text("alg"), text("crv")) {
        ("RSA", None | Some("RS256"), _) => {
            let modulus: Vec<u8> = number("n")?.into_iter().skip_while(|byte| *byte == 0).collect();
            let bits = modulus.len() * 8 - modulus.first()?.leading_zeros() as usize;
            let public = DecodingKey::from_rsa_raw_components(&modulus, &number("e")?);
            (Algorithm::RS256, Some(public).filter(|_| bits >= MIN_RSA_BITS)?)
        }
        ("EC", None | Some("ES256"), Some("P-256")) => {
            (Algorithm::ES256, DecodingKey::from_ec_components(text("x")?, text("y")?).ok()?)
        }
        _ => return None,
    };
    Some(Key { id: text("kid")?.to_owned(), algorithm, public }).filter(|_| text("use").is_none_or(|it| it == "sig"))
}
