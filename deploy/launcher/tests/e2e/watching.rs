//! Other programs write to the vault too.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::{App, Client, Home, Process, eventually};

#[track_caller]
fn wait_for(app: &App, word: &str, paths: &[&str]) {
    eventually(|| app.paths("search-notes", json!({"query": word})) == paths);
    assert_eq!(app.paths("search-vault", json!({"query": word})), paths);
}

#[test]
fn every_way_of_saving_is_noticed() {
    let app = App::with(json!({"reconcileIntervalSeconds": 0}), &[("a.md", "")]);
    app.write("a.md", "alpha");
    wait_for(&app, "alpha", &["a.md"]);

    app.write(".a.md.tmp", "bravo");
    fs::rename(app.in_vault(".a.md.tmp"), app.in_vault("a.md")).unwrap();
    wait_for(&app, "bravo", &["a.md"]);

    fs::remove_file(app.in_vault("a.md")).unwrap();
    wait_for(&app, "bravo", &[]);

    app.write("new/deep/b.md", "charlie");
    wait_for(&app, "charlie", &["new/deep/b.md"]);

    fs::rename(app.in_vault("new"), app.in_vault("renamed")).unwrap();
    wait_for(&app, "charlie", &["renamed/deep/b.md"]);
    app.write("renamed/deep/b.md", "delta");
    wait_for(&app, "delta", &["renamed/deep/b.md"]);

    fs::remove_dir_all(app.in_vault("renamed")).unwrap();
    app.write("renamed/deep/b.md", "echo");
    wait_for(&app, "echo", &["renamed/deep/b.md"]);
    app.write("renamed/deep/b.md", "foxtrot");
    wait_for(&app, "foxtrot", &["renamed/deep/b.md"]);

    app.ok("create-note", json!({"filename": "ours/c"}));
    app.write("ours/c.md", "golf");
    wait_for(&app, "golf", &["ours/c.md"]);

    fs::rename(app.in_vault("ours"), app.path("outside")).unwrap();
    wait_for(&app, "golf", &[]);
}

#[test]
fn a_note_that_is_moved_into_a_denied_folder_disappears() {
    let app = App::with(json!({"denyPaths": ["private"]}), &[("a.md", "alpha"), ("private/b.md", "")]);
    fs::rename(app.in_vault("a.md"), app.in_vault("private/a.md")).unwrap();
    wait_for(&app, "alpha", &[]);
}

#[test]
fn the_reconcile_finds_what_no_event_tells_of() {
    let home = Home::new(&[("a.md", "")]);
    fs::hard_link(home.in_vault("a.md"), home.path("other name")).unwrap();
    let app = home.configure(json!({"reconcileIntervalSeconds": 1})).up();
    fs::write(app.path("other name"), "alpha").unwrap();
    wait_for(&app, "alpha", &["a.md"]);
}

#[test]
fn edits_made_while_it_was_down_are_in_the_first_answer() {
    let mut app = App::new(&[("a.md", "alpha"), ("b.md", "alpha")]);
    app.process.signal(rustix::process::Signal::TERM);
    app.process.wait();
    fs::rename(app.in_vault("a.md"), app.in_vault("c.md")).unwrap();
    app.write("b.md", "bravo");
    app.crash_and_restart();
    assert_eq!(app.paths("search-notes", json!({"query": "alpha"})), ["c.md"]);
    assert!(!app.process.output().contains("anew"));
}

#[test]
fn a_vault_that_goes_and_comes_back_is_never_served_empty() {
    let app = App::new(&[("a.md", "alpha")]);
    let create = || app.client.call("create-note", json!({"filename": "b"}));
    fs::rename(app.path("vault"), app.path("away")).unwrap();
    app.process.line_with("ERROR: vaults.notes: its folder is gone");
    // As a mount point looks.
    fs::create_dir(app.path("vault")).unwrap();
    assert!(create().is_err());
    app.process.line_with("is empty, and is not the folder that was served before");
    assert!(create().is_err() && app.client.call("list-notes", json!({})).is_err());

    fs::write(app.path("away/c.md"), "alpha").unwrap();
    fs::rename(app.path("away"), app.path("vault")).unwrap();
    eventually(|| app.client.call("list-notes", json!({})).is_ok());
    wait_for(&app, "alpha", &["a.md", "c.md"]);
    create().unwrap();
}

#[test]
#[ignore = "needs user namespaces"]
fn edits_are_found_past_the_limit_on_watches() {
    let home = Home::new(&[("a/b/c.md", "")]).configure(json!({"reconcileIntervalSeconds": 0}));
    let limit = "/proc/sys/user/max_inotify_watches";
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "sh",
        "-c",
        &format!("echo 1 > {limit} && exec \"$0\" up"),
        env!("CARGO_BIN_EXE_vaultgate"),
    ]);
    command.env("HOME", home.path(""));
    let process = Process::spawn(command);
    process.line_with("raise fs.inotify.max_user_watches");
    process.line_with("is ready at");
    let app = App { process, client: Client::connect(&home.url(), None), home };
    app.write("a/b/c.md", "alpha");
    wait_for(&app, "alpha", &["a/b/c.md"]);

    let target = app.process.child("vault").to_string();
    let raise = ["--user", "--preserve-credentials", "--target", &target, "sh", "-c", &format!("echo 100 > {limit}")];
    assert!(Command::new("nsenter").args(raise).status().unwrap().success());
    app.process.line_with("is watched again");
}
