//! What follows from the tools' declarations.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{App, repository};

fn names(tools: &[Value]) -> Vec<&str> {
    tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

/// Arguments of the right types for a listed tool, so that a test can call every one.
pub fn required_arguments(tool: &Value) -> Value {
    required_members(&tool["inputSchema"])
}

fn required_members(schema: &Value) -> Value {
    let sample = |name: &str, property: &Value| match property["type"].as_str() {
        _ if property["enum"].is_array() => property["enum"][0].clone(),
        Some("array") if property["items"]["type"] == "object" => json!([required_members(&property["items"])]),
        Some("array") => json!(["a"]),
        Some("integer") => json!(1),
        _ if name.to_lowercase().ends_with("sha256") => json!("0".repeat(64)),
        _ => json!("a"),
    };
    let names = schema["required"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    Value::Object(names.map(|name| (name.to_owned(), sample(name, &schema["properties"][name]))).collect())
}

#[test]
fn the_reference_page_is_current() {
    let page = repository().join("docs/tools.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&page, vaultgate_gateway::reference()).unwrap();
    }
    assert!(
        std::fs::read_to_string(page).unwrap() == vaultgate_gateway::reference(),
        "run: UPDATE_DOCS=1 cargo test reference"
    );
}

#[test]
fn the_list_is_small_flat_and_described() {
    let tools = App::new(&[]).client.tools();
    let size = json!(tools).to_string().len();
    assert!(size < 32_000, "{size}");
    let summary = |tool: &Value| {
        assert_eq!(tool["title"], tool["annotations"]["title"]);
        let schema = &tool["inputSchema"];
        let arguments = schema["properties"].as_object().unwrap().iter().map(|(name, property)| {
            assert!(property["description"].is_string() && !property["type"].is_array(), "{name}: {property}");
            assert!(
                !property.to_string().contains("\"$ref\"")
                    && (property["type"] != "array" || property["items"].is_object())
            );
            let star = if schema["required"].as_array().unwrap().contains(&json!(name)) { "*" } else { "" };
            format!("{name}{star}:{}", property["type"].as_str().unwrap_or("any"))
        });
        let hints = ["readOnly", "destructive", "idempotent", "openWorld"].into_iter();
        let hints: Vec<&str> =
            hints.filter(|hint| tool["annotations"][format!("{hint}Hint")].as_bool().unwrap()).collect();
        format!("{} {} {hints:?}\n  {}", tool["name"], tool["title"], arguments.collect::<Vec<_>>().join(" "))
    };
    assert_snapshot!(tools.iter().map(summary).collect::<Vec<_>>().join("\n"));
}

#[test]
fn read_only_and_disabled_tools_are_neither_listed_nor_callable() {
    let all = App::new(&[]).client.tools();
    let app = App::with(json!({"readOnly": true, "disabledTools": ["read-file"]}), &[]);
    let (reading, writing): (Vec<Value>, Vec<Value>) =
        all.into_iter().partition(|tool| tool["annotations"]["readOnlyHint"] == true);
    assert_eq!(
        names(&app.client.tools()),
        names(&reading).into_iter().filter(|name| *name != "read-file").collect::<Vec<_>>()
    );
    for name in names(&writing) {
        assert_eq!(app.refused(name, json!({})), "This account is read-only");
    }
    assert_eq!(app.refused("read-file", json!({"filename": "a"})), "Unknown tool: read-file");
    app.process.line_with("tool=create-note reason=read-only_user");
}

#[test]
fn a_call_that_does_not_fit_is_told_what_to_send() {
    let one = App::new(&[("a.md", "")]);
    let two = App::with(json!({"vaults": {"b": {"path": "~/vault"}, "a": {"path": "~/vault"}}}), &[]);
    assert_eq!(
        one.ok("read-note", json!({"filename": "a", "folder": null, "fromLine": 1.0, "toLine": 1e12, "unknown": 1})),
        ""
    );
    let messages = [
        one.refused("create-note", json!({"path": "a.md", "text": "x", "filename": null})),
        one.refused("read-note", json!({"vault": "other", "filename": "a"})),
        two.refused("create-folder", json!({"folder": "x"})),
        two.refused("rename-tag", json!({})),
        one.refused("edit-note", json!({"filename": "a", "operation": "insert"})),
        one.refused("search-vault", json!({"query": "a", "searchType": "all"})),
        one.refused("read-note", json!({"filename": 7})),
        one.refused("read-note", json!({"filename": "a", "outline": "yes"})),
        one.refused("read-note", json!({"filename": "a", "heading": "A", "occurrence": 1.5})),
        one.refused("list-notes", json!({"limit": 0})),
        one.refused("search-tags", json!({"tags": "a"})),
        one.refused("search-tags", json!({"tags": []})),
        one.refused("add-tags", json!({"files": ["a"], "tags": ["t"], "expectedMtime": "2026-09-20T10:15:00.000Z"})),
        one.refused("patch-note", json!({"filename": "a", "replacements": [{"oldText": "a"}]})),
        one.refused("patch-note", json!({"filename": "a", "replacements": [{"old": "a", "new": "b"}]})),
        one.refused("query-notes", json!({"where": "rating > 7"})),
        one.refused("query-notes", json!({"where": [{"field": "rating", "op": ">", "value": 7}]})),
    ];
    assert_snapshot!(messages.join("\n"));
    assert!(
        one.refused("read-note", json!({"filename": "a", "heading": "é".repeat(100_000)}))
            .starts_with("Heading not found: éé")
    );
}
