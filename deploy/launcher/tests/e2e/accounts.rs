//! Users: what each may do and see, and how that ends.

use std::io::{Read, Write};

use reqwest::Method;
use serde_json::json;

use crate::support::{Client, Home};
use crate::uploads::{begin, describing, head, put, url_in};

fn reserve(client: &Client, path: &str) -> String {
    url_in(&client.call("upload-file", describing(path, b"data")).unwrap()[0])
}

#[test]
fn the_commands_say_what_is_wrong() {
    let home = Home::new(&[]).configure(json!({}));
    assert!(home.say(&["revoke", "--all"]).unwrap_err().contains("There are no built-in accounts in"));
    assert_eq!(home.say(&["user", "add", "Guest", "--read-only", "--password-stdin"]).unwrap(), "Added guest.");
    for (arguments, expected) in [
        (&["user", "add", "guest", "--password-stdin"][..], "There is a user guest already"),
        (&["user", "add", "two words", "--password-stdin"], "A name starts with a letter"),
        (&["user", "add", "other"], "Use --password-stdin"),
        (&["token", "create", "nobody"], "There is no user nobody"),
        (&["revoke", "--user", "nobody"], "There is no user nobody"),
        (&["token", "revoke", "--token", "1"], "No token has that id"),
        (&["revoke"], "--user <NAME>|--token <ID>|--all"),
    ] {
        assert!(home.say(arguments).unwrap_err().contains(expected), "{arguments:?}");
    }
    let token =
        home.say(&["token", "create", "guest", "--name", "backup", "--config", ".config/vaultgate.json"]).unwrap();
    assert!(token.starts_with("vgp_") && token.len() == 68);
    assert!(home.say(&["token", "list"]).unwrap().contains("\tguest\ttoken\tbackup\tread\t"));
}

#[test]
fn tokens_and_sign_ins_survive_a_crash() {
    let (home, mut server) = Home::new(&[]).with_accounts(json!({}));
    let mut browser = home.browser();
    let (tokens, personal) = (browser.connect("owner", &[]), home.connect_as("owner"));
    server.kill_all();
    let server = home.run(&["up"]);
    server.line_with("is ready at");
    assert_eq!(Client::connect(&home.url(), tokens["access_token"].as_str()).status(), 200);
    assert_eq!(personal.initialized("2025-06-18").status(), 200);
    assert!(browser.refresh(&tokens)["access_token"].is_string() && browser.open("/account").page.contains("Sign out"));
    assert!(!server.output().contains("setup"));
}

#[test]
fn revoking_ends_tokens_streams_and_uploads() {
    let (home, _server) = Home::new(&[]).with_accounts(json!({}));
    let bystander = home.connect_as("owner");
    for command in [
        "revoke --token",
        "revoke --user guest",
        "user passwd guest --password-stdin",
        "user remove guest",
        "revoke --all",
    ] {
        assert_eq!(bystander.status(), 200);
        let _ = home.say(&["user", "add", "guest", "--password-stdin"]);
        let mut browser = home.browser();
        let tokens = browser.connect("guest", &[]);
        let client = Client::connect(&home.url(), tokens["access_token"].as_str());
        let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        let listen = Client::new(&home.url(), tokens["access_token"].as_str())
            .post("subscriptions/listen", json!({"_meta": meta}));
        let listen = listen.header("mcp-protocol-version", "2026-07-28").header("mcp-method", "subscriptions/listen");
        let streams =
            [client.http(Method::GET), listen].map(|request| request.send().unwrap().error_for_status().unwrap());
        let pending = reserve(&client, "pending.bin");
        let [mut finishing, mut stalled] =
            ["a.bin", "b.bin"].map(|path| begin(&home, &reserve(&client, path), "PUT", "Content-Length: 4"));
        assert_eq!([head(&mut finishing), head(&mut stalled)], ["100 Continue"; 2]);

        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "create-note", "arguments": {"filename": "late"}}}).to_string();
        let (token, session) = (tokens["access_token"].as_str().unwrap(), client.session.as_ref().unwrap());
        let headers = format!(
            "Authorization: Bearer {token}\r\nMcp-Session-Id: {session}\r\nContent-Type: application/json\r\nContent-Length: {}",
            call.len()
        );
        let mut slow_call = begin(&home, &home.url(), "POST", &headers);
        assert_eq!(head(&mut slow_call), "100 Continue");

        let id = home.say(&["token", "list"]).unwrap().lines().last().unwrap()[..16].to_owned();
        let arguments: Vec<&str> = command.split(' ').chain(command.ends_with("--token").then_some(&*id)).collect();
        home.say(&arguments).unwrap();

        slow_call.get_mut().write_all(call.as_bytes()).unwrap();
        assert!(head(&mut slow_call).starts_with("401"), "{command}");
        let _ = finishing.get_mut().write_all(b"data");
        assert!(head(&mut finishing).starts_with("403") && head(&mut stalled).starts_with("403"), "{command}");
        assert_eq!((client.status(), put(&pending, b"data").0), (401, 404), "{command}");
        assert_eq!(browser.refresh(&tokens)["error"], "invalid_grant");
        assert_eq!(browser.open("/account").page.contains("Sign out"), command == "revoke --token");
        streams.into_iter().for_each(|mut stream| assert!(stream.read_to_end(&mut Vec::new()).is_ok()));
        assert_eq!(home.files(), [].into());
    }
    assert_eq!(bystander.status(), 401);
}

