//! patch-note, move-folder and dry runs.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{App, file_map};

#[test]
fn a_patch_changes_only_its_spans_or_nothing() {
    let app = App::new(&[("a.md", "\u{feff}one\r\ntwo two\r\naaa\r\n")]);
    let patch = |replacements| json!({"filename": "a", "replacements": replacements});
    let mut stale = patch(json!([{"oldText": "one", "newText": "1"}]));
    stale["expectedMtime"] = "2020-01-01T00:00:00.000Z".into();
    assert!(app.refused("patch-note", stale).contains(&app.mtime("a")));
    let refusals = [
        json!([{"oldText": "one", "newText": "1"}, {"oldText": "two", "newText": "2"}, {"oldText": "six", "newText": ""}]),
        json!([{"oldText": "one\ntwo", "newText": "1"}, {"oldText": "two two", "newText": "2"}]),
        json!([{"oldText": "aa", "newText": "b"}, {"oldText": "", "newText": "b"}]),
    ];
    assert_snapshot!(refusals.map(|replacements| app.refused("patch-note", patch(replacements))).join("\n"));
    app.ok("patch-note", patch(json!([{"oldText": "one\n", "newText": "two\n$1\n"}, {"oldText": "two", "newText": "2", "expectedMatches": 2}])));
    assert_eq!(app.read("a.md"), "\u{feff}two\r\n$1\r\n2 2\r\naaa\r\n");
}

const FILES: [(&str, &str); 4] = [
    ("A/one.md", "[t](../top.md) [s](Sub/two.md) #old\n"),
    ("A/Sub/two.md", "![[A/pic.png]]\n"),
    ("A/pic.png", "png"),
    ("top.md", "[[one]] [[A/Sub/two]]\n"),
];

#[test]
fn a_folder_moves_with_its_links() {
    let app = App::new(&FILES);
    app.refused("move-folder", json!({"folder": "A", "newFolder": "A/Sub/In"}));
    app.refused("move-folder", json!({"folder": "Missing", "newFolder": "B"}));
    assert_eq!(app.ok("move-folder", json!({"folder": "A", "newFolder": "X/Y"})), "Moved: A → X/Y (3 file(s))");
    assert_eq!(
        app.files(),
        file_map(&[
            ("X/Y/one.md", "[t](../../top.md) [s](Sub/two.md) #old\n"),
            ("X/Y/Sub/two.md", "![[X/Y/pic.png]]\n"),
            ("X/Y/pic.png", "png"),
            ("top.md", "[[one]] [[X/Y/Sub/two]]\n"),
        ])
    );
    assert!(!app.in_vault("A").exists());
}

#[test]
fn a_dry_run_shows_the_diff_and_writes_nothing() {
    let app = App::new(&FILES);
    let results = [
        app.all("move-note", json!({"filename": "A/one", "newFilename": "first", "dryRun": true})),
        app.all("move-file", json!({"filename": "A/pic.png", "newFilename": "A/shot.png", "dryRun": true})),
        app.all("move-folder", json!({"folder": "A/Sub", "newFolder": "B", "dryRun": true})),
        app.all("rename-tag", json!({"oldTag": "old", "newTag": "new", "dryRun": true})),
        app.all(
            "patch-note",
            json!({"filename": "top", "replacements": [{"oldText": "one", "newText": "1"}], "dryRun": true}),
        ),
    ];
    assert_snapshot!(results.join("--\n"));
    assert_eq!((app.files(), app.ok("list-changes", json!({}))), (file_map(&FILES), "No changes found".into()));
}
