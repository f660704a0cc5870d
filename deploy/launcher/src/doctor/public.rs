//! The checks that go the way a client goes: through the public URL and its proxy.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::WWW_AUTHENTICATE;
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use serde_json::{Value, json};
use vaultgate_runtime::config::{AuthMode, GatewayConfig, is_loopback_url};

use super::Report;

const TIMEOUT: Duration = Duration::from_secs(10);

struct Visit {
    client: Client,
    endpoint: Url,
}

pub async fn check(report: &mut Report, config: &GatewayConfig, url: &str) {
    let reached = async {
        let visit = Visit::new(url, &config.mcp_path)?;
        anyhow::Ok((visit.knock(config).await?, visit))
    };
    let (metadata, visit) = match reached.await {
        Ok(reached) => reached,
        Err(fault) => return report.add("public URL", Err(fault)),
    };
    report.add("public URL", Ok(format!("{} answers", visit.endpoint)));
    if let Some(metadata) = metadata {
        report.add("discovery", visit.discover(&metadata).await);
    }
    if let AuthMode::Issuer(provider) = &config.auth {
        let keys = visit.document(provider.keys_url.clone()).await.ok().filter(|set| set["keys"][0].is_object());
        let fix = "auth.jwksUri gives no keys. Copy `jwks_uri` from the provider's discovery document";
        report.add("signing keys", keys.map(|_| provider.keys_url.to_string()).context(fix));
    }
    // Access stands before every route, so there is nothing more to see from here.
    if !matches!(config.auth, AuthMode::CloudflareAccess(_)) {
        report.add("proxy headers", visit.forwarding(config).await);
    }
    report.add("uploads", visit.upload(config.upload_max_bytes).await);
}

impl Visit {
    fn new(url: &str, mcp_path: &str) -> Result<Self> {
        let mut endpoint =
            Url::parse(url).ok().filter(Url::has_host).context("give a URL, such as https://notes.example")?;
        if endpoint.path() == "/" {
            endpoint.set_path(mcp_path);
        }
        let client = Client::builder().redirect(Policy::none()).timeout(TIMEOUT);
        Ok(Self { client: if is_loopback_url(&endpoint) { client.no_proxy() } else { client }.build()?, endpoint })
    }

