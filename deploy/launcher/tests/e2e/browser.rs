//! Whole sign-ins: a real browser, and the OAuth flows of clients that we did not write.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::{AuthClient, AuthorizationRequest, OAuthState};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::{Value, json};

use crate::support::{Home, Process, Server, files_in, repository, setup_link};

fn script(name: &str) -> PathBuf {
    repository().join("deploy/launcher/tests").join(name)
}

/// A server with no account, and what a browser needs to make one.
fn fresh() -> (Home, Process, Vec<(&'static str, String)>) {
    let home = Home::new(&[]).configure(json!({"auth": {"mode": "builtin"}}));
    let server = home.run(&["up"]);
    server.line_with("is ready at");
    let inherited = ["PATH", "SCREENSHOTS"].into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?)));
    let browser = [("BROWSER", script("browser.py").display().to_string()), ("SETUP_LINK", setup_link(&server))];
    (home, server, inherited.chain(browser).collect())
}

/// `create` has a client create a note, and returns its answer. Returns the one after the client was revoked.
fn calls_refreshes_and_is_refused(home: &Home, server: &Process, mut create: impl FnMut(&str) -> String) -> String {
    assert_eq!(create("first"), "Created: first.md");
    let accounts = rusqlite::Connection::open(home.path("state/gateway/accounts.sqlite")).unwrap();
    assert_eq!(accounts.execute("UPDATE tokens SET expires = expires - 3600 WHERE kind = 'access'", []), Ok(1));
    assert_eq!(create("second"), "Created: second.md");
    server.line_with("reason=expired");
    assert_eq!(home.say(&["revoke", "--all"]).unwrap(), "Revoked 1 token(s) and client(s).");
    let last = create("third");
    assert_eq!((home.files().len(), server.output().matches("event=grant ").count()), (2, 1));
    last
}

#[test]
#[ignore = "needs Chromium, Playwright and Python's mcp package; .ci/run installs them"]
fn python_signs_in() {
    let (home, server, variables) = fresh();
    let mut python = Command::new("python3");
    python.arg(script("python_sign_in.py")).arg(home.url()).envs(variables).env("NO_PROXY", "*");
    let mut python = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut lines) = (python.stdin.take().unwrap(), BufReader::new(python.stdout.take().unwrap()).lines());
    let create = |name: &str| writeln!(input, "{name}").and_then(|()| lines.next().unwrap()).unwrap();
    assert_eq!(calls_refreshes_and_is_refused(&home, &server, create), "must sign in again");
    python.wait().unwrap();
}

#[test]
#[ignore = "needs Chromium and Playwright; .ci/run installs them"]
fn rmcp_signs_in() {
    let (home, server, variables) = fresh();
    let (sender, arrivals) = std::sync::mpsc::channel();
    let callback = Server::start(move |request, stream| {
        let _ = sender.send(request.split(' ').nth(1).unwrap_or_default().to_owned());
        write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nDone")
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let client = runtime.block_on(async {
        let (mut flow, here) =
            (OAuthState::new(home.url(), None).await.unwrap(), format!("http://127.0.0.1:{}", callback.port));
        flow.start_authorization(AuthorizationRequest::new(format!("{here}/callback"))).await.unwrap();
        let page = flow.get_authorization_url().await.unwrap();
        assert!(Command::new(script("browser.py")).arg(page).envs(variables).status().unwrap().success());
        flow.handle_callback_url(
            &(here + &arrivals.try_iter().find(|target| target.starts_with("/callback")).unwrap()),
        )
        .await
        .unwrap();

        let http = AuthClient::new(
            reqwest::Client::builder().no_proxy().build().unwrap(),
            flow.into_authorization_manager().unwrap(),
        );
        ().serve(StreamableHttpClientTransport::with_client(
            http,
            StreamableHttpClientTransportConfig::with_uri(home.url()),
        ))
        .await
        .unwrap()
    });
    let create = |name: &str| {
        let request = CallToolRequestParams::new("create-note")
            .with_arguments(json!({"filename": name}).as_object().unwrap().clone());
        runtime
            .block_on(client.call_tool(request))
            .map_or_else(|error| error.to_string(), |result| result.content[0].as_text().unwrap().text.clone())
    };
    let refusal = calls_refreshes_and_is_refused(&home, &server, create);
    assert!(refusal.contains("Auth"), "{refusal}");
}

#[test]
#[ignore = "needs Chromium and Playwright; .ci/run installs them"]
fn the_shim_signs_in() {
    let (home, server, variables) = fresh();
    let tested = home.command(&["shim", &home.url(), "--selftest"]).envs(variables).output().unwrap();
    let report = String::from_utf8(tested.stdout).unwrap();
    assert!(
        tested.status.success() && report.contains("User: owner\nRole: full\nClient: vaultgate shim\nVaults: 1"),
        "{report}"
    );
    let folder = home.path(".local/state/vaultgate/shim");
    let file = files_in(&folder).into_keys().find(|path| path.ends_with("tokens.json")).unwrap();
    assert_eq!(folder.join(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    // Another shim finds the server and the tokens by itself. When it has to ask again, the user declines.
    let mut shim = home.command(&["shim"]);
    let mut shim = shim
        .env("BROWSER", "/bin/true")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (errors, mut browser) = (BufReader::new(shim.stderr.take().unwrap()), home.browser());
    std::thread::spawn(move || {
        for page in errors.lines().filter_map(|line| Some(line.ok()?.split_once("go to ")?.1.to_owned())) {
            let back =
                browser.open(&page).log_in("owner").submit("/authorize", &[("decision", "deny")]).url.to_string();
            assert_eq!(browser.open(&back.replace("state=", "state=x")).status, 400);
            browser.open(&back);
        }
    });
    let (mut input, mut lines) = (shim.stdin.take().unwrap(), BufReader::new(shim.stdout.take().unwrap()).lines());
    let create = |name: &str| {
        let params = json!({"name": "create-note", "arguments": {"filename": name}});
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})).unwrap();
        let answer: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        answer["result"]["content"][0]["text"].as_str().or(answer["error"]["message"].as_str()).unwrap().to_owned()
    };
    let refusal = calls_refreshes_and_is_refused(&home, &server, create);
    assert!(refusal.starts_with("cannot sign in: the server answered \"access_denied\""), "{refusal}");
    drop(input);
    assert!(shim.wait().unwrap().success());
}
