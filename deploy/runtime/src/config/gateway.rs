//! The keys that the gateway owns.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use ipnet::IpNet;
use url::Url;

use super::auth::AuthMode;
use super::link::Link;
use super::section::{POSITIVE, Section};

/// First path segments that other routes use.
const RESERVED_SEGMENTS: [&str; 9] =
    ["up", ".well-known", "authorize", "token", "register", "revoke", "account", "healthz", "readyz"];

#[derive(Debug, Clone)]
pub struct GatewayConfig {
    pub listen_host: String,
    pub listen_port: u16,
    pub base_url: Url,
    pub mcp_path: String,
    pub auth: AuthMode,
    /// `None` is the one that shares our `stateDir`.
    pub vault_services: Option<Vec<Link>>,
    /// Host names in lower case, with a port if only that one is allowed.
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    pub trusted_proxies: Vec<IpNet>,
    pub stateless: bool,
    pub session_timeout: Duration,
    pub rate_limit_per_minute: u32,
    pub disabled_tools: Vec<String>,
    pub fetch_allow_addresses: Vec<IpNet>,
    pub fetch_timeout_ms: u64,
    /// The vault service holds to these two as well.
    pub fetch_max_bytes: u64,
    pub upload_max_bytes: u64,
    pub upload_stall: Duration,
    /// How many leading bits an uploader's address must share with the reserver's. 0 is no check.
    pub upload_network_prefix: u8,
}

impl GatewayConfig {
    /// Also returns whether a mode was chosen.
    pub(super) fn read(root: &mut Section) -> Result<(Self, bool)> {
        let listen_port = root.integer("listenPort", 3002, 1..=u16::MAX.into())? as u16;
        let listen_host = root.text("listenHost")?.map_or("127.0.0.1".into(), |host| host.trim().to_owned());
        let base_url = root.text("mcpBaseUrl")?.unwrap_or_else(|| direct_base(&listen_host, listen_port));
        // A bare domain means https, as it does to Caddy, so that compose can hand both one value.
        let base_url = if base_url.contains(':') { base_url } else { format!("https://{}", base_url.trim()) };
        let base_url = web_url(&base_url).map_err(|fix| root.error("mcpBaseUrl", fix))?;
        let mcp_path = root.text("mcpPath")?.unwrap_or("/mcp".into());
        check_mcp_path(&mcp_path).map_err(|fix| root.error("mcpPath", fix))?;
        let endpoint = format!("{}{mcp_path}", base_url.as_str().trim_end_matches('/'));
        let auth = root.section("auth")?.map(|auth| AuthMode::read(auth, endpoint)).transpose()?;
        let has_auth = auth.is_some();

        let config = Self {
            listen_host,
            listen_port,
            base_url,
            mcp_path,
            auth: auth.unwrap_or(AuthMode::Token),
            vault_services: vault_services(root)?,
            allowed_hosts: root.list("allowedHosts", host)?,
            allowed_origins: root.list("allowedOrigins", origin)?,
            trusted_proxies: root.list("trustedProxies", address_range)?,
            stateless: root.flag("stateless", false)?,
            session_timeout: Duration::from_secs(root.integer("sessionTimeoutSeconds", 1800, 60..=u32::MAX.into())?),
            rate_limit_per_minute: root.integer("rateLimitPerMinute", 1200, 0..=u32::MAX.into())? as u32,
            disabled_tools: root.list("disabledTools", |name| Ok(name.to_owned()))?,
            fetch_allow_addresses: root.list("fetchAllowAddresses", address_range)?,
            fetch_timeout_ms: root.integer("fetchTimeoutMs", 30_000, POSITIVE)?,
            fetch_max_bytes: root.integer("fetchMaxBytes", 10 << 20, POSITIVE)?,
            upload_max_bytes: root.integer("uploadMaxBytes", 50 << 20, POSITIVE)?,
            upload_stall: Duration::from_secs(root.integer("uploadStallSeconds", 30, POSITIVE)?),
            upload_network_prefix: root.integer("uploadNetworkPrefix", 0, 0..=32)? as u8,
        };
        if (1..16).contains(&config.upload_network_prefix) {
            return Err(root.error("uploadNetworkPrefix", "must be 0 (no check), or from 16 to 32"));
        }
        config.check_base_url().map_err(|fix| root.error("mcpBaseUrl", fix))?;
        Ok((config, has_auth))
    }

