//! Landlock, the thread budget, and what a service says of itself at start-up. Everything here runs as one user.
#![cfg(target_os = "linux")]

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::graph::{ask, with_stand_in};
use crate::support::{App, Home};

/// The gateway has no code that opens a vault, so a link leads it there from a file that it does open.
#[test]
#[ignore = "needs Landlock"]
fn the_gateway_cannot_open_a_vault_file() {
    let token = format!("vg1_{}", "a".repeat(64));
    let home = Home::new(&[("a.md", &token)]).configure(json!({"auth": {"mode": "token"}}));
    fs::create_dir_all(home.path("state/gateway")).unwrap();
    fs::write(home.path("state/gateway/own"), &token).unwrap();
    let link = home.path("state/gateway/token");
    std::os::unix::fs::symlink("own", &link).unwrap();
    home.run(&["gateway"]).line_with("server listening");

    fs::remove_file(&link).and_then(|()| std::os::unix::fs::symlink(home.in_vault("a.md"), &link)).unwrap();
    let refusal = home.say(&["gateway"]).unwrap_err();
    assert!(refusal.contains("token") && refusal.contains("Permission denied"), "{refusal}");
}

#[test]
#[ignore = "needs Landlock"]
fn graphify_reaches_neither_the_vault_nor_the_state() {
    let app = with_stand_in(json!({}), &[("a.md", "secret"), ("graphify-out/graph.json", r#"{"nodes": []}"#)]);
    assert!(ask(&app, "run cat graph.json").unwrap().contains("nodes"));
    let [vault, state] = ["vault", "state"].map(|name| app.path(name).display().to_string());
    for command in [
        format!("cat {vault}/a.md"),
        format!("ls {vault}"),
        format!("echo > {vault}/b.md"),
        format!("ls {state}/vault"),
        "ls ../..".into(),
    ] {
        let answer = ask(&app, &format!("run ({command})")).unwrap();
        assert!(answer.contains("Permission denied"), "{command}: {answer}");
    }
    app.ok("create-note", json!({"filename": "still/writable"}));
}

#[test]
fn neither_service_exceeds_its_thread_budget() {
    let notes: Vec<(String, String)> =
        (0..300).map(|number| (format!("{number}.md"), format!("[[0]] #t word {number}\n").repeat(20))).collect();
    let app = App::new(&notes.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    let (mut most, pids, is_over) =
        ([0; 2], ["gateway", "vault"].map(|service| app.process.child(service)), AtomicBool::new(false));
    let work = |worker: usize| {
        for _ in 0..3 {
            app.ok("edit-note", json!({"filename": worker.to_string(), "operation": "append", "content": "more"}));
            ["search-notes", "search-vault", "get-context"]
                .iter()
                .for_each(|tool| drop(app.ok(tool, json!({"query": "word"}))));
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                most = [0, 1]
                    .map(|index| most[index].max(fs::read_dir(format!("/proc/{}/task", pids[index])).unwrap().count()));
            }
        });
        let outcomes = Vec::from_iter((0..40).map(|worker| scope.spawn(move || work(worker))))
            .into_iter()
            .map(|thread| thread.join());
        let failures = outcomes.filter(Result::is_err).count();
        is_over.store(true, Relaxed);
        assert_eq!(failures, 0);
    });
    for (service, most) in ["gateway", "vault"].into_iter().zip(most) {
        let line = app.process.line_with(&format!("vaultgate-{service} starts"));
        let budget: usize =
            line.split(['=', ' ']).skip_while(|word| *word != "max_os_threads").nth(1).unwrap().parse().unwrap();
        assert!((1..=budget).contains(&most), "{service}: {most} of {budget}");
    }
}

#[test]
fn the_log_may_be_json_and_days_follow_tz() {
    let app = Home::new(&[]).configure(json!({"logFormat": "json"})).with_variable("TZ", "<+14>-14".into()).up();
    let line: Value = serde_json::from_str(&app.process.line_with("vaultgate-vault starts")).unwrap();
    assert!(line["level"] == "INFO" && line["message"].as_str().unwrap().ends_with("(UTC+14)"), "{line}");
    let west = Home::new(&[]).configure(json!({})).with_variable("TZ", "<-12>12".into()).up();
    assert!(west.ok("daily-note", json!({})) < app.ok("daily-note", json!({})));
}
