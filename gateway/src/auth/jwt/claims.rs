//! Whether what a genuine token says lets its bearer in.

use serde_json::{Map, Value};
use vaultgate_proto::Role;
use vaultgate_runtime::config::Provider;

use crate::auth::{Identity, Refusal, Seconds};

pub type Claims = Map<String, Value>;

/// For clocks that disagree.
const LEEWAY: f64 = 60.0;

pub struct Rules {
    pub provider: Provider,
    pub is_cloudflare: bool,
}

impl Rules {
    pub fn judge(&self, claims: &Claims, now: Seconds) -> Result<Identity, Refusal> {
        let (provider, now) = (&self.provider, now as f64);
        let claim = |name: &str| claims.get(name).unwrap_or(&Value::Null);
        let name = |name: &str| claim(name).as_str().filter(|text| !text.is_empty());
        // A service token has no email.
        let user = name(&provider.user_claim).or_else(|| name("common_name").filter(|_| self.is_cloudflare));
        let user = provider.canonical(user.unwrap_or_default());

        let audiences = claim("aud").as_array().map_or(std::slice::from_ref(claim("aud")), Vec::as_slice);
        let expiry_leeway = if self.is_cloudflare { 0.0 } else { LEEWAY };
        let start = claims.get("nbf").map_or(Some(0.0), Value::as_f64);
        let is_unverified = *claim("email_verified") == false || claim("email_verified") == "false";
        let refusal = match (claim("exp").as_f64(), start, self.role_of(&user)) {
            _ if *claim("iss") != provider.issuer => Refusal::unauthorized("wrong issuer"),
            _ if audiences.iter().all(|it| *it != provider.audience) => Refusal::unauthorized("wrong audience"),
            (None, ..) | (_, None, _) => Refusal::unauthorized("malformed"),
            (Some(expiry), ..) if now >= expiry + expiry_leeway => Refusal::unauthorized("expired"),
            (_, Some(start), _) if now < start - LEEWAY => Refusal::unauthorized("not yet valid"),
            _ if user.is_empty() => Refusal::unauthorized("missing user claim"),
            _ if provider.user_claim == "email" && is_unverified => Refusal::forbidden("email not verified"),
            (.., None) => Refusal::forbidden("user not allowed"),
            (.., Some(role)) => {
                return Ok(Identity { ignores_case: provider.ignores_case(), ..Identity::new(user, role) });
            }
        };
        Err(refusal.of(&user))
    }

    pub fn role_of(&self, user: &str) -> Option<Role> {
        let lists = |users: &Vec<String>| users.iter().any(|listed| listed == user);
        match lists(&self.provider.read_only_users) {
            true => Some(Role::ReadOnly),
            false => self.provider.users.as_ref().is_none_or(lists).then_some(Role::Full),
        }
    }
}
