//! MCP clients that we did not write, in both eras of the protocol.

use std::process::{Command, Stdio};

use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::{Value, json};

use crate::support::{Home, Process, file_map, repository};

/// Runs `client` with the URL and the token of a default server, and checks that it did the chores.
fn check(client: impl FnOnce(&str, &str)) {
    let home =
        Home::new(&[("Plan.md", "Plant the quince.\n"), ("Home.md", "[[Plan]]\n")]).configure(json!({"auth": null}));
    let server = home.run(&["up"]);
    client(&home.url(), &token_of(&server));
    assert_eq!(
        home.files(),
        file_map(&[("Done/Orchard.md", "Plant the quince.\nDone."), ("Home.md", "[[Orchard]]\n")])
    );
}

/// From the line that a user would paste.
pub fn token_of(server: &Process) -> String {
    server.line_with("claude mcp add").split("Bearer ").nth(1).unwrap().trim_end_matches('\'').to_owned()
}

fn rmcp_client(lifecycle: ClientLifecycleMode, version: ProtocolVersion) {
    let chores = async |url: &str, token: &str| {
        let config = StreamableHttpClientTransportConfig::with_uri(url).auth_header(token);
        let transport = StreamableHttpClientTransport::with_client(
            reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
            config,
        );
        let client = ().serve_with_lifecycle(transport, lifecycle).await.unwrap();
        assert_eq!(client.peer_info().unwrap().protocol_version, version);
        assert!(client.list_all_tools().await.unwrap().iter().any(|tool| tool.name == "move-note"));

        let call = async |tool: &'static str, arguments: Value| {
            let request = CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
            let result = client.call_tool(request).await.unwrap();
            (result.is_error == Some(true), result.content[0].as_text().unwrap().text.clone())
        };
        assert!(call("search-notes", json!({"query": "quinces"})).await.1.starts_with("Plan.md\t"));
        let append = json!({"filename": "Plan", "operation": "append", "content": "Done."});
        assert_eq!(call("edit-note", append).await, (false, "Edited (append): Plan.md".into()));
        assert!(!call("move-note", json!({"filename": "Plan", "newFilename": "Done/Orchard"})).await.0);
        assert!(call("read-note", json!({"filename": "Plan"})).await.0);
        client.cancel().await.unwrap();
    };
    check(|url, token| {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(chores(url, token))
    });
}

#[test]
fn rmcp_with_a_session() {
    rmcp_client(ClientLifecycleMode::Initialize, ProtocolVersion::V_2025_11_25);
}

#[test]
fn rmcp_on_2026_07_28() {
    let version = ProtocolVersion::V_2026_07_28;
    rmcp_client(ClientLifecycleMode::Discover { preferred_versions: vec![version.clone()] }, version);
}

fn python_client(version: &str) {
    check(|url, token| {
        let script = repository().join("deploy/launcher/tests/python_client.py");
        assert!(
            Command::new("python3")
                .arg(script)
                .args([version, "http", url, token])
                .stdin(Stdio::null())
                .status()
                .unwrap()
                .success()
        );
    });
}

#[test]
#[ignore = "needs Python's mcp package; .ci/run installs it"]
fn python_with_a_session() {
    python_client("2025-11-25");
}

#[test]
#[ignore = "needs Python's mcp package; .ci/run installs it"]
fn python_on_2026_07_28() {
    python_client("2026-07-28");
}
