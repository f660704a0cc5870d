use serde_json::json;

use crate::support::App;

#[test]
fn exact_search_gives_lines_and_then_names() {
    let long = format!("{} CAFÉ {}", "a".repeat(2000), "b".repeat(2000));
    let app = App::new(&[
        ("b.md", "\u{feff}---\r\nk: café\r\n---\r\n  Cafe\u{301}, café \r\n"),
        ("Café/a.md", "cafe"),
        ("c.txt", "café"),
        ("long.md", &long),
    ]);
    let found = app.ok("search-vault", json!({"query": "café", "searchType": "both"}));
    let lines: Vec<&str> = found.lines().collect();
    assert_eq!([lines[0], lines[1], lines[3]], ["b.md:2: k: café", "b.md:4: Cafe\u{301}, café", "Café/a.md"]);
    assert!(lines[2].starts_with("long.md:1: …a") && lines[2].contains(" CAFÉ ") && lines[2].len() < 1100);
    assert_eq!(app.ok("search-vault", json!({"query": "e", "path": "Café"})), "Café/a.md:1: cafe");
    assert_eq!(app.refused("search-vault", json!({"query": ""})), "query is required");
}

#[test]
fn the_query_language() {
    let app = App::new(&[
        ("Food/Apple pie.md", "Baking green apples in a crème brûlée dish. #sweet/warm"),
        ("Food/Salad.md", "Green leaves and one apple, on Straße 5."),
        ("Trips/Tokyo.md", "東京の天気は晴れ。京都にも行く。서울에서 ภาษาไทยง่าย 🍣 Привет, ёжик pdf2img"),
    ]);
    let (pie, salad, tokyo) = ("Food/Apple pie.md", "Food/Salad.md", "Trips/Tokyo.md");
    for (query, expected) in [
        ("APPLES green", &[pie, salad][..]),
        ("baked creme brulee", &[pie]),
        ("strasse", &[salad]),
        ("\"green apple\"", &[pie]),
        ("“apple green”", &[]),
        ("apple -leaves", &[pie]),
        ("apple -\"green apple\"", &[salad]),
        ("apple leaves OR 東京", &[salad, tokyo]),
        ("apple tag:#Sweet", &[pie]),
        ("-tag:sweet path:food/", &[salad]),
        ("file:\"apple p\"", &[pie]),
        ("天気", &[tokyo]),
        ("東京都", &[tokyo]),
        ("\"東京都\"", &[]),
        ("서울 ไทย 🍣 ежик img pdf2img", &[tokyo]),
        ("leavs grene", &[salad]),
        ("apple zebra", &[]),
        ("(leaves* AND: \"one [apple^2 OR OR -", &[]),
        ("leaves) {green}^ \"one apple", &[salad]),
        ("???", &[]),
    ] {
        let mut found = app.paths("search-notes", json!({"query": query}));
        found.sort();
        assert_eq!(found, expected, "{query}");
    }
    assert_eq!(app.paths("search-notes", json!({"query": "green OR 東京", "path": "Trips"})), [tokyo]);
    assert!(app.ok("search-notes", json!({"query": "leavs"})).starts_with("Food/Salad.md"));
    assert!(app.ok("search-notes", json!({"query": "bakng"})).starts_with("(Nothing matched as typed"));
}

#[test]
fn a_name_outranks_an_alias_a_heading_and_the_body() {
    let filler = "Some other words to make up a line.";
    let app = App::new(&[
        ("body.md", &format!("{filler} heron")),
        ("heading.md", &format!("# Heron\n{filler}")),
        ("alias.md", &format!("---\naliases: [Heron]\n---\n{filler}")),
        ("z/🐦 Heron.md", filler),
        ("other.md", filler),
    ]);
    assert_eq!(
        app.paths("search-notes", json!({"query": "heron"})),
        ["z/🐦 Heron.md", "alias.md", "heading.md", "body.md"]
    );
}

#[test]
fn a_hit_shows_its_best_lines_with_their_headings() {
    let text = "![badge](https://example.com/grey-heron)\n# Birds\ngrey skies\n## Waders\nA heron.\n\nThe Grey Herons nest.\n# Fish\nheron food, grey\n";
    let app = App::new(&[("a.md", text), ("b.md", "---\nsummary: On egrets\n---\nWhite birds.\n")]);
    let hit =
        |query: &str, path: &str| app.ok("search-notes", json!({"query": query})).replace(&app.mtime(path), "TIME");
    assert_eq!(
        hit("grey heron", "a"),
        "a.md\tTIME\n  7 [Birds > Waders]: The Grey Herons nest.\n  9 [Fish]: heron food, grey"
    );
    app.ok("create-note", json!({"filename": "c", "content": "create\nЁЖИК\nCrème\n"}));
    assert_eq!(hit("creme ежик", "c"), "c.md\tTIME\n  2: ЁЖИК\n  3: Crème");
    assert_eq!(hit("egret", "b"), "b.md\tTIME\t(matched in its summary only)\n  2: summary: On egrets");
    assert_eq!(hit("example", "a"), "a.md\tTIME\n  1: ![badge](https://example.com/grey-heron)");
}

#[test]
fn every_search_sees_the_write_before_it() {
    let app = App::new(&[("a.md", "")]);
    for word in (0..30).map(|n| ["alpha", "bravo", "charlie"][n % 3]) {
        app.ok("edit-note", json!({"filename": "a", "operation": "replace", "content": word}));
        for other in ["alpha", "bravo", "charlie"] {
            for tool in ["search-notes", "search-vault"] {
                assert_eq!(app.paths(tool, json!({"query": other})).len(), usize::from(other == word));
            }
        }
    }
}

#[test]
fn a_query_of_a_lone_vowel_point_is_answered() {
    let app = App::new(&[("a.md", "x \u{64e}")]);
    assert_eq!(app.paths("search-notes", json!({"query": "x \u{64e}"})), ["a.md"]);
}
