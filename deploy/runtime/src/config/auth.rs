//! The keys under `auth`.

use anyhow::Result;
use url::Url;

use super::gateway::{is_loopback_url, web_url};
use super::section::Section;

/// Where Claude, ChatGPT, VS Code and Cursor receive their answers.
const REDIRECT_HOSTS: [&str; 8] = [
    "claude.ai",
    "claude.com",
    "chatgpt.com",
    "vscode.dev",
    "insiders.vscode.dev",
    "cursor.com",
    "www.cursor.com",
    "cursor://anysphere.cursor-mcp",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AuthMode {
    /// One generated bearer token.
    Token,
    /// No check at all.
    Open,
    /// Our own accounts and OAuth server. The hosts are in lower case, with a scheme if it is not https.
    Builtin { redirect_hosts: Vec<String> },
    /// Tokens that an identity provider signed.
    Issuer(Provider),
    /// The assertion that Cloudflare's proxy adds to each request.
    CloudflareAccess(Provider),
}

/// Someone else who vouches for our users.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Provider {
    pub issuer: String,
    pub keys_url: Url,
    pub audience: String,
    pub user_claim: String,
    /// `None` lets in everyone that the provider vouches for.
    pub users: Option<Vec<String>>,
    pub read_only_users: Vec<String>,
    pub token_header: Option<String>,
}

impl AuthMode {
    /// `endpoint` is the default audience.
    pub(super) fn read(mut auth: Section, endpoint: String) -> Result<Self> {
        let telling_keys = [("issuer", "issuer"), ("allowedRedirectHosts", "builtin")];
        let implied = telling_keys.iter().find(|(key, _)| auth.has(key)).map(|(_, mode)| mode.to_string());
        let mode = match auth.text("mode")?.or(implied).as_deref() {
            Some("token") => Self::Token,
            Some("open") => Self::Open,
            Some("builtin") => {
                let hosts = auth.optional_list("allowedRedirectHosts", redirect_host)?;
                Self::Builtin { redirect_hosts: hosts.unwrap_or(REDIRECT_HOSTS.map(String::from).into()) }
            }
            Some("issuer") => Self::Issuer(Provider::issuer(&mut auth, endpoint)?),
            Some("cloudflare-access") => Self::CloudflareAccess(Provider::cloudflare(&mut auth)?),
            _ => return Err(auth.error("mode", "must be builtin, token, issuer, cloudflare-access or open")),
        };
        auth.finish().map_err(|error| anyhow::anyhow!("{error} (auth.mode is {})", mode.name()))?;
        Ok(mode)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Token => "token",
            Self::Open => "open",
            Self::Builtin { .. } => "builtin",
            Self::Issuer(_) => "issuer",
            Self::CloudflareAccess(_) => "cloudflare-access",
        }
    }

    /// Whether each person signs in as themselves.
    pub fn has_sign_in(&self) -> bool {
        !matches!(self, Self::Token | Self::Open)
    }
}

impl Provider {
    fn issuer(auth: &mut Section, endpoint: String) -> Result<Self> {
        let (issuer, _) = provider_url(auth, "issuer", "the `iss` of your provider's tokens")?;
        let (_, keys_url) = provider_url(auth, "jwksUri", "the `jwks_uri` in your provider's discovery document")?;
        let token_header = auth.text("tokenHeader")?;
        if token_header.as_ref().is_some_and(|name| name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '-')) {
            return Err(auth.error("tokenHeader", "must be a header's name, of letters, digits and dashes"));
        }
        let audience = auth.text("audience")?.unwrap_or(endpoint);
        let user_claim = auth.text("userClaim")?.unwrap_or("sub".into());
        let provider =
            Self { issuer, keys_url, audience, user_claim, users: None, read_only_users: Vec::new(), token_header };
        let provider = provider.with_users(auth)?;
        if provider.users.as_ref().is_none_or(Vec::is_empty) {
            return Err(auth.error("users", format!("must list the `{}` of at least one user", provider.user_claim)));
        }
        Ok(provider)
    }

    fn cloudflare(auth: &mut Section) -> Result<Self> {
        let (_, team) = provider_url(auth, "teamUrl", "https://<team>.cloudflareaccess.com")?;
        let audience = auth.text("audience")?;
        Self {
            issuer: team.origin().ascii_serialization(),
            keys_url: team.join("/cdn-cgi/access/certs")?,
            audience: audience.ok_or_else(|| auth.error("audience", "is required. Give the application's AUD tag"))?,
            user_claim: "email".into(),
            users: None,
            read_only_users: Vec::new(),
            token_header: Some("cf-access-jwt-assertion".into()),
        }
        .with_users(auth)
    }

    fn with_users(mut self, auth: &mut Section) -> Result<Self> {
        let user = |name: &str| if name.is_empty() { Err("is no user. Remove it") } else { Ok(self.canonical(name)) };
        (self.users, self.read_only_users) = (auth.optional_list("users", user)?, auth.list("readOnlyUsers", user)?);
        match self.users.iter().flatten().find(|user| self.read_only_users.contains(user)) {
            Some(user) => Err(auth.error("readOnlyUsers", format!("{user:?} is in users too. Keep one of the two"))),
            None => Ok(self),
        }
    }

    pub fn ignores_case(&self) -> bool {
        self.user_claim == "email"
    }

    /// The one spelling of a user's name.
    pub fn canonical(&self, user: &str) -> String {
        if self.ignores_case() { user.to_ascii_lowercase() } else { user.to_owned() }
    }
}

/// As it was written, since an issuer is compared as text, and parsed.
fn provider_url(auth: &mut Section, key: &'static str, what: &str) -> Result<(String, Url)> {
    let text = auth.text(key)?.ok_or_else(|| auth.error(key, format!("is required. Give {what}")))?;
    let is_safe = |url: &Url| {
        (url.scheme() == "https" || is_loopback_url(url)) && url.username().is_empty() && url.password().is_none()
    };
    let url = Url::parse(&text).ok().filter(is_safe);
    let fix = format!("must be an https URL (or http on loopback) with no user name or password. Give {what}");
    Ok((text.trim().to_owned(), url.ok_or_else(|| auth.error(key, fix))?))
}

fn redirect_host(entry: &str) -> Result<String, &'static str> {
    let entry = entry.to_lowercase();
    let (scheme, host) = entry.trim_end_matches('/').split_once("://").unwrap_or(("https", &entry));
    match web_url(&format!("https://{host}")).ok().as_ref().and_then(Url::host_str) {
        _ if entry == "*" => Ok(entry),
        Some(name) if scheme == "https" && !host.contains(['/', '*', ':']) => Ok(name.to_owned()),
        Some(name) if scheme != "http" && !host.contains(['/', '*', ':']) => Ok(format!("{scheme}://{name}")),
        _ => Err("must be a host that is reached by https, such as app.example, an app's scheme://host, or *"),
    }
}
