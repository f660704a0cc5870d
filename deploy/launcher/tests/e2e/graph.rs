//! query-graph, with a stand-in for graphify and with the real one.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{App, Home, eventually, files_in};

const STAND_IN: &str = r#"#!/bin/sh
case $2 in
graph) cat "$4" ;;
context) printf '%s|' "$@"; ls -A; env | cut -d= -f1 | sort | tr '\n' ' ' ;;
exit*) echo out; echo complaint >&2; exit "${2#exit}" ;;
flood) yes | head -c 5000000 ;;
hang) trap '' TERM; echo $$ > pid; tail -f /dev/null ;;
run*) eval "${2#run}" 2>&1 || true ;;
*) printf '[%s]' "$2" ;;
esac
"#;

pub fn with_stand_in(keys: Value, files: &[(&str, &str)]) -> App {
    Home::new(files).configure(keys).with_program("graphify", STAND_IN).with_variable("SECRET_KEY", "x".into()).up()
}

pub fn ask(app: &App, question: &str) -> Result<String, String> {
    app.client.call("query-graph", json!({"question": question})).map(|items| items.concat())
}

#[test]
fn graphify_sees_only_what_is_open_now() {
    let graph = json!({
        "graph": {"title": "SECRET"},
        "nodes": [
            {"id": "a", "label": "A", "source_file": "a.md", "community": 1, "community_name": "SECRET", "frontmatter": {"k": "SECRET"}},
            {"id": "b", "label": "B", "source_file": "./b.md"},
            {"id": "SECRET1", "source_file": "PRIVATE/x.md"},
            {"id": "SECRET2", "source_file": ".trash/x.md"},
            {"id": "SECRET3", "source_file": "scan.pdf"},
            {"id": "SECRET4", "source_file": ""},
            {"id": "SECRET5"},
            {"id": "h", "label": "SECRET of an earlier a.md", "node_kind": "heading", "source_file": "a.md"},
        ],
        "edges": [
            {"source": "a", "target": "b", "relation": "references", "source_file": "a.md"},
            {"source": "a", "target": "b", "relation": "SECRET", "source_file": "Private/x.md"},
            {"source": "a", "target": "SECRET1", "source_file": "a.md"},
        ],
        "hyperedges": [{"label": "SECRET"}],
    });
    let files = [
        ("a.md", ""),
        ("b.md", ""),
        ("Private/x.md", ""),
        (".trash/x.md", ""),
        ("scan.pdf", ""),
        ("graphify-out/graph.json", &graph.to_string()),
    ];
    let app = with_stand_in(json!({"denyPaths": ["private"], "denyBinaryPaths": ["*.pdf"], "readOnly": true}), &files);
    let counts = || {
        let seen = ask(&app, "graph").unwrap();
        assert!(!seen.contains("SECRET"), "{seen}");
        ["nodes", "links"].map(|key| serde_json::from_str::<Value>(&seen).unwrap()[key].as_array().unwrap().len())
    };
    assert_eq!(counts(), [2, 1]);
    fs::rename(app.in_vault("b.md"), app.in_vault("Private/b.md")).unwrap();
    eventually(|| counts() == [1, 0]);
    app.write("graphify-out/graph.json", r#"{"nodes": []}"#);
    assert_eq!(counts(), [0, 0]);
    app.write("graphify-out/graph.json", r#"{"nodes": ["SECRET"]}"#);
    assert!(ask(&app, "graph").unwrap_err().starts_with("graphify-out/graph.json is not a graph."));
}

#[test]
fn graphify_gets_the_question_as_text_and_its_output_is_bounded() {
    let app = with_stand_in(json!({}), &[("graphify-out/graph.json", r#"{"nodes": []}"#)]);
    let context = ask(&app, "context").unwrap();
    assert!(
        context.starts_with("query|context|--graph|graph.json|graph.json\n") && !context.contains("SECRET_KEY"),
        "{context}"
    );
    assert_eq!(ask(&app, "$(id); 'x'").unwrap(), "[$(id); 'x']");
    assert_eq!(ask(&app, "--dfs").unwrap(), "[ --dfs]");
    assert_eq!([ask(&app, "exit3"), ask(&app, "exit4")], [Ok("out".into()), Ok("out".into())]);
    assert_eq!(ask(&app, "exit1").unwrap_err(), "graphify query exited with code 1: complaint");
    assert!((40_000..45_000).contains(&ask(&app, "flood").unwrap().len()));
    assert_eq!(ask(&app, " ").unwrap_err(), "question is required");
}

#[test]
fn a_graphify_that_hangs_is_killed() {
    let app =
        with_stand_in(json!({"graphifyQueryTimeoutMs": 1500}), &[("graphify-out/graph.json", r#"{"nodes": []}"#)]);
    let answer = ask(&app, "hang");
    assert_eq!(answer.unwrap_err(), "graphify query timed out after 1500ms");
    let (_, pid) = files_in(&app.path("state")).into_iter().find(|(path, _)| path.ends_with("/pid")).unwrap();
    let pid = rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    eventually(|| rustix::process::test_kill_process(pid).is_err());
}

#[test]
fn a_missing_graph_or_program_says_so() {
    let app = Home::new(&[]).configure(json!({})).with_variable("PATH", "/nowhere".into()).up();
    assert!(ask(&app, "x").unwrap_err().starts_with("graphify-out/graph.json not found. "));
    app.write("graphify-out/graph.json", r#"{"nodes": []}"#);
    assert_eq!(ask(&app, "x").unwrap_err(), "graphify command not found on PATH");
}

#[test]
#[ignore = "needs graphify; .ci/run installs it"]
fn the_real_graphify_answers_and_never_names_a_denied_note() {
    let home = Home::new(&[
        ("Garden.md", "## Compost bins\nSee [[Tomato]], [[Zebra diary]] and [this](Private/Zebra%20diary.md).\n"),
        ("Tomato.md", "## Watering\n[[Garden]] [[Zebra diary#Okapi]]\n"),
        ("Private/Zebra diary.md", "# Zebra diary\n## Okapi\n## Okapi again\n[[Garden]] [[Tomato]] [[Wombat]]\n"),
    ]);
    let built = Command::new("graphify")
        .arg("update")
        .arg(home.path("vault"))
        .env("HOME", home.path(""))
        .current_dir(home.path(""))
        .output();
    assert!(built.unwrap().status.success() && home.read("graphify-out/graph.json").contains("Okapi"));
    let app =
        home.configure(json!({"denyPaths": ["Private"]})).with_variable("PATH", std::env::var("PATH").unwrap()).up();

    let answer = ask(&app, "compost bins").unwrap();
    assert!(answer.contains("Compost bins") && answer.contains("Tomato.md"), "{answer}");
    for question in [
        "compost bins",
        "garden",
        "watering",
        "Tomato.md",
        "Zebra diary",
        "okapi",
        "Private/Zebra diary.md",
        "private_zebra_diary",
        "what links garden and zebra",
        "wombat",
        "--dfs",
    ] {
        let answer = ask(&app, question).unwrap().to_lowercase();
        assert!(
            ["zebra", "diary", "okapi", "private", "wombat", "/tmp"].iter().all(|word| !answer.contains(word)),
            "{question}: {answer}"
        );
    }
}

#[test]
fn a_graph_may_hold_numbers_that_json_lacks_and_one_built_from_another_folder_is_explained() {
    let graph = r#"{"nodes": [{"id": "a", "label": "\"NaN", "source_file": "a.md", "frontmatter": [NaN, -Infinity]}]}"#;
    let app = with_stand_in(json!({}), &[("a.md", ""), ("graphify-out/graph.json", graph)]);
    assert_eq!(serde_json::from_str::<Value>(&ask(&app, "graph").unwrap()).unwrap()["nodes"][0]["label"], "\"NaN");
    app.write("graphify-out/graph.json", graph.replace("a.md", "vault/a.md"));
    assert!(ask(&app, "graph").unwrap_err().contains("run `graphify update .` in the vault's folder"));
}
