//! What a user of obsidian-mcp-brain relies on: its tools, its config file and its skills.

use std::fs;

use serde_json::{Value, json};

use crate::support::{App, Client, Home, repository};

/// Each tool with its arguments after `vault`. `*` is required and `F` is `filename* folder`.
const READING: &str = "list-vaults; get-setup-status; list-notes path; list-files path extension; list-tags path; \
    search-tags tags* path; new-notes since path; changed-notes since path; search-vault query* searchType path; \
    find-backlinks F; resolve-wikilink target*; read-note F outline heading occurrence; read-file F; query-graph question*";
const WRITING: &str = "create-note F content; edit-note F operation* content heading taskText checked occurrence expectedMtime; \
    delete-note F permanent expectedMtime; delete-file F permanent expectedMtime; \
    move-note F newFilename* newFolder expectedMtime; move-file F newFilename* newFolder expectedMtime; \
    create-folder folder*; create-file F content*; fetch-file F url* maxBytes timeoutMs; upload-file F size* sha256*; \
    replace-file F size* sha256* expectedSha256* expectedMtime*; add-tags files* tags* location expectedMtime; \
    remove-tags files* tags* location expectedMtime; rename-tag oldTag* newTag*; \
    set-frontmatter-field F field* value* expectedMtime; remove-frontmatter-field F field* expectedMtime";

#[test]
fn all_thirty_tools_are_there_and_a_read_only_server_lists_none_that_writes() {
    let (full, read_only) = (App::new(&[]).client.tools(), App::with(json!({"readOnly": true}), &[]).client.tools());
    let contract = READING.split("; ").map(|tool| (tool, true)).chain(WRITING.split("; ").map(|tool| (tool, false)));
    assert_eq!(contract.clone().count(), 30);
    for (declaration, reads) in contract {
        let declaration = declaration.replace(" F", " filename* folder");
        let (name, arguments) = declaration.split_once(' ').unwrap_or((&declaration, ""));
        let schema =
            &full.iter().find(|tool| tool["name"] == name).unwrap_or_else(|| panic!("no {name}"))["inputSchema"];
        let declared: Vec<&str> = schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        let expected = arguments.split_whitespace().map(|argument| argument.trim_end_matches('*'));
        let expected: Vec<&str> = (!arguments.is_empty()).then_some("vault").into_iter().chain(expected).collect();
        assert!(declared.starts_with(&expected), "{name}: {declared:?}");
        assert_eq!(
            schema["required"],
            Value::from_iter(arguments.split(' ').filter_map(|argument| argument.strip_suffix('*'))),
            "{name}"
        );
        assert_eq!(read_only.iter().any(|tool| tool["name"] == name), reads, "{name}");
    }
    assert!(read_only.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
}

#[test]
fn its_config_file_works_with_one_more_line() {
    let home = Home::new(&[("a.md", "text")]);
    let config = json!({
        "auth": {"mode": "open"},
        "mcpBaseUrl": "https://notes.example", "listenPort": home.port.to_string(), "listenHost": "127.0.0.1", "mcpPath": "/mcp",
        "denyPaths": ["/private/"], "denyBinaryPaths": ["**/*.pdf"], "graphifyQueryTimeoutMs": "60000",
        "fetchMaxBytes": 1e6, "readMaxBytes": 1000.5, "fetchTimeoutMs": 1000, "readNoteMaxChars": 100,
        "uploadMaxBytes": 1000, "uploadTtlSeconds": 60, "uploadStallSeconds": 5, "uploadNetworkPrefix": 24,
        "uploadTempDir": home.path("staging"), "trustedProxies": ["::1", "10.0.0.0/8"], "logFile": home.path("log"),
        "sessionTimeoutSeconds": 60, "trashRetentionDays": 0,
        "vaults": {"main": {"path": home.path("vault"), "denyPaths": ["x"], "denyBinaryPaths": ["y"], "trashRetentionDays": 7}},
    });
    fs::create_dir(home.path(".config")).unwrap();
    fs::write(home.path(".config/obsidian-mcp.json"), config.to_string()).unwrap();
    let server = home.run(&["up"]);
    server.line_with("is ready at https://notes.example/mcp");
    let client = Client::connect(&home.url(), None);
    let reserved = client
        .call("upload-file", json!({"vault": "main", "filename": "b", "size": 1, "sha256": "a".repeat(64)}))
        .unwrap();
    assert!(reserved[0].contains("URL: https://notes.example/up/") && reserved[0].contains("Valid for 60 seconds"));
}

#[test]
fn the_skills_are_those_that_the_server_names_and_have_its_version() {
    let (app, version, plugin) = (App::new(&[]), env!("CARGO_PKG_VERSION"), repository().join("deploy/plugin"));
    let status = app.ok("get-setup-status", json!({}));
    assert!(status.starts_with(&format!("vaultgate {version}.\n")));
    let named: Vec<&str> = status.lines().filter_map(|line| line.strip_prefix("- skill ")?.split(':').next()).collect();
    assert_eq!(named.len(), fs::read_dir(plugin.join("skills")).unwrap().count());
    for name in named {
        let skill = fs::read_to_string(plugin.join(format!("skills/{name}/SKILL.md"))).unwrap();
        assert!(
            skill.starts_with(&format!("---\nname: {name}\ndescription: "))
                && skill.contains(&format!("metadata:\n  version: \"{version}\"\n---"))
        );
    }
    let script = |name: &str| fs::read(plugin.join(format!("skills/{name}/scripts/{name}.sh"))).unwrap();
    assert!(script("upload-file") == script("replace-file"), "copy the script that you changed over the other");
    let read = |path: &str| serde_json::from_slice::<Value>(&fs::read(repository().join(path)).unwrap()).unwrap();
    let source = read(".claude-plugin/marketplace.json")["plugins"][0]["source"].as_str().unwrap().to_owned();
    assert_eq!(read(&format!("{source}/.claude-plugin/plugin.json"))["version"], version);
}