    /// Returns where the server says its sign-in is described, if it has one.
    async fn knock(&self, config: &GatewayConfig) -> Result<Option<Url>> {
        let url = &self.endpoint;
        let response =
            send(self.client.post(url.clone()).json(&json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}))).await?;
        let challenge =
            response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let metadata =
            challenge.split("resource_metadata=\"").nth(1).and_then(|rest| Url::parse(rest.split('"').next()?).ok());
        let (status, body) = (response.status(), response.text().await?);
        let fix = match status.as_u16() {
            401 => return Ok(metadata),
            200 | 404 if body.contains("jsonrpc") || body.contains("session not found") => {
                ensure!(
                    is_loopback_url(url) || config.auth == AuthMode::Open,
                    "{url} lets anyone in. Set auth.mode to builtin"
                );
                return Ok(None);
            }
            403 if body == "forbidden host" => {
                format!(
                    "Set mcpBaseUrl (or --public-url) to {}, and have the proxy pass the Host header on",
                    url.origin().ascii_serialization()
                )
            }
            300..=399 | 403 => {
                "Something in front of the gateway turns clients away. Check its redirects, login and bot blocking"
                    .into()
            }
            502..=504 => format!("The proxy cannot reach the gateway. Point it at port {}", config.listen_port),
            _ => format!(
                "That is not the gateway's endpoint. Use the path {}, and have the proxy pass every path on",
                config.mcp_path
            ),
        };
        bail!("{url} answers {status}. {fix}")
    }

    async fn discover(&self, metadata: &Url) -> Result<String> {
        let wrong_base = |named: &str| {
            anyhow!(
                "the gateway calls itself {named}. Set mcpBaseUrl (or --public-url) to {}",
                self.endpoint.origin().ascii_serialization()
            )
        };
        ensure!(metadata.origin() == self.endpoint.origin(), wrong_base(&metadata.origin().ascii_serialization()));
        let resource = self.document(metadata.clone()).await.context("have the proxy pass /.well-known on")?;
        ensure!(
            resource["resource"] == self.endpoint.as_str(),
            wrong_base(resource["resource"].as_str().unwrap_or_default())
        );

        let issuer = resource["authorization_servers"][0].as_str().unwrap_or_default();
        let url = Url::parse(issuer)?;
        let path = url.path().trim_end_matches('/');
        let places = [
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
        ];
        for place in places {
            let Ok(server) = self.document(url.join(&place)?).await else { continue };
            ensure!(
                server["issuer"] == issuer,
                "the provider calls itself {}. Set auth.issuer to exactly that",
                server["issuer"]
            );
            let has_pkce = server["code_challenge_methods_supported"]
                .as_array()
                .is_some_and(|methods| methods.contains(&"S256".into()));
            ensure!(has_pkce, "{issuer} does not advertise PKCE with S256, so clients will stop. Turn it on there");
            return Ok(format!("clients sign in at {issuer}"));
        }
        bail!("{issuer} has no discovery document. Check auth.issuer, and that its /.well-known is passed on")
    }

    async fn forwarding(&self, config: &GatewayConfig) -> Result<String> {
        let is_direct = self.endpoint.as_str().starts_with(&format!("{}/", config.direct_base()));
        match send(self.client.get(self.endpoint.join("/healthz/proxy")?)).await?.text().await?.as_str() {
            "trusted" => Ok("the gateway sees each caller's address".into()),
            "absent" if is_direct || is_loopback_url(&self.endpoint) && self.endpoint.scheme() == "http" => {
                Ok("no proxy is in the way".into())
            }
            "absent" | "unreadable" => {
                bail!("all callers look alike. Have the proxy add the caller's bare address to X-Forwarded-For")
            }
            "ignored" => bail!(
                "X-Forwarded-For is ignored. Add the proxy's address, which the gateway's log names, to trustedProxies"
            ),
            _ => bail!("/healthz/proxy does not reach the gateway. Have the proxy pass every path on"),
        }
    }

    /// A proxy with a lower limit refuses by the length alone, so no body is sent.
    async fn upload(&self, max_bytes: u64) -> Result<String> {
        let never = reqwest::Body::wrap_stream(futures_util::stream::pending::<std::io::Result<Vec<u8>>>());
        let request =
            self.client.put(self.endpoint.join("/up/doctor")?).header("content-length", max_bytes).body(never);
        match request.send().await.map(|response| response.status()) {
            Ok(StatusCode::NOT_FOUND | StatusCode::SERVICE_UNAVAILABLE) => {
                Ok(format!("up to {max_bytes} bytes get through"))
            }
            Ok(StatusCode::PAYLOAD_TOO_LARGE) => bail!(
                "the proxy refuses {max_bytes} bytes. Raise its limit (client_max_body_size in nginx), or lower uploadMaxBytes"
            ),
            Ok(status) => bail!("/up/ answers {status}. Have the proxy pass it on, with no login"),
            Err(error) if error.is_timeout() => {
                Ok("the proxy waits for a whole body before it answers, so its limit was not seen".into())
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn document(&self, url: Url) -> Result<Value> {
        send(self.client.get(url.clone())).await?.json().await.ok().with_context(|| format!("{url} is not JSON"))
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    request.send().await.map_err(|error| {
        let url = error.url().map(Url::to_string).unwrap_or_default();
        let cause = anyhow::Error::from(error).root_cause().to_string();
        let fix = match cause.contains("certificate") {
            true => "Hosted clients need a certificate from a public authority; for your own, set SSL_CERT_FILE",
            false => "Check its DNS record, that the proxy or tunnel runs, and that its port is open",
        };
        anyhow!("cannot reach {url}: {cause}. {fix}")
    })
}
