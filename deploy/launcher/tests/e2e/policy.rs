//! What must stay closed, whichever tool asks and even if the gateway is taken over.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use tonic::Code;
use tonic::transport::Endpoint;
use vaultgate_proto::piece::Kind;
use vaultgate_proto::vault_service_client::VaultServiceClient;
use vaultgate_proto::{Caller, CreateNoteRequest, NewFile, Piece, ReadNoteRequest, Role, UploadFileRequest};

use crate::support::{App, Home, files_in};

const SECRET: &str = "---\ntags: [SECRETTAG, shared]\n---\n# SECRETHEAD\nSECRETTEXT walrus [[open]]\n";

fn guarded(keys: Value) -> App {
    let home = Home::new(&[
        ("open.md", "walrus #shared\n"),
        ("Private/SECRETNAME.md", SECRET),
        ("Private/x.md", SECRET),
        (".git/x.md", SECRET),
    ]);
    fs::create_dir(home.path("outside")).unwrap();
    fs::write(home.path("outside/x.md"), SECRET).unwrap();
    for (target, link) in [("../outside", "out"), ("Private", "in"), ("Private/x.md", "x.md"), ("../outside", ".trash")]
    {
        symlink(target, home.in_vault(link)).unwrap();
    }
    home.configure(keys).up()
}

/// Arguments for any tool, so that a new one is covered without anyone remembering.
fn aimed_at(tool: &Value, folder: &str, as_destination: bool) -> Value {
    let file = format!("{folder}/x.md");
    let mut arguments = json!({
        "filename": if as_destination { "open.md" } else { &file },
        "newFilename": if as_destination { &file } else { "moved.md" },
        "files": [file], "target": file, "query": "walrus", "tags": ["shared"], "oldTag": "SECRETTAG", "newTag": "t",
        "size": 1, "sha256": "a".repeat(64), "expectedSha256": "b".repeat(64), "url": "http://127.0.0.1:1", "question": "q",
        "operation": "append", "content": "YQ==", "field": "k", "value": 1, "since": "2000-01-01", "searchType": "both",
        "replacements": [{"oldText": "walrus", "newText": "x"}], "instruction": "x", "id": file, "status": "failed", "change": 1,
    });
    if tool["name"] == "replace-file" {
        arguments["expectedMtime"] = "2001-01-01T00:00:00.000Z".into();
    }
    if tool["name"] == "move-folder" {
        (arguments["folder"], arguments["newFolder"]) = (folder.into(), "Moved".into());
    }
    if !as_destination {
        arguments[if tool["name"] == "create-folder" { "folder" } else { "path" }] = folder.into();
    }
    arguments
}

#[test]
fn no_tool_reaches_a_denied_hidden_linked_or_outside_file() {
    let app = guarded(json!({"denyPaths": ["private"]}));
    for tool in app.client.tools() {
        let name = tool["name"].as_str().unwrap();
        let takes_destination = tool["inputSchema"]["properties"]["newFilename"].is_object();
        for folder in ["Private", "PRIVATE", "a/../private", ".git", "../outside", "out", "in", ".trash"] {
            app.write(".obsidian/daily-notes.json", json!({"folder": folder, "format": "[x]"}).to_string());
            let before = (app.files(), files_in(&app.path("outside")));
            for as_destination in [false, true].into_iter().take(1 + usize::from(takes_destination)) {
                let answer = format!("{:?}", app.client.call(name, aimed_at(&tool, folder, as_destination)));
                assert!(!answer.replace("'SECRETTAG' →", "").contains("SECRET"), "{name} in {folder}: {answer}");
                assert!(
                    !answer.contains("reserved") && !answer.contains("Precondition"),
                    "{name} in {folder}: {answer}"
                );
                assert!((app.files(), files_in(&app.path("outside"))) == before, "{name} in {folder} wrote");
            }
        }
    }
    assert!(app.refused("read-note", json!({"filename": "x"})).starts_with("Access denied"));
    assert!(app.refused("delete-note", json!({"filename": "open"})).starts_with("Access denied"));
}

