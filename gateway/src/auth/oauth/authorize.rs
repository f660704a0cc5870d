//! The authorization request, and the user's answer to it. Until they approve, all of it lives in the page's URL, so
//! strangers can make us keep nothing.

use anyhow::Result;
use url::Url;

use super::{Code, Error, Parameters, Server, redirect};
use crate::auth::accounts::{Accounts, Approval, Client, Permissions, User};
use crate::auth::{Seconds, secret};

pub(super) const CODE_LIFETIME: Seconds = 5 * 60;
/// A SHA-256 in base64url.
const CHALLENGE_CHARS: usize = 43;

/// The way back to a client. Only a checked address can become one.
pub struct Return {
    sent: String,
    pub url: Url,
    state: Option<String>,
    issuer: String,
}

pub struct Request {
    pub client: Client,
    pub wants_write: bool,
    approval: Approval,
}

impl Server {
    /// An error of this is shown to the user, as there is nowhere safe to send it.
    pub fn way_back(&self, client: &Client, parameters: &Parameters) -> Result<Return, Error> {
        let sent = match (parameters.optional("redirect_uri")?, &client.redirect_uris[..]) {
            (None, [only]) => only,
            _ => parameters.required("redirect_uri")?,
        };
        if !client.redirect_uris.iter().any(|registered| redirect::matches(registered, sent)) {
            return Err(Code::InvalidRequest.because(
                "redirect_uri is not one that the client registered, or its host is not in auth.allowedRedirectHosts",
            ));
        }
        // The list may have changed since it registered.
        let url = self.allowed_redirect(sent);
        let url = url.ok_or_else(|| {
            Code::InvalidRequest.because("the host of redirect_uri is not in auth.allowedRedirectHosts")
        })?;
        Ok(Return {
            sent: sent.to_owned(),
            url,
            state: parameters.optional("state")?.map(str::to_owned),
            issuer: self.issuer.clone(),
        })
    }

    /// An error of this goes back to the client.
    pub fn read_request(&self, client: Client, back: &Return, parameters: &Parameters) -> Result<Request, Error> {
        if parameters.required("response_type")? != "code" {
            return Err(Code::UnsupportedResponseType.because("response_type must be code"));
        }
        let challenge = parameters.required("code_challenge")?;
        let is_hash = challenge.len() == CHALLENGE_CHARS
            && challenge.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        // No method means `plain`.
        if parameters.optional("code_challenge_method")? != Some("S256") || !is_hash {
            return Err(Code::InvalidRequest
                .because("code_challenge must be a SHA-256 in base64url, and code_challenge_method S256"));
        }
        self.check_resource(parameters)?;
        // Scopes that are not ours, such as `openid`, are passed over.
        let scopes: Vec<&str> = parameters.optional("scope")?.unwrap_or_default().split(' ').collect();
        let approval = Approval {
            client: client.id.clone(),
            resource: self.resource.clone(),
            redirect_uri: back.sent.clone(),
            challenge: challenge.to_owned(),
        };
        Ok(Request { client, wants_write: scopes.contains(&"write") || !scopes.contains(&"read"), approval })
    }
}

impl Request {
    /// Returns the code.
    pub fn approve(&self, accounts: &Accounts, user: &User, permissions: Permissions, now: Seconds) -> Result<String> {
        let code = secret::random()?;
        let grant = accounts.add_grant(user, &self.client.name, permissions, now)?;
        accounts.await_code(&grant, &code, &self.approval, now + CODE_LIFETIME)?;
        accounts.keep_client(&self.client.id, now)?;
        Ok(code)
    }
}

impl Return {
    pub fn destination(&self) -> String {
        redirect::destination(&self.url)
    }

    pub fn with_code(&self, code: &str) -> Url {
        self.with(&[("code", code)])
    }

    pub fn with_error(&self, error: &Error) -> Url {
        self.with(&[("error", error.code.name()), ("error_description", &error.description)])
    }

    fn with(&self, pairs: &[(&str, &str)]) -> Url {
        let (mut url, state) = (self.url.clone(), self.state.as_ref().map(|state| ("state", state)));
        url.query_pairs_mut().extend_pairs(pairs).extend_pairs(state).append_pair("iss", &self.issuer);
        url
    }
}
