//! Listing and reading.

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{App, Home};

#[test]
fn listings_are_sorted_by_code_point_and_narrowed_by_whole_folders() {
    let home = Home::new(&[
        ("b.MD", ""),
        ("a/x.md", "é"),
        ("a/p.JPG", ""),
        ("a b/y.md", ""),
        ("Z.md", ""),
        ("LICENSE", ""),
        ("n\nl.md", ""),
    ]);
    File::open(home.in_vault("a/x.md"))
        .unwrap()
        .set_modified(UNIX_EPOCH + Duration::from_micros(1_789_899_300_000_600))
        .unwrap();
    let app = home.configure(json!({})).up();

    assert_eq!(app.paths("list-notes", json!({})), ["Z.md", "a b/y.md", "a/x.md", "b.MD", "n\\nl.md"]);
    assert_eq!(app.ok("list-notes", json!({"path": "/a/"})), "a/x.md\t2026-09-20T10:15:00.001Z");
    assert_eq!(app.ok("list-files", json!({"path": "a", "extension": "m?"})), "a/x.md\t2026-09-20T10:15:00.001Z\t2");
    assert_eq!(app.paths("list-files", json!({"extension": "jp*g"})), ["a/p.JPG"]);
    assert_eq!(app.paths("list-files", json!({"extension": "*"})).len(), 7);
    assert_eq!(app.ok("list-files", json!({"extension": "pdf"})), "No files with extension \"pdf\" found");
    assert_eq!(app.ok("list-files", json!({"path": "missing"})), "No files found");
    assert!(app.refused("list-files", json!({"extension": ".pdf"})).starts_with("Invalid extension"));
    assert!(app.refused("list-notes", json!({"extension": "md"})).contains("list-files"));

    for (since, found) in [("2026-09-20", 1), ("2026-09-20T12:15:00.001+02:00", 1), ("2026-09-20 10:15:01", 0)] {
        assert_eq!(app.paths("changed-notes", json!({"since": since, "path": "a"})).len(), found, "{since}");
    }
    assert_eq!(app.refused("new-notes", json!({"since": "01/02/2026"})), "Invalid since timestamp: 01/02/2026");
}

#[test]
fn an_edit_does_not_make_a_note_new() {
    let mut app = App::new(&[("old.md", "")]);
    let append = json!({"filename": "old", "operation": "append", "content": "x"});
    // Each write takes the mtime at least a millisecond further, past the clock's coarse ticks.
    (0..30).for_each(|_| drop(app.ok("edit-note", append.clone())));
    let since = app.mtime("old");
    (0..30).for_each(|_| drop(app.ok("edit-note", append.clone())));
    app.ok("move-note", json!({"filename": "old", "newFilename": "moved"}));
    app.crash_and_restart();
    assert_eq!(app.paths("changed-notes", json!({"since": since})), ["moved.md"]);
    assert_eq!(app.ok("new-notes", json!({"since": since})), "No notes found");
    assert_eq!(app.paths("new-notes", json!({})), ["moved.md"]);
}

#[test]
fn every_long_list_fits_and_its_pages_add_up() {
    let home = Home::new(&[("T.md", "")]);
    let name = |n: usize| format!("{n:03} {}.md", "🍅".repeat(55));
    (0..450).for_each(|n| home.write(&name(n), format!("#t [[T]] needle {}", "é".repeat(300))));
    let app = home.configure(json!({})).up();

    for (tool, mut arguments) in [
        ("list-notes", json!({})),
        ("list-files", json!({})),
        ("changed-notes", json!({})),
        ("search-tags", json!({"tags": ["t"]})),
        ("search-vault", json!({"query": "NEEDLE"})),
        ("search-notes", json!({"query": "needle", "limit": 1000})),
        ("find-backlinks", json!({"filename": "T"})),
    ] {
        let (mut all, mut pages) = (String::new(), 0);
        loop {
            let page = app.ok(tool, arguments.clone());
            assert!(page.encode_utf16().count() < 45_000, "{tool}");
            (all, pages) = (all + &page + "\n", pages + 1);
            let Some((_, offset)) = page.rsplit_once("(More results: call again with offset ") else { break };
            arguments["offset"] = offset.trim_end_matches(')').parse::<u32>().unwrap().into();
        }
        assert!(pages > 1 && (0..450).all(|n| all.matches(&name(n)).count() == 1), "{tool}");
    }
    assert_eq!(
        app.ok("changed-notes", json!({"limit": 1, "offset": 7})),
        name(7) + "\n(More results: call again with offset 8)"
    );
}

