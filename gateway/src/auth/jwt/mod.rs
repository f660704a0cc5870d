//! Modes `issuer` and `cloudflare-access`: a token that someone else signed.

mod claims;
mod keys;

use std::sync::Arc;

use anyhow::Context;
use axum::http::HeaderMap;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::Algorithm;
use serde_json::Value;
use vaultgate_proto::Role;
use vaultgate_runtime::config::Provider;

use self::claims::{Claims, Rules};
use self::keys::Keys;
use super::{Identity, Refusal, Seconds, bearer, credentials, secret};
use crate::http::header;

const MAX_TOKEN_BYTES: usize = 8192;
const MAX_REMEMBERED: usize = 256;
const MALFORMED: Refusal = Refusal::unauthorized("malformed");

pub struct Verifier {
    rules: Rules,
    keys: Arc<Keys>,
}

impl Verifier {
    /// It starts without the keys if it must, as the provider may be starting too.
    pub async fn issuer(provider: &Provider) -> anyhow::Result<Self> {
        let keys = Arc::new(Keys::new(&provider.keys_url)?);
        keys.refresh().await;
        Ok(Self { rules: Rules { provider: provider.clone(), is_cloudflare: false }, keys })
    }

    pub async fn cloudflare(provider: &Provider) -> anyhow::Result<Self> {
        let keys = Arc::new(Keys::new(&provider.keys_url)?);
        keys.fetch().await.context("auth.teamUrl: check it, and that this machine can reach it")?;
        Ok(Self { rules: Rules { provider: provider.clone(), is_cloudflare: true }, keys })
    }

    pub async fn refresh_keys_forever(&self) {
        self.keys.refresh_forever().await;
    }

    pub fn role_of(&self, user: &str) -> Option<Role> {
        self.rules.role_of(user)
    }

    pub async fn identify(&self, headers: &HeaderMap, now: Seconds) -> Result<Identity, Refusal> {
        let token = match self.rules.provider.token_header.as_ref().and_then(|name| header(headers, name.as_str())) {
            Some(value) => credentials(value, "bearer").unwrap_or(value),
            // There, `Authorization` holds a token that is meant for Cloudflare.
            None if self.rules.is_cloudflare => return Err(Refusal::NO_TOKEN),
            None => bearer(headers)?,
        };
        if token.len() > MAX_TOKEN_BYTES {
            return Err(MALFORMED);
        }
        let remembered = self.keys.current().verified.lock().get(&secret::hash(token)).cloned();
        let claims = match remembered {
            Some(claims) => claims,
            None => self.verify(token, now).await?,
        };
        self.rules.judge(&claims, now)
    }

    async fn verify(&self, token: &str, now: Seconds) -> Result<Arc<Claims>, Refusal> {
        let [head, body, signature] = token.split('.').collect::<Vec<_>>()[..] else { return Err(MALFORMED) };
        let (signed, head, claims) = (&token[..head.len() + 1 + body.len()], decode(head)?, Arc::new(decode(body)?));
        let algorithm = match head.get("alg").and_then(Value::as_str) {
            Some("RS256") => Algorithm::RS256,
            Some("ES256") if !self.rules.is_cloudflare => Algorithm::ES256,
            _ => return Err(Refusal::unauthorized("unsupported algorithm")),
        };
        let id = head.get("kid").and_then(Value::as_str).filter(|_| !head.contains_key("crit")).ok_or(MALFORMED)?;

        let set = self.keys.with(id, now).await;
        let Some(key) = set.keys.iter().find(|key| key.id == id && key.algorithm == algorithm) else {
            let has_keys = !set.keys.is_empty();
            return Err(if has_keys {
                Refusal::unauthorized("unknown key")
            } else {
                Refusal::unavailable("keys unavailable")
            });
        };
        if !jsonwebtoken::crypto::verify(signature, signed.as_bytes(), &key.public, algorithm).unwrap_or(false) {
            return Err(Refusal::unauthorized("bad signature"));
        }
        let mut verified = set.verified.lock();
        if verified.len() >= MAX_REMEMBERED {
            verified.clear();
        }
        verified.insert(secret::hash(token), claims.clone());
        Ok(claims)
    }
}

fn decode(part: &str) -> Result<Claims, Refusal> {
    BASE64_URL_SAFE_NO_PAD.decode(part).ok().and_then(|json| serde_json::from_slice(&json).ok()).ok_or(MALFORMED)
}
