//! Crashes, races, and a vault service that goes away.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::scope;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{App, Client, Home, eventually};

const LINKERS: usize = 300;

fn linked_vault(name: &str) -> BTreeMap<String, String> {
    let linkers = (0..LINKERS).map(|n| (format!("f{}/{n:03}.md", n / 100), format!("{n}: [[{name}]]\n")));
    linkers.chain([(format!("{name}.md"), format!("[[{name}#Top]]\n"))]).collect()
}

fn app_with_linkers() -> App {
    let files = linked_vault("Old");
    App::new(&files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect::<Vec<_>>())
}

/// Starts a move, and sends `signal` to every process as soon as `moment` shows on disk.
fn interrupt_move(app: &App, signal: Signal, moment: impl Fn() -> bool) {
    let arguments = json!({"name": "move-note", "arguments": {"filename": "Old.md", "newFilename": "New.md"}});
    scope(|threads| {
        let call = threads.spawn(|| app.client.post("tools/call", arguments).send().map(drop));
        eventually(|| moment() || call.is_finished());
        app.process.signal_all(signal);
    });
}

#[test]
fn sigkill_during_a_move_leaves_all_of_it_or_none() {
    let is_staging = |app: &App| fs::read_dir(app.in_vault("f0")).unwrap().count() > 110;
    let is_swapping = |app: &App| app.read("f0/020.md").contains("New");
    for (moment, expected) in [(is_staging as fn(&App) -> bool, "Old"), (is_swapping, "New")] {
        // A kill can come too late to interrupt anything, and then proves nothing.
        let interrupted = (0..20).any(|_| {
            let mut app = app_with_linkers();
            interrupt_move(&app, Signal::KILL, || moment(&app));
            app.process.wait();
            let was_partial = ![linked_vault("Old"), linked_vault("New")].contains(&app.files());
            app.crash_and_restart();
            let name = if app.in_vault("New.md").exists() { "New" } else { "Old" };
            assert!(app.files() == linked_vault(name));
            assert_eq!(app.paths("find-backlinks", json!({"filename": name})).len(), LINKERS);
            was_partial && name == expected
        });
        assert!(interrupted);
    }
}

#[test]
fn shutdown_finishes_a_commit_in_progress() {
    let mut app = app_with_linkers();
    interrupt_move(&app, Signal::TERM, || fs::read_dir(app.in_vault("f0")).unwrap().count() > 100);
    assert!(app.process.wait().success());
    assert!(app.files() == linked_vault("New"));
}

#[test]
fn eight_clients_appending_to_one_note_lose_no_line() {
    let app = App::new(&[("Log.md", "")]);
    let lines_of = |client: usize| (0..25).map(move |n| format!("{client}-{n}"));
    let append_all = |number: usize| {
        let client = Client::connect(&app.url(), None);
        let append =
            |line| client.call("edit-note", json!({"filename": "Log.md", "operation": "append", "content": line}));
        lines_of(number).map(|line| append(line).unwrap()[1].lines().next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let mut mtimes: Vec<String> = scope(|threads| {
        let clients: Vec<_> = (0..8).map(|number| threads.spawn(move || append_all(number))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });

    let log = app.read("Log.md");
    for number in 0..8 {
        assert!(log.lines().filter(|line| line.starts_with(&format!("{number}-"))).eq(lines_of(number)), "{log}");
    }
    mtimes.sort();
    mtimes.dedup();
    assert_eq!(mtimes.len(), 200, "two writes had the same mtime");
}

#[test]
fn an_append_that_races_an_editor_is_applied_once_or_refused() {
    let (app, done) = (App::new(&[("Log.md", "")]), AtomicBool::new(false));
    let outcomes: Vec<(String, bool)> = scope(|threads| {
        threads.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                fs::File::options().append(true).open(app.in_vault("Log.md")).unwrap().write_all(b"editor\n").unwrap();
                // Paces the editor.
                app.ok("list-notes", json!({}));
            }
        });
        let append = |line: &str| {
            app.client.call("edit-note", json!({"filename": "Log", "operation": "append", "content": line}))
        };
        let outcomes = (0..40).map(|n| format!("agent {n}\n")).filter_map(|line| match append(&line) {
            Ok(_) => Some((line, true)),
            Err(message) => message.ends_with("Nothing was changed.").then_some((line, false)),
        });
        let outcomes = outcomes.collect();
        done.store(true, Ordering::Relaxed);
        outcomes
    });
    let log = app.read("Log.md");
    assert!(!outcomes.is_empty());
    for (line, applied) in outcomes {
        assert_eq!(log.matches(&line).count(), usize::from(applied), "{line}");
    }
}

#[test]
fn calls_fail_clearly_without_the_vault_service_and_then_work_again() {
    let home = Home::new(&[("a.md", "text")]).configure(json!({}));
    let gateway = home.run(&["gateway"]);
    gateway.line_with("listening on");
    let client = Client::connect(&home.url(), None);
    let append = || client.call("edit-note", json!({"filename": "a", "operation": "append", "content": "x"}));
    let never_sent = "The vault service is unavailable. Nothing was changed. Try again in a moment.";

    for expected in ["text\nx", "text\nx\nx"] {
        assert_eq!(append().unwrap_err(), never_sent);
        assert!(!client.tools().is_empty());
        let mut vault = home.run(&["vault"]);
        eventually(|| client.call("list-vaults", json!({})).is_ok());
        append().unwrap();
        assert_eq!(home.read("a.md"), expected);
        vault.kill_all();
        assert_eq!(client.call("list-notes", json!({})).unwrap_err(), never_sent);
    }
}

#[test]
fn a_write_to_a_hung_vault_service_ends_and_says_that_its_fate_is_unknown() {
    let home = Home::new(&[]).configure(json!({}));
    let (gateway, vault) = (home.run(&["gateway"]), home.run(&["vault"]));
    gateway.line_with("listening on");
    let client = Client::connect(&home.url(), None);
    eventually(|| client.call("list-notes", json!({})).is_ok());
    vault.signal(Signal::STOP);
    let message = client.call("create-note", json!({"filename": "a"})).unwrap_err();
    assert!(message.contains("may or may not have been made"), "{message}");
}
