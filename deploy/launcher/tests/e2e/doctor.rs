//! `vaultgate doctor`, on set-ups that are broken on purpose.

use std::io::Write;

use serde_json::json;

use crate::providers::Provider;
use crate::support::{Home, Server};

/// The lines that say what failed.
pub fn failures(home: &Home, arguments: &[&str]) -> String {
    let output = home.command(&[&["doctor"], arguments].concat()).output().unwrap();
    let failures = str::from_utf8(&output.stdout)
        .unwrap()
        .lines()
        .filter(|line| line.starts_with("FAIL"))
        .collect::<Vec<_>>()
        .join("\n");
    assert_eq!(output.status.success(), failures.is_empty());
    failures
}

#[track_caller]
fn assert_names(failures: &str, fixes: &[&str]) {
    assert!(
        failures.lines().count() == fixes.len() && failures.lines().zip(fixes).all(|(line, fix)| line.contains(fix)),
        "{failures}"
    );
}

#[test]
fn a_sound_set_up_passes() {
    for auth in [json!(null), json!({"mode": "open"}), json!({"mode": "builtin"})] {
        let home = Home::new(&[("a.md", "")]).configure(json!({"auth": auth}));
        let server = home.run(&["up"]);
        server.line_with("is ready at");
        let report = home.say(&["doctor"]).unwrap_or_else(|_| failures(&home, &[]));
        assert!(
            report.contains("ok   vault 'notes': 1 files")
                && report.contains("ok   discovery") == (auth["mode"] == "builtin"),
            "{report}"
        );
    }
}

#[test]
fn a_misspelt_key() {
    assert_names(&failures(&Home::new(&[]).configure(json!({"denyPath": []})), &[]), &["Did you mean denyPaths?"]);
}

#[test]
fn nothing_running_a_missing_vault_and_an_unknown_zone() {
    let home = Home::new(&[])
        .configure(json!({"vaults": {"notes": {"path": "~/typo"}}}))
        .with_variable("TZ", "Europe/Nowhere".into());
    let fixes = [
        "Use a name such as Europe/Paris",
        "Start it with the same stateDir",
        "Give the folder that you open in Obsidian",
        "Start it, or give",
        "that the proxy or tunnel runs",
    ];
    assert_names(&failures(&home, &[]), &fixes);
}

#[test]
fn a_graph_without_graphify() {
    let app = Home::new(&[("graphify-out/graph.json", "{}")]).configure(json!({})).up();
    assert_names(&failures(&app, &[]), &["Run `pipx install graphifyy`"]);
}

#[test]
fn a_url_that_is_not_the_configured_one() {
    let (home, _server) = Home::new(&[]).with_accounts(json!({"mcpBaseUrl": "https://old.example"}));
    assert_names(
        &failures(&home, &[&home.url()]),
        &[&format!("Set mcpBaseUrl (or --public-url) to http://127.0.0.1:{}", home.port)],
    );
    assert_names(&failures(&home, &[&home.url().replace("mcp", "sse")]), &["Use the path /mcp"]);
}

#[test]
fn a_proxy_that_points_at_the_wrong_port() {
    let proxy = Server::start(|_, stream| stream.write_all(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n"));
    let app = Home::new(&[]).configure(json!({})).up();
    assert_names(
        &failures(&app, &[&format!("http://127.0.0.1:{}", proxy.port)]),
        &[&format!("Point it at port {}", app.port)],
    );
}

#[test]
fn a_provider_that_is_not_where_the_config_says() {
    let provider = Provider::new(vec![]);
    let home = Home::new(&[])
        .configure(json!({"auth": {"issuer": provider.url(), "jwksUri": provider.url(), "users": ["owner"]}}));
    let server = home.run(&["up"]);
    server.line_with("is ready at");
    assert_names(&failures(&home, &[]), &["auth.issuer", "Copy `jwks_uri` from"]);
}