#[test]
fn a_note_can_be_read_in_parts() {
    let text = "\u{feff}---\nk: v\n---\n# A 🍅\none\n\n## B\ntwo\n\n\nB\n==\nthree\n";
    let app =
        App::with(json!({"readNoteMaxChars": 20}), &[("n.md", text), ("line.md", &"x".repeat(21)), ("t.txt", "# T")]);
    let read = |mut arguments: Value| {
        arguments["filename"] = arguments.get("filename").unwrap_or(&json!("n")).clone();
        app.client.call("read-note", arguments.clone()).map_or_else(
            |error| format!("{arguments} fails: {error}"),
            |items| format!("{arguments} gives: {:?}", items[0]),
        )
    };
    let answers = [
        json!({}),
        json!({"outline": true}),
        json!({"heading": "B", "occurrence": 1}),
        json!({"heading": "A 🍅"}),
        json!({"fromLine": 4, "toLine": 5}),
        json!({"fromLine": 12, "toLine": 99}),
        json!({"toLine": 1}),
        json!({"fromLine": 1}),
        json!({"fromLine": 14}),
        json!({"fromLine": 2, "toLine": 1}),
        json!({"outline": true, "heading": "B"}),
        json!({"occurrence": 1}),
        json!({"heading": " "}),
        json!({"filename": "line"}),
        json!({"filename": "t.txt"}),
        json!({"filename": "t.txt", "outline": true}),
    ];
    assert_snapshot!(answers.map(read).join("\n"));
}

#[test]
fn a_file_comes_as_an_image_or_a_resource() {
    let (app, bytes) =
        (App::with(json!({"readMaxBytes": 600_000}), &[("d/a b#é.pdf", "abc")]), [0xff, 0, 7].repeat(200_000));
    app.write("p.PNG", &bytes);
    app.write("big.bin", [0; 600_001]);
    let read = |path: &str| app.client.call("read-file", json!({"filename": path})).unwrap();
    let parsed = |item: &str| serde_json::from_str::<Value>(item).unwrap();

    let pdf = read("d/a b#é.pdf");
    assert_eq!(pdf[0], "d/a b#é.pdf (3 bytes, application/pdf)");
    assert_eq!(
        parsed(&pdf[1])["resource"],
        json!({"uri": "file:///d/a%20b%23%C3%A9.pdf", "mimeType": "application/pdf", "blob": "YWJj"})
    );
    assert_eq!(pdf[2], "sha256: ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert!(
        parsed(&read("p.PNG")[1])
            == json!({"type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(bytes)})
    );
    let too_large = app.refused("read-file", json!({"filename": "big.bin"}));
    assert!(
        too_large.starts_with("File is 600001 bytes, which exceeds the 600000-byte read limit: big.bin (sha256 "),
        "{too_large}"
    );
    assert_eq!(app.refused("read-file", json!({"filename": "d"})), "Not a regular file: d");
}

#[test]
fn backlinks_are_links_that_resolve_or_would() {
    let app = App::new(&[
        ("a/N.md", "[[N]]"),
        ("a/s.md", "[[N]] [[Wish]] ![[lost.webm]]"),
        ("b/N.md", ""),
        ("b/s.md", "[[n]]"),
        ("c.canvas", r#"{"nodes":[{"file":"a/N.md"}]}"#),
    ]);
    let backlinks = |path: &str| app.paths("find-backlinks", json!({"filename": path}));
    assert_eq!(backlinks("a/N"), ["a/s.md", "c.canvas"]);
    assert_eq!(backlinks("B/n.md"), ["b/s.md"]);
    assert_eq!([backlinks("Wish"), backlinks("lost.webm")], [["a/s.md"], ["a/s.md"]]);
    assert_eq!(backlinks("N"), [""; 0]);
}

#[test]
fn one_bad_file_stops_nothing() {
    let home = Home::new(&[("good.md", "needle #t"), ("yaml.md", "---\n{[\n---\nneedle"), ("dir.md/inner.md", "")]);
    home.write("binary.md", b"\xff\xfd\0needle\x80");
    File::create(home.in_vault("huge.md")).unwrap().set_len(5 << 30).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(home.in_vault("pipe.md")).status().unwrap().success());
    std::os::unix::fs::symlink("loop.md", home.in_vault("loop.md")).unwrap();
    let server = home.configure(json!({})).up();

    server.process.line_with("'huge.md' is listed, but cannot be searched");
    assert_eq!(
        server.paths("list-notes", json!({})),
        ["binary.md", "dir.md/inner.md", "good.md", "huge.md", "yaml.md"]
    );
    assert_eq!(server.paths("search-vault", json!({"query": "needle"})), ["binary.md", "good.md", "yaml.md"]);
    assert_eq!(server.paths("search-notes", json!({"query": "needle"})).len(), 3);
    assert_eq!(
        server.client.call("read-note", json!({"filename": "pipe.md"})).unwrap_err(),
        "Not a regular file: pipe.md"
    );
    assert!(server.client.call("read-note", json!({"filename": "huge"})).unwrap_err().contains("read limit"));
    std::fs::remove_file(server.in_vault("huge.md")).unwrap();
}

#[test]
fn a_huge_tag_or_run_of_spaces_neither_floods_a_list_nor_stalls_the_index() {
    let canvas = json!({"nodes": [{"text": format!("x{}[[a]]", " ".repeat(1_000_000))}]}).to_string();
    let app = App::new(&[("a.md", &format!("#ok #{}", "x".repeat(100_000))), ("c.canvas", &canvas)]);
    assert_eq!(app.ok("list-tags", json!({})), "ok");
    assert_eq!(app.paths("find-backlinks", json!({"filename": "a"})), ["c.canvas"]);
}