#[test]
fn another_users_session() {
    let (home, server) = Home::new(&[]).with_accounts(json!({}));
    home.say(&["user", "add", "guest", "--password-stdin"]).unwrap();
    let (owner, mut guest) = (home.connect_as("owner"), home.connect_as("guest"));
    guest.session = owner.session.clone();
    for request in [guest.post("ping", json!({})), guest.http(Method::GET), guest.http(Method::DELETE)] {
        assert_eq!(request.send().unwrap().status(), 403);
    }
    assert!(server.line_with("event=session-refused user=guest").ends_with("reason=session_belongs_to_another_user"));
    assert_eq!(owner.status(), 200);
}

#[test]
fn a_user_without_access_cannot_tell_that_a_vault_exists() {
    let vaults = json!({"notes": {"path": "~/vault"}, "diary": {"path": "~/diary", "users": {"Owner": "write"}}});
    let (home, _server) = Home::new(&[("a.md", "text")]).with_accounts(json!({"vaults": vaults}));
    home.say(&["user", "add", "guest", "--password-stdin"]).unwrap();
    let (owner, guest) = (home.connect_as("owner"), home.connect_as("guest"));
    assert!(owner.call("whoami", json!({})).unwrap()[0].contains("diary (write)"));
    assert_eq!(guest.call("read-note", json!({"filename": "a"})).unwrap()[0], "text");

    for tool in guest.tools() {
        let call = |vault: Option<&str>| {
            let mut arguments = crate::tools::required_arguments(&tool);
            arguments["vault"] = json!(vault);
            format!("{:?}", guest.call(tool["name"].as_str().unwrap(), arguments))
        };
        assert_eq!(call(Some("diary")), call(Some("other")).replace("vault: other", "vault: diary"));
        assert!(!format!("{:?}", guest.call(tool["name"].as_str().unwrap(), json!({}))).contains("diary"));
    }
}

#[test]
fn a_folder_on_the_command_line_keeps_its_users() {
    let vaults = json!({"diary": {"path": "~/vault/diary", "users": {"someone": "write"}}});
    let home = Home::new(&[("diary/2026/a.md", "")]).configure(json!({"vaults": vaults}));
    let server = home.run(&["up", "vault", "vault/diary", "vault/diary/2026"]);
    server.line_with("is ready at");
    let refusal = Client::connect(&home.url(), None).call("list-notes", json!({})).unwrap_err();
    assert!(refusal.starts_with("This account has no vault"), "{refusal}");
}

#[test]
fn no_reader_can_write_by_any_route() {
    let vaults =
        json!({"notes": {"path": "~/vault", "users": {"owner": "write", "guest": "write", "visitor": "read"}}});
    let (home, _server) = Home::new(&[("a.md", "text")]).with_accounts(json!({"vaults": vaults}));
    home.say(&["user", "add", "guest", "--read-only", "--password-stdin"]).unwrap();
    home.say(&["user", "add", "visitor", "--password-stdin"]).unwrap();
    let granted = |user, access| {
        Client::connect(
            &home.url(),
            home.browser().connect(user, &[("access", access), ("fetch", "on")])["access_token"].as_str(),
        )
    };
    let token = home.say(&["token", "create", "owner", "--read-only"]).unwrap();
    let readers = [
        granted("owner", "read"),
        granted("guest", "write"),
        home.connect_as("guest"),
        Client::connect(&home.url(), Some(&token)),
        home.connect_as("visitor"),
    ];

    let before = home.files();
    for tool in home.connect_as("owner").tools().iter().filter(|tool| tool["annotations"]["readOnlyHint"] == false) {
        for reader in &readers {
            let refusal = reader.call(tool["name"].as_str().unwrap(), crate::tools::required_arguments(tool));
            assert_eq!(refusal.unwrap_err(), "This account is read-only", "{}", tool["name"]);
            assert_eq!(reader.call("read-note", json!({"filename": "a"})).unwrap()[0], "text");
        }
    }
    assert_eq!(home.files(), before);
}

#[test]
fn fetch_file_needs_its_box_ticked() {
    let (home, _server) = Home::new(&[]).with_accounts(json!({}));
    for (choices, expected) in
        [(&[][..], "Access denied: this connection may not download"), (&[("fetch", "on")], "Invalid URL")]
    {
        let client = Client::connect(&home.url(), home.browser().connect("owner", choices)["access_token"].as_str());
        assert_eq!(client.tools().iter().any(|tool| tool["name"] == "fetch-file"), !choices.is_empty());
        assert!(
            client.call("fetch-file", json!({"filename": "a.png", "url": "none"})).unwrap_err().starts_with(expected)
        );
    }
}
