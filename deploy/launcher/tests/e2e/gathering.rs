//! The tools that answer in one call, and daily notes.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::App;

const FILES: [(&str, &str); 7] = [
    (
        "Books/Books.md",
        "---\nsummary: What I read\n---\n[[Missing]] [[Salt#Nope]] [[Salt#Notes]] [[Salt#^gone]] [[Old/Moss]]\n",
    ),
    (
        "Books/Salt.md",
        "---\nrating: 9\nread: 2026-03-01\nauthor: [\"[[People/Ode|O]]\"]\ntags: [book]\n---\n# Notes\nFirst. It follows [[Moss]] closely. ![[map.png]]\n",
    ),
    (
        "Books/Moss.md",
        "\u{feff}---\r\nRating: 10\r\nread: 2025-12-31T22:00\r\ntags: book/long\r\n---\r\n- [ ] Lend it 📅 2026-04-01\r\n- [x] Buy it\r\n",
    ),
    (
        "Books/Reed.md",
        "---\nrating: \"2\"\nread:\n---\n```\n- [ ] not a task\n```\n- [ ] Find it #errand 📅 2026-05-01\n",
    ),
    ("People/Ode.md", "Wrote things. The best is [[Salt]], by far. More.\n"),
    ("map.png", "png"),
    ("Lone.md", "order 66, order 7\n"),
];

#[test]
fn notes_are_filtered_and_sorted_by_typed_properties() {
    let app = App::new(&FILES);
    let matching = |field: &str, op: &str, value: Value| {
        let paths =
            app.paths("query-notes", json!({"path": "Books", "where": [{"field": field, "op": op, "value": value}]}));
        paths.iter().filter_map(|path| path.strip_prefix("Books/")?.strip_suffix(".md")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(matching("rating", "greater", json!(8.5)), "Moss Salt");
    assert_eq!(matching("rating", "less", json!("10")), "Reed Salt");
    assert_eq!(matching("rating", "not", json!(9)), "Books Moss Reed");
    assert_eq!(matching("read", "before", json!("2026-01-01")), "Moss");
    assert_eq!(matching("read", "after", json!("2025-12-31")), "Salt");
    assert_eq!(matching("read", "exists", json!(false)), "Books Reed");
    assert_eq!(matching("author", "equals", json!("ode")), "Salt");
    assert_eq!(matching("summary", "contains", json!("READ")), "Books");
    assert_eq!(
        app.all("query-notes", json!({"tags": ["book"], "sort": "-rating", "fields": ["rating", "read"], "limit": 1})),
        "path\trating\tread\nBooks/Moss.md\t10\t2025-12-31T22:00\n(More results: call again with offset 1)\n2 in all"
    );
    app.refused("query-notes", json!({"where": [{"field": "read", "op": "before", "value": 2026}]}));
    app.ok("set-frontmatter-field", json!({"filename": "Books/Reed", "field": "read", "value": "soon"}));
    let newest = app.paths(
        "query-notes",
        json!({"sort": "-read", "where": [{"field": "file.path", "op": "contains", "value": "books/"}]}),
    );
    assert_eq!(newest, ["path", "Books/Salt.md", "Books/Moss.md", "Books/Reed.md", "Books/Books.md"]);
    assert!(
        app.refused("query-notes", json!({"where": [{"field": "read", "op": "before", "value": "May"}]}))
            .contains("send a day")
    );
}

#[test]
fn each_gives_what_it_says() {
    let app = App::new(&FILES);
    let results = [
        app.all("read-notes", json!({"files": ["Lone", "Nope", "People/Ode", "Lone.md"]})),
        app.all("get-context", json!({"filename": "Books/Salt"})),
        app.all("get-context", json!({"query": "wrote", "depth": 2})),
        app.all("describe-vault", json!({})).split("Today's").next().unwrap().into(),
        app.all("list-checkboxes", json!({})),
        app.all("list-checkboxes", json!({"dueBefore": "2026-05-01"})),
        app.all("list-checkboxes", json!({"tags": ["errand"]})),
        app.all("list-checkboxes", json!({"status": "done", "tags": ["book"]})),
        app.all("check-links", json!({})),
        app.all("check-links", json!({"kind": "orphans"})),
        app.all("search-vault", json!({"query": r"ORDER \d{2},", "regex": true})),
        app.refused("search-vault", json!({"query": "(a", "regex": true})),
    ];
    assert_snapshot!(results.join("\n--\n"));
}

#[test]
fn no_result_exceeds_its_budget() {
    let name = |number| format!("{} {number}", "Folder/A long name".repeat(5));
    let text = |number| {
        format!(
            "---\np{number}: {}\n---\n- [ ] {} [[Hub]] [[Gone {number}]] #t{number}\n",
            "v".repeat(600),
            "é😀 ".repeat(100)
        )
    };
    let hub: String = (0..400).map(|number| format!("[[{}]]\n", name(number))).collect();
    let files: Vec<_> =
        (0..400).map(|number| (name(number) + ".md", text(number))).chain([("Hub.md".into(), hub)]).collect();
    let app = App::new(&files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    for (tool, arguments, budget) in [
        ("get-context", json!({"filename": "Hub", "depth": 3}), 12_000),
        ("get-context", json!({"query": "long", "maxChars": 2000}), 2000),
        ("read-notes", json!({"files": (0..100).map(name).collect::<Vec<_>>()}), 45_000),
        ("read-notes", json!({"files": ["Hub", name(1)], "maxChars": 1000}), 1000),
        ("query-notes", json!({"limit": 1000, "fields": ["file.mtime", "p1"]}), 45_000),
        ("list-checkboxes", json!({"limit": 1000}), 45_000),
        ("check-links", json!({"limit": 1000}), 45_000),
        ("move-note", json!({"filename": "Hub", "newFilename": "Centre", "dryRun": true}), 45_000),
    ] {
        let width = app.client.call(tool, arguments).unwrap().concat().encode_utf16().count();
        assert!((budget / 3..=budget).contains(&width), "{tool}: {width}");
    }
}

#[test]
fn a_daily_note_follows_obsidians_settings() {
    let app = App::new(&[
        (
            ".obsidian/daily-notes.json",
            "\u{feff}{\"folder\": \"Days/\", \"format\": \"YYYY/MMM Do [at] ddd\", \"template\": \"Templates/Day\"}",
        ),
        ("Templates/Day.md", "# {{title}}\n{{date}} {{date:dddd, [week] W}} {{other}}\n"),
    ]);
    let (path, text) = ("Days/2026/Mar 1st at Sun.md", "# Mar 1st at Sun\n2026-03-01 Sunday, week 9 {{other}}\n");
    assert_eq!(
        app.all("daily-note", json!({"date": "2026-03-01"})),
        format!("Created: {path}\nLast-Modified: TIME\nChange: 1\n{text}")
    );
    assert_eq!(app.ok("daily-note", json!({"date": "2026-03-01", "append": "- rain"})), format!("Appended to: {path}"));
    assert_eq!(app.read(path).trim_end(), format!("{text}- rain"));
    assert!(app.refused("daily-note", json!({"date": "01/03/2026"})).contains("send a day"));
    app.write(".obsidian/daily-notes.json", r#"{"folder": "../out"}"#);
    app.refused("daily-note", json!({}));
}
