//! The guards in front of the protocol.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use reqwest::Method;
use serde_json::{Value, json};

use crate::clients::token_of;
use crate::support::{App, Client, Home, eventually, message_of};

#[test]
fn foreign_hosts_and_origins_are_refused() {
    let keys = json!({"mcpBaseUrl": "https://notes.example", "allowedHosts": ["NAS.lan"], "allowedOrigins": ["https://app.example/"]});
    let app = App::with(keys, &[]);
    for (header, value, status) in [
        ("host", "localhost:9", 200),
        ("host", "[::1]:9", 200),
        ("host", "Notes.Example", 200),
        ("host", "nas.lan:3002", 200),
        ("host", "rebound.example", 403),
        ("host", "localhost.rebound.example", 403),
        ("host", "rebound.example@localhost", 403),
        ("origin", "http://localhost:6274", 200),
        ("origin", "https://notes.example", 200),
        ("origin", "https://app.example", 200),
        ("origin", "http://notes.example", 403),
        ("origin", "https://127.0.0.1.evil.example", 403),
        ("origin", "null", 403),
    ] {
        let response = app.client.post("ping", json!({})).header(header, value).send().unwrap();
        assert_eq!(response.status(), status, "{header}: {value}");
        assert!(!response.headers().contains_key("access-control-allow-origin"));
    }
}

#[test]
fn the_default_needs_a_token_that_is_private_and_lasts() {
    let home = Home::new(&[]).configure(json!({"auth": null, "logFile": "~/log"}));
    let token = token_of(&home.run(&["up"]));
    let server = home.run(&["up"]);
    assert_eq!(token_of(&server), token);

    for (sent, status) in
        [(None, 401), (Some(&token[..token.len() - 1]), 401), (Some("public"), 401), (Some(&token), 200)]
    {
        let response = Client::new(&home.url(), sent).initialize("2025-06-18");
        assert_eq!(
            (response.status().as_u16(), response.headers().contains_key("www-authenticate")),
            (status, status == 401)
        );
    }
    let mut session_alone = Client::new(&home.url(), None);
    session_alone.session = Client::connect(&home.url(), Some(&token)).session;
    assert_eq!(session_alone.http(Method::GET).send().unwrap().status(), 401);
    assert_eq!(session_alone.at(Method::POST, &home.url().replace("mcp", "token")).send().unwrap().status(), 404);

    let log = std::fs::read_to_string(home.path("log")).unwrap();
    assert!(
        log.contains("sid=- reason=no_token") && log.contains("user=owner") && !log.contains(&token[..20]),
        "{log}"
    );
    for (path, mode) in
        [("state/gateway/token", 0o600), ("state/gateway", 0o700), ("state/vault", 0o700), ("state/run", 0o700)]
    {
        assert_eq!(home.path(path).metadata().unwrap().permissions().mode() & 0o777, mode, "{path}");
    }
}

#[test]
fn open_mode_warns_and_lets_a_client_go_through_oauth() {
    let app = App::new(&[]);
    app.process.line_with("WARNING: auth.mode is open");
    let base = app.url().replace("/mcp", "");
    let at = |method, path: &str| app.client.at(method, &format!("{base}{path}"));
    let json = |request: reqwest::blocking::RequestBuilder| request.send().unwrap().json::<Value>().unwrap();

    assert_eq!(
        json(at(Method::GET, "/.well-known/oauth-protected-resource")),
        json!({"resource": base, "authorization_servers": [base]})
    );
    assert_eq!(
        json(at(Method::GET, "/.well-known/oauth-authorization-server"))["token_endpoint"],
        format!("{base}/token")
    );
    let registration = json!({"redirect_uris": ["http://localhost:1/cb", "https://elsewhere.example/cb"]});
    assert_eq!(
        json(at(Method::POST, "/register").json(&registration))["redirect_uris"],
        json!(["http://localhost:1/cb"])
    );
    assert_eq!(at(Method::POST, "/register").body("x".repeat(70_000)).send().unwrap().status(), 413);
    let redirect = at(Method::GET, "/authorize?redirect_uri=http://localhost:1/cb&state=a%26b").send().unwrap();
    assert_eq!(redirect.headers()["location"], "http://localhost:1/cb?code=public-auth-code&state=a%26b");
    assert_eq!(at(Method::GET, "/authorize?redirect_uri=https://elsewhere.example").send().unwrap().status(), 400);
    assert_eq!(json(at(Method::POST, "/token"))["access_token"], "public");
}

#[test]
fn a_bad_request_gets_its_status() {
    let app = App::with(json!({"mcpPath": "/:a/*b"}), &[]);
    let post = |kind: &str, body: String| {
        app.client.http(Method::POST).header("content-type", kind).body(body).send().unwrap().status()
    };
    assert_eq!(post("text/plain; application/json", "{}".into()), 415);
    assert_eq!(post("Application/JSON; charset=utf-8", "{".into()), 400);
    assert_eq!(post("application/json", "[".repeat(100_000)), 400);
    assert_eq!(post("application/json", " ".repeat((10 << 20) + 1)), 413);
    assert_eq!(app.client.http(Method::PUT).send().unwrap().status(), 405);
    assert_eq!(app.client.at(Method::GET, &(app.url() + "/x")).send().unwrap().text().unwrap(), "not found");
}

#[test]
fn a_note_near_the_body_limit_crosses_the_grpc_link() {
    let (app, content) = (App::new(&[]), "x".repeat(9 << 20));
    app.ok("create-note", json!({"filename": "big.txt", "content": content}));
    assert!(app.client.call("read-file", json!({"filename": "big.txt"})).unwrap()[1].len() > 12 << 20);
}

#[test]
fn calls_past_the_rate_limit_are_told_when_to_return() {
    let app = App::with(json!({"rateLimitPerMinute": 1}), &[]);
    app.ok("list-vaults", json!({}));
    let response =
        app.client.post("tools/call", json!({"name": "create-note", "arguments": {"filename": "a"}})).send().unwrap();
    assert_eq!(response.status(), 429);
    assert!(response.headers()["retry-after"].to_str().unwrap().parse::<u32>().unwrap() <= 61);
    assert!(message_of(response)["error"]["message"].as_str().unwrap().contains("rateLimitPerMinute"));
    assert!(app.files().is_empty());
}

#[test]
fn calls_in_flight_are_bounded_and_their_places_come_back() {
    let app = App::new(&[]);
    let stall = |_| {
        let mut stream = TcpStream::connect(("127.0.0.1", app.port)).unwrap();
        let head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9\r\n";
        stream.write_all(format!("{head}Expect: 100-continue\r\n\r\n").as_bytes()).unwrap();
        assert_eq!(BufReader::new(&stream).lines().next().unwrap().unwrap(), "HTTP/1.1 100 Continue");
        stream
    };
    let stalled: Vec<TcpStream> = (0..128).map(stall).collect();
    let ping = || app.client.post("ping", json!({})).send().unwrap().status();
    assert_eq!(ping(), 503);
    drop(stalled);
    eventually(|| ping() == 200);
}
