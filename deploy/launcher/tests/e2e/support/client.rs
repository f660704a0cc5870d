//! A bare MCP client, for tests that care about the wire.

use reqwest::Method;
use reqwest::blocking::{ClientBuilder, RequestBuilder, Response};
use serde_json::{Value, json};

use super::PATIENCE;

#[derive(Clone)]
pub struct Client {
    http: reqwest::blocking::Client,
    url: String,
    token: Option<String>,
    pub session: Option<String>,
}

impl Client {
    /// Without a session.
    pub fn new(url: &str, token: Option<&str>) -> Self {
        Self::built(ClientBuilder::new(), None, url, token)
    }

    /// For a name that is served on this port of loopback, with a certificate from `authority`, in PEM.
    pub fn through(port: u16, authority: &str, url: &str) -> Self {
        let name = reqwest::Url::parse(url).unwrap().host_str().unwrap().to_owned();
        let builder = ClientBuilder::new().resolve(&name, ([127, 0, 0, 1], port).into());
        Self::built(builder, Some(authority), url, None)
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self.clone() }.initialized("2025-06-18")
    }

    fn built(builder: ClientBuilder, authority: Option<&str>, url: &str, token: Option<&str>) -> Self {
        let http = builder
            .no_proxy()
            .tls_certs_only(authority.map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()).unwrap()))
            .redirect(reqwest::redirect::Policy::none())
            .timeout(PATIENCE);
        Self { http: http.build().unwrap(), url: url.into(), token: token.map(str::to_owned), session: None }
    }

    pub fn connect(url: &str, token: Option<&str>) -> Self {
        Self::new(url, token).initialized("2025-06-18")
    }

    pub fn initialized(mut self, version: &str) -> Self {
        self.session = None;
        let response = self.initialize(version).error_for_status().unwrap();
        self.session = response.headers().get("mcp-session-id").map(|id| id.to_str().unwrap().to_owned());
        self
    }

    pub fn initialize(&self, version: &str) -> Response {
        let params =
            json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}});
        self.post("initialize", params).send().unwrap()
    }

    pub fn http(&self, method: Method) -> RequestBuilder {
        self.at(method, &self.url)
    }

    pub fn at(&self, method: Method, url: &str) -> RequestBuilder {
        let request = self.token.iter().fold(self.http.request(method, url), RequestBuilder::bearer_auth);
        self.session.iter().fold(request, |request, id| request.header("mcp-session-id", id))
    }

    pub fn post(&self, method: &str, params: Value) -> RequestBuilder {
        self.http(Method::POST).json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    }

    #[track_caller]
    pub fn result(&self, method: &str, params: Value) -> Value {
        let mut message = message_of(self.post(method, params).send().unwrap());
        assert!(message["error"].is_null(), "{message}");
        message["result"].take()
    }

    pub fn status(&self) -> u16 {
        self.post("ping", json!({})).send().unwrap().status().as_u16()
    }

    pub fn tools(&self) -> Vec<Value> {
        self.result("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    }

    /// The text items, or the error's text.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Result<Vec<String>, String> {
        let result = self.result("tools/call", json!({"name": tool, "arguments": arguments}));
        let items = result["content"].as_array().unwrap().iter();
        let texts: Vec<String> =
            items.map(|item| item["text"].as_str().map_or(item.to_string(), str::to_owned)).collect();
        if result["isError"] == true { Err(texts.concat()) } else { Ok(texts) }
    }
}

/// The one JSON-RPC message of a response, plain or as an event.
#[track_caller]
pub fn message_of(response: Response) -> Value {
    let body = response.text().unwrap();
    serde_json::from_str(body.trim_start_matches("event: message\ndata: "))
        .unwrap_or_else(|_| panic!("not JSON: {body}"))
}
