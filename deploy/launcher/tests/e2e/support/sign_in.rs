//! The built-in sign-in, as a client and a browser without scripts go through it.

use std::collections::HashMap;
use std::io::Write;
use std::process::Stdio;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::blocking::RequestBuilder;
use reqwest::{Method, Url};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Client, Home, Process};

pub const PASSWORD: &str = "quince and café";
pub const CALLBACK: &str = "http://localhost:1/cb";
const VERIFIER: &str = "0123456789012345678901234567890123456789abc";

impl Home {
    /// In mode `builtin`, with the user `owner`.
    pub fn with_accounts(self, mut keys: Value) -> (Self, Process) {
        keys["auth"]["mode"] = "builtin".into();
        let home = self.configure(keys);
        home.say(&["user", "add", "owner", "--password-stdin"]).unwrap();
        let server = home.run(&["up"]);
        server.line_with("is ready at");
        (home, server)
    }

    /// Runs a command to its end, with [`PASSWORD`] as its input. Returns its standard output, or its errors.
    pub fn say(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = self.command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = write!(child.stdin.take().unwrap(), "{PASSWORD}\r\n");
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().trim_end().to_owned();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    pub fn connect_as(&self, user: &str) -> Client {
        Client::connect(&self.url(), Some(&self.say(&["token", "create", user]).unwrap()))
    }

    pub fn browser(&self) -> Browser {
        Browser::new(Client::new(&self.url(), None), &self.url())
    }
}

pub struct Browser {
    client: Client,
    base: Url,
    cookie: String,
    /// Sent as `X-Forwarded-For`.
    pub address: &'static str,
    pub url: Url,
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub page: String,
}

impl Browser {
    pub fn new(client: Client, url: &str) -> Self {
        let (base, headers) = (Url::parse(url).unwrap(), Default::default());
        Self {
            client,
            url: base.clone(),
            base,
            cookie: String::new(),
            address: "192.0.2.1",
            status: 0,
            headers,
            page: String::new(),
        }
    }

    pub fn at(&self, method: Method, target: &str) -> RequestBuilder {
        self.client.at(method, self.base.join(target).unwrap().as_str())
    }

    pub fn open(&mut self, target: &str) -> &mut Self {
        self.load(self.at(Method::GET, target))
    }

    /// Sends the form whose action starts so, with its hidden fields and these.
    #[track_caller]
    pub fn submit(&mut self, action: &str, fields: &[(&str, &str)]) -> &mut Self {
        let start =
            self.page.find(&format!("action=\"{action}")).unwrap_or_else(|| panic!("no {action} in {}", self.page));
        let form = self.page[start..].split("</form>").next().unwrap();
        let attribute = |tag: &str, name: &str| {
            tag.split(&format!("{name}=\"")).nth(1).unwrap().split('"').next().unwrap().replace("&#38;", "&")
        };
        let hidden = form.split("type=\"hidden\"").skip(1).map(|tag| (attribute(tag, "name"), attribute(tag, "value")));
        let all: HashMap<String, String> =
            hidden.chain(fields.iter().map(|(name, value)| (name.to_string(), value.to_string()))).collect();
        self.load(self.at(Method::POST, &attribute(form, "action")).form(&all))
    }

    /// Follows redirects within the server, and stops at one that leaves it.
    fn load(&mut self, request: RequestBuilder) -> &mut Self {
        let response = request.header("cookie", &self.cookie).header("x-forwarded-for", self.address).send().unwrap();
        (self.url, self.status, self.headers) =
            (response.url().clone(), response.status().as_u16(), response.headers().clone());
        self.page = response.text().unwrap();
        if let Some(cookie) = self.headers.get("set-cookie") {
            self.cookie = cookie.to_str().unwrap().split(';').next().unwrap().into();
        }
        match self.headers.get("location").map(|target| self.base.join(target.to_str().unwrap()).unwrap()) {
            Some(target) if target.origin() == self.base.origin() => return self.open(target.as_str()),
            Some(target) => self.url = target,
            None => {}
        }
        self
    }

    pub fn log_in(&mut self, user: &str) -> &mut Self {
        self.submit("/account/login", &[("username", user), ("password", PASSWORD)])
    }

    pub fn allow(&mut self, access: &str) -> &mut Self {
        self.submit("/authorize", &[("decision", "allow"), ("access", access)])
    }

    /// Of the URL that it was last sent to.
    pub fn parameter(&self, name: &str) -> String {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into()).unwrap_or_default()
    }

    pub fn register(&self, metadata: Value) -> Value {
        self.at(Method::POST, "/register").json(&metadata).send().unwrap().json().unwrap()
    }

    pub fn authorize(&mut self, client: &str, redirect: &str, more: &[(&str, &str)]) -> &mut Self {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(VERIFIER));
        let usual = [
            ("response_type", "code"),
            ("client_id", client),
            ("redirect_uri", redirect),
            ("state", "a&b c"),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ];
        self.load(self.at(Method::GET, "/authorize").query(&usual).query(more))
    }

    /// The client's request for the code that the browser has just brought it.
    pub fn redeeming(&self, more: &[(&str, &str)]) -> RequestBuilder {
        let code = self.parameter("code");
        self.at(Method::POST, "/token").form(
            &[&[("grant_type", "authorization_code"), ("code", &code), ("code_verifier", VERIFIER)], more].concat(),
        )
    }

    pub fn refresh(&self, tokens: &Value) -> Value {
        let form = json!({"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"], "client_id": tokens["client_id"]});
        self.at(Method::POST, "/token").form(&form).send().unwrap().json().unwrap()
    }

    /// The whole flow for a new client. Returns its tokens, with its `client_id`.
    pub fn connect(&mut self, user: &str, choices: &[(&str, &str)]) -> Value {
        let client = self.register(json!({"client_name": "Test app", "redirect_uris": [CALLBACK]}));
        let id = client["client_id"].as_str().unwrap();
        if self.authorize(id, CALLBACK, &[]).page.contains("/account/login") {
            self.log_in(user);
        }
        self.submit("/authorize", &[&[("decision", "allow"), ("access", "write")], choices].concat());
        let mut tokens: Value = self.redeeming(&[("client_id", id)]).send().unwrap().json().unwrap();
        tokens["client_id"] = id.into();
        tokens
    }
}

/// The link that a server with no account prints.
pub fn setup_link(server: &Process) -> String {
    server.line_with("/account/setup?token=").split_whitespace().last().unwrap().to_owned()
}
