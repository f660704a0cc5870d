//! The command line.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::clients::token_of;
use crate::support::{App, Client, Home, eventually, files_in};

#[test]
fn the_demo_needs_nothing_and_leaves_nothing() {
    let home = Home::new(&[]);
    let mut server = home.run(&["up", "--demo", "--port", &home.port.to_string()]);
    let client = Client::connect(&home.url(), Some(&token_of(&server)));
    assert!(
        server.line_with("code --add-mcp").contains(&home.url())
            && server.line_with("mcpServers").contains("Bearer vg1_")
    );
    server.line_with("Vault 'demo': 10 files indexed");
    assert!(client.call("search-notes", json!({"query": "watering"})).unwrap()[0].starts_with("Garden/Tomatoes.md"));

    server.signal_all(Signal::INT);
    assert!(server.wait().success(), "{}", server.output());
    assert_eq!(files_in(&home.path("")), [].into());
}

#[test]
fn folders_on_the_command_line_keep_the_policy_of_the_config() {
    let files = [("work/open.md", ""), ("work/hr/pay.md", ""), ("work/top/x.md", ""), ("top/x.md", "")];
    let vaults = json!({"job": {"path": "~/vault/work", "denyPaths": ["HR", "sub/secret.md"]}});
    let home = Home::new(&files).configure(json!({"denyPaths": ["top"], "vaults": vaults}));
    home.write("work/sub/secret.md", "");
    let server = home.run(&["up", "vault", "vault/work/", "vault/work/sub", "--read-only"]);
    server.line_with("is ready at");

    let client = Client::connect(&home.url(), None);
    let list = |vault: &str| {
        client.call("list-notes", json!({"vault": vault})).unwrap()[0].split('\t').next().unwrap().to_owned()
    };
    assert_eq!(client.call("list-vaults", json!({})).unwrap(), ["Available vaults:\n  - job\n  - sub\n  - vault"]);
    assert_eq!([list("job"), list("sub"), list("vault")], ["open.md", "No notes found", "work/open.md"]);
    assert_eq!(client.call("list-notes", json!({"vault": "vault"})).unwrap()[0].lines().count(), 1);
    assert_eq!(client.call("create-note", json!({"filename": "x"})).unwrap_err(), "This account is read-only");
}

#[test]
fn a_bad_set_up_names_the_fix_and_exits_1() {
    for (keys, arguments, expected) in [
        (json!({"denyPath": ["a"]}), &["up"][..], "denyPath: unknown key. Did you mean denyPaths?"),
        (
            json!({"disabledTools": ["delete-notes"]}),
            &["up"],
            "disabledTools: there is no tool \"delete-notes\". Did you mean delete-note?",
        ),
        (json!({"auth": null, "listenHost": "0.0.0.0"}), &["gateway"], "auth: must be set"),
        (json!({"vaults": null}), &["vault"], "vaults: there is none to serve"),
        (json!({"stateDir": "~/vault/.state"}), &["up"], "stateDir: lies inside the vault"),
        (json!({"logFile": "~/no/log"}), &["up"], "logFile: cannot open"),
        (json!({"denyPaths": ["d"]}), &["up", "vault/d"], "denyPaths: 'd' covers all of"),
        (json!({"uploadTempDir": "~/vault/tmp"}), &["up"], "uploadTempDir: lies inside the vault"),
        (json!({"uploadTempDir": "~/.config/vaultgate.json"}), &["up"], "uploadTempDir: cannot use"),
        (
            json!({"vaults": {"n": {"path": "~/vault", "denyBinaryPaths": ["*/*.pdf"]}}}),
            &["up", "vault/d"],
            "denyBinaryPaths: '*/*.pdf' cannot be applied",
        ),
        (json!({}), &["up", "nowhere"], "nowhere is not a folder"),
        (json!({}), &["up", "--config", "none.json"], "cannot use the config file none.json"),
    ] {
        let home = Home::new(&[("d/a.md", "")]).configure(keys);
        let mut process = home.run(arguments);
        assert!(process.line_with(expected).contains("ERROR: "));
        assert_eq!(process.wait().code(), Some(1), "{expected}");
        assert_eq!(home.files().len(), 1);
    }
}

#[test]
fn a_second_instance_is_refused_and_the_first_goes_on() {
    let app = App::new(&[]);
    let mut second = app.run(&["up"]);
    second.line_with("stateDir: another vaultgate is using");
    assert_eq!(second.wait().code(), Some(1));

    let other_home = Home::new(&[]).configure(json!({"listenPort": app.port}));
    let mut same_port = other_home.run(&["up"]);
    same_port.line_with("listenPort: cannot listen on");
    assert_eq!(same_port.wait().code(), Some(1));
    assert_eq!(app.ok("list-notes", json!({})), "No notes found");
}

#[test]
fn when_one_process_dies_all_stop() {
    for service in ["vault", "gateway"] {
        let mut app = App::new(&[]);
        kill_process(Pid::from_raw(app.process.child(service)).unwrap(), Signal::KILL).unwrap();
        assert_eq!(app.process.wait().code(), Some(1));
    }
    let mut app = App::new(&[]);
    app.process.signal(Signal::KILL);
    app.process.wait();
    app.process.line_with("event=stop");
}

#[test]
fn smoke_mode_serves_echo_without_a_vault() {
    let home = Home::new(&[]).configure(json!({"vaults": null}));
    let gateway = home.run(&["gateway", "--smoke"]);
    gateway.line_with("listening on");
    let client = Client::connect(&home.url(), None);
    assert_eq!(client.tools().len(), 1);
    assert_eq!(client.call("echo", json!({"text": "héllo"})).unwrap(), ["héllo"]);
}

#[test]
fn a_missing_vault_holds_up_no_other_and_is_served_once_it_appears() {
    let app = App::with(json!({"vaults": {"notes": {"path": "~/vault"}, "late": {"path": "~/late"}}}), &[("a.md", "")]);
    app.process.line_with("ERROR: vaults.late: cannot open");
    assert_eq!(app.paths("list-notes", json!({"vault": "notes"})), ["a.md"]);
    assert!(app.refused("list-notes", json!({"vault": "late"})).starts_with("Vault 'late' is unavailable"));
    fs::create_dir(app.path("late")).unwrap();
    eventually(|| app.client.call("create-note", json!({"vault": "late", "filename": "b"})).is_ok());
    assert!(app.path("late/b.md").exists());
}

#[test]
fn two_names_for_one_folder_have_their_own_policies_and_see_each_others_writes() {
    let vaults = json!({"all": {"path": "~/vault"}, "work": {"path": "~/vault/.", "denyPaths": ["home"]}});
    let app = App::with(json!({"vaults": vaults}), &[("home/a.md", "")]);
    app.ok("create-note", json!({"vault": "work", "filename": "b"}));
    assert_eq!(app.paths("list-notes", json!({"vault": "all"})), ["b.md", "home/a.md"]);
    assert_eq!(app.paths("list-notes", json!({"vault": "work"})), ["b.md"]);
}