#[test]
fn a_denied_note_shows_in_no_list_search_or_suggestion() {
    let app = guarded(json!({"denyPaths": ["private"]}));
    for tool in ["list-notes", "list-files", "new-notes", "changed-notes"] {
        assert_eq!(app.paths(tool, json!({})), ["open.md"]);
    }
    for (tool, arguments, expected) in [
        ("list-tags", json!({}), "shared"),
        ("search-tags", json!({"tags": ["shared"]}), "open.md"),
        ("search-notes", json!({"query": "SECRETTEXT OR secrettxet OR file:secret"}), "No results found"),
        ("search-vault", json!({"query": "secret", "searchType": "both"}), "No results found"),
        ("find-backlinks", json!({"filename": "open"}), "No backlinks found"),
        ("resolve-wikilink", json!({"target": "SECRETNAME"}), "No file resolves wikilink target: SECRETNAME"),
    ] {
        assert_eq!(app.ok(tool, arguments), expected);
    }
    assert!(!app.refused("read-note", json!({"filename": "secretnam"})).contains("Private"));
}

#[test]
fn a_refusal_is_the_same_whether_or_not_the_file_exists() {
    let app = guarded(json!({"denyPaths": ["private", "Diary"]}));
    app.process.line_with("denyPaths: 'Diary' matches nothing");
    for name in ["x.md", "absent.md"] {
        let path = format!("Private/{name}");
        assert_eq!(
            app.refused("read-note", json!({"filename": path})),
            format!("Access denied: '{path}' is restricted")
        );
        let moves = [json!({"filename": path, "newFilename": "a"}), json!({"filename": "open", "newFilename": path})];
        let expected = ["source", "destination"].map(|role| format!("Access denied: {role} '{path}' is restricted"));
        assert_eq!(moves.map(|arguments| app.refused("move-note", arguments)), expected);
    }
    assert_eq!(app.refused("list-notes", json!({"path": "private"})), "Access denied");
}

#[test]
fn leaving_out_md_does_not_get_round_a_rule_for_one_note() {
    let app = App::with(json!({"denyPaths": ["Diary.md"]}), &[("Diary.md", SECRET), ("a.md", "")]);
    for (tool, arguments) in [
        ("read-note", json!({"filename": "Diary"})),
        ("create-note", json!({"filename": "diary"})),
        ("add-tags", json!({"files": ["a", "Diary"], "tags": ["t"]})),
        ("move-note", json!({"filename": "a", "newFilename": "Diary"})),
    ] {
        assert!(app.refused(tool, arguments).starts_with("Access denied"), "{tool}");
    }
}

#[test]
fn the_vault_service_does_not_trust_the_gateway() {
    for (read_only, role) in [(true, Role::Full), (false, Role::ReadOnly)] {
        let app = guarded(json!({"denyPaths": ["private"], "readOnly": read_only}));
        let (before, caller) = (app.files(), Caller { role: role.into(), ..Caller::default() });
        let socket = format!("unix:{}", app.path("state/run/grpc").display());
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let mut vault = VaultServiceClient::new(Endpoint::from_shared(socket).unwrap().connect_lazy());
            let read = |path: &str| ReadNoteRequest { filename: path.into(), ..Default::default() };
            assert!(vault.read_note(caller.request(read("open.md"))).await.is_ok());
            assert_eq!(vault.read_note(read("open.md")).await.unwrap_err().code(), Code::InvalidArgument);
            for path in ["Private/x.md", "../outside/x.md", "out/x.md", ".git/x.md"] {
                assert_eq!(
                    vault.read_note(caller.request(read(path))).await.unwrap_err().code(),
                    Code::PermissionDenied
                );
            }
            let upload = UploadFileRequest { filename: "a.bin".into(), size: 1, sha256: "a".repeat(64), folder: None };
            assert_eq!(vault.upload_file(caller.request(upload)).await.unwrap_err().code(), Code::PermissionDenied);
            let first = Piece { kind: Some(Kind::NewFile(NewFile { filename: "a.bin".into(), ..Default::default() })) };
            let pieces = tonic::codegen::tokio_stream::iter([first]);
            assert_eq!(vault.receive(caller.request(pieces)).await.unwrap_err().code(), Code::PermissionDenied);
            let create = CreateNoteRequest { filename: "new.md".into(), ..Default::default() };
            assert_eq!(vault.create_note(caller.request(create)).await.unwrap_err().code(), Code::PermissionDenied);
        });
        assert_eq!(app.files(), before);
    }
}
