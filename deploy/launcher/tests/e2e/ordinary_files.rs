//! Notes and settings as people and Windows programs really save them give what clean ones do.

use std::fs;

use serde_json::json;

use crate::support::{App, Home};

const NOTE: &str = "---\ntags:\n  - trip\ndue: 2026-09-02\n---\n# Café\n[[Home]] 東京 #été\n- [ ] pack 📅 2026-09-02\n";

type Save = fn(&str) -> Vec<u8>;

const WAYS: [(&str, Save); 4] = [
    ("plain", |text| text.into()),
    ("BOM and CRLF", |text| on_windows(text).into()),
    ("UTF-16 LE", |text| on_windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ("UTF-16 BE", |text| on_windows(text).encode_utf16().flat_map(u16::to_be_bytes).collect()),
];

fn on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[test]
fn every_way_of_saving_is_read_and_edited_alike_and_kept() {
    for (way, save) in WAYS {
        let home = Home::new(&[("Home.md", ""), ("Días/x.md", "")]);
        home.write("Note.MD", save(NOTE));
        home.write("Kept.md", save("---\ncity: 上海\nai-access: read-only\n---\n"));
        home.write("T/Day.md", save("# {{title}}\n"));
        home.write(".obsidian/daily-notes.json", save(r#"{"folder": "días\\", "template": "T\\Day"}"#));
        let app = home.configure(json!({})).up();

        for (tool, arguments) in [
            ("search-notes", json!({"query": "cafe 東京"})),
            ("search-vault", json!({"query": "CAFÉ"})),
            ("search-tags", json!({"tags": ["trip", "été"]})),
            ("find-backlinks", json!({"filename": "Home"})),
            ("list-checkboxes", json!({"dueBefore": "2026-09-03"})),
        ] {
            assert_eq!(app.paths(tool, arguments), ["Note.MD"], "{tool}, {way}");
        }
        assert_eq!(
            app.all("read-note", json!({"filename": "Note"})).replace('\r', ""),
            format!("{NOTE}\nLast-Modified: TIME")
        );

        assert!(app.ok("read-note", json!({"filename": "Kept"})).contains("上海"), "{way}");
        app.ok("move-note", json!({"filename": "Home", "newFilename": "Città"}));
        app.ok("rename-tag", json!({"oldTag": "trip", "newTag": "tour"}));
        app.ok("patch-note", json!({"filename": "Note", "replacements": [{"oldText": "東京", "newText": "🍅"}]}));
        app.ok("edit-note", json!({"filename": "Note", "operation": "append", "content": "end\n"}));
        let edited = NOTE.replace("Home", "Città").replace("trip", "tour").replace("東京", "🍅") + "end\n";
        assert_eq!(fs::read(app.in_vault("Note.MD")).unwrap(), save(&edited), "{way}");
        app.ok("daily-note", json!({"date": "2026-09-02"}));
        assert_eq!(app.read("Días/2026-09-02.md").trim_end(), "# 2026-09-02");
    }
}

#[test]
fn a_hidden_note_and_its_attachment_are_hidden_however_it_is_saved() {
    let text = "---\nai-access: hidden\n---\n![[é.png]]\n";
    let without_bom = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin_1 = text.chars().map(|c| c as u8).collect();
    let spellings = [("-a", "_A"), ("-a", " a"), ("-a", "–a"), ("![[é.png]]", r"![](img\é.png)")];
    let respelt = spellings.map(|(old, new)| text.replace(old, new).into_bytes());
    let app = App::new(&[("img/é.png", "picture")]);
    for bytes in WAYS.map(|(_, save)| save(text)).into_iter().chain([without_bom, latin_1]).chain(respelt) {
        app.write("a.md", "---\nai_access: yes\n---\n![[é.png]]");
        crate::support::eventually(|| app.paths("find-backlinks", json!({"filename": "img/é.png"})) == ["a.md"]);
        app.write("a.md", &bytes);
        for file in ["a.md", "img/é.png"] {
            assert!(app.refused("read-file", json!({"filename": file})).starts_with("Access denied"), "{bytes:?}");
        }
    }
}

#[test]
fn a_query_reads_clear_days_and_tells_of_the_rest() {
    let days =
        ["2026/9/2", "2.9.2026", "Sep 2, 2026", "02/09/2026", "[broken"].map(|day| format!("---\ndue: {day}\n---\n"));
    let names = ["a.md", "b.md", "c.md", "d.md", "e.md"];
    let app = App::new(&Vec::from_iter(names.into_iter().zip(days.iter().map(String::as_str))));
    let before = |field: &str| {
        app.all("query-notes", json!({"where": [{"field": field, "op": "before", "value": "2026-09-03"}]}))
    };
    let rows = "path\tdue\na.md\t2026/9/2\nb.md\t2.9.2026\nc.md\tSep 2, 2026\n3 in all\n";
    assert!(
        before("due").starts_with(&format!("{rows}2 note(s), such as d.md, could not be judged")),
        "{}",
        before("due")
    );
    assert!(before("deu").contains("None of these notes has the property deu."));
}

#[test]
fn setting_and_then_removing_a_property_and_a_tag_changes_nothing() {
    let texts =
        ["", "body", "---\n---\n", "---\ntags:\n---\n", "---\ntags: one\n---\nx\n\n", "---\r\nk: v # why\r\n---\r\n"];
    let names = Vec::from_iter((0..texts.len()).map(|number| format!("{number}.md")));
    let app = App::new(&Vec::from_iter(names.iter().map(String::as_str).zip(texts)));
    let before = app.files();
    for (name, location) in names.iter().flat_map(|name| [(name, "frontmatter"), (name, "both")]) {
        let tag = json!({"files": [name], "tags": ["new"], "location": location});
        app.ok("set-frontmatter-field", json!({"filename": name, "field": "seen", "value": 1}));
        assert!(app.ok("add-tags", tag.clone()).starts_with("Updated"));
        app.ok("remove-frontmatter-field", json!({"filename": name, "field": "seen"}));
        app.ok("remove-tags", tag);
        assert_eq!(app.files(), before);
    }

    // What an editor has written meanwhile stays.
    app.ok("add-tags", json!({"files": ["1.md"], "tags": ["new"]}));
    app.write("1.md", app.read("1.md").replace("tags:", "# mine\ntags:"));
    app.ok("remove-tags", json!({"files": ["1.md"], "tags": ["new"]}));
    assert_eq!(app.read("1.md"), "---\n# mine\ntags: []\n---\nbody");
}