    /// Passwords and tokens must not cross a network in the clear.
    fn check_base_url(&self) -> Result<(), &'static str> {
        let is_builtin = matches!(self.auth, AuthMode::Builtin { .. });
        // In a container, a port that is published on loopback is listened for on every address.
        let stays_here = if is_builtin { is_loopback_url(&self.base_url) } else { self.is_local() };
        if self.auth.has_sign_in() && self.base_url.scheme() != "https" && !stays_here {
            Err(
                "must be https when people sign in. Give the URL of your proxy or tunnel, such as https://notes.example",
            )
        } else if is_builtin && self.base_url.path() != "/" {
            Err("must have no path in mode builtin. Give only the scheme and the host, such as https://notes.example")
        } else {
            Ok(())
        }
    }

    /// `mcpBaseUrl` without a final slash.
    pub fn base(&self) -> &str {
        self.base_url.as_str().trim_end_matches('/')
    }

    /// The URL that clients connect to.
    pub fn endpoint(&self) -> String {
        format!("{}{}", self.base(), self.mcp_path)
    }

    /// How a program on this machine reaches the gateway past any proxy, without a final slash.
    pub fn direct_base(&self) -> String {
        direct_base(&self.listen_host, self.listen_port)
    }

    pub fn is_local(&self) -> bool {
        is_loopback(&self.listen_host) && self.base_url.host_str().is_some_and(is_loopback)
    }
}

fn direct_base(listen_host: &str, port: u16) -> String {
    match listen_host {
        "0.0.0.0" => format!("http://127.0.0.1:{port}"),
        "::" => format!("http://[::1]:{port}"),
        host if host.contains(':') => format!("http://[{host}]:{port}"),
        host => format!("http://{host}:{port}"),
    }
}

fn vault_services(root: &mut Section) -> Result<Option<Vec<Link>>> {
    match root.sections("vaultServices", r#"{"address": "/run/vaultgate/grpc"}"#)? {
        Some(sections) if sections.is_empty() => Err(root.error("vaultServices", "is empty. List one, or remove it")),
        sections => sections.map(|sections| sections.into_iter().map(Link::read).collect()).transpose(),
    }
}

pub fn is_loopback(host: &str) -> bool {
    ["localhost", "127.0.0.1", "::1", "[::1]"].iter().any(|name| host.eq_ignore_ascii_case(name))
}

pub fn is_loopback_url(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.host_str().is_some_and(is_loopback)
}

pub(super) fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let plain = |url: &Url| url.username().is_empty() && url.query().is_none() && url.fragment().is_none();
    url.filter(plain).ok_or("must be a scheme and a host, such as https://notes.example")
}

fn check_mcp_path(path: &str) -> Result<(), &'static str> {
    let segments: Vec<&str> = path.strip_prefix('/').ok_or("must start with /, such as /mcp")?.split('/').collect();
    if segments.iter().any(|segment| matches!(*segment, "" | "." | "..")) {
        Err("must not end with / or have an empty, . or .. segment")
    } else if path.contains(|c: char| !c.is_ascii_graphic() || "?#%\\{}".contains(c)) {
        Err("must be ASCII without white space or any of ? # % \\ { }")
    } else if segments.first().is_some_and(|first| RESERVED_SEGMENTS.contains(first)) {
        Err(
            "must not start with /up, /.well-known, /authorize, /token, /register, /revoke, /account, /healthz or /readyz",
        )
    } else {
        Ok(())
    }
}

fn host(entry: &str) -> Result<String, &'static str> {
    let is_host = !entry.contains(['/', '*']) && web_url(&format!("http://{entry}")).is_ok();
    is_host.then(|| entry.to_ascii_lowercase()).ok_or("must be a host name without a scheme, such as notes.example")
}

fn origin(entry: &str) -> Result<String, &'static str> {
    match Url::parse(entry) {
        Ok(url) if url.origin().is_tuple() => Ok(url.origin().ascii_serialization()),
        // Apps and browser extensions have schemes of their own.
        Ok(url) if url.has_host() => Ok(entry.trim_end_matches('/').to_ascii_lowercase()),
        _ => Err("must be a scheme and a host, such as https://app.example"),
    }
}

fn address_range(entry: &str) -> Result<IpNet, &'static str> {
    let single = |_| entry.parse::<IpAddr>().map(|address| address.to_canonical().into());
    entry.parse().or_else(single).map_err(|_| "must be an IP address or a range, such as 10.0.0.0/8")
}
