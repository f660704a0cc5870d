use proptest::prelude::*;

use super::applied;
use crate::markdown::{Note, canvas, readable};
use crate::testing::seeded;

/// Checks each text as written, and with a BOM and CRLF.
#[track_caller]
fn check(read: impl Fn(&Note<'_>) -> Vec<String>, cases: &[(&str, &[&str])]) {
    for (text, expected) in cases {
        assert_eq!(read(&Note::parse(text)), *expected, "in {text:?}");
        let on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(read(&Note::parse(&on_windows)), *expected, "in {on_windows:?}");
    }
}

fn links(note: &Note<'_>) -> Vec<String> {
    note.links.iter().map(|link| link.target.clone()).collect()
}

fn tags(note: &Note<'_>) -> Vec<String> {
    note.tags().map(str::to_owned).collect()
}

fn headings(note: &Note<'_>) -> Vec<String> {
    note.headings.iter().map(|heading| format!("{} {}", heading.level, heading.text)).collect()
}

fn tasks(note: &Note<'_>) -> Vec<String> {
    note.tasks().map(|task| format!("{} {}", task.done, task.text)).collect()
}

#[test]
fn syntax_does_not_count_in_code_math_or_html() {
    let inside = "[[no]] [n](no.md) #no\n# No\n- [ ] no";
    let indented = |prefix: &str| inside.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>();
    for text in [
        format!("```\n{inside}\n```"),
        format!("~~~ js\n{inside}\n~~~"),
        format!("````\n```\n{inside}\n```\n````"),
        format!("```\n``` js\n~~~\n{inside}"),
        format!("- item\n  ```\n{}  ```", indented("  ")),
        format!("> ```\n{}> ```", indented("> ")),
        format!("text\n\n{}", indented("    ")),
        format!("$$\n{inside}\n$$"),
        format!("$$\nx\n=\n\n{inside}\n\n$$"),
        format!("text\n\n\t- item\n\t\t```\n{}\t\t```", indented("\t\t")),
        format!("<!--\n\n{inside}\n\n-->"),
        format!("<div>\n{inside}\n</div>"),
        "a `[[no]] #no` ``x ` [[no]]`` $[[no]] #no$ <!-- [[no]] #no --> <a title=\" #no [[no]]\">".into(),
    ] {
        let note = Note::parse(&text);
        assert_eq!([links(&note), tags(&note), headings(&note), tasks(&note)].concat(), [""; 0], "in {text:?}");
    }
}

#[test]
fn links_and_tags_count_in_comments_and_containers() {
    for text in [
        "%% [[a]] #t %%",
        "> [!note] Title\n> [[a]] #t",
        "| x |\n|---|\n| [[a\\|b]] #t |",
        "## [[a]] #t",
        "x[^1]\n\n[^1]: [[a]] #t",
        "- x\n\n    - [[a]] #t",
        "# H\n\n\t- [[a]] #t `[[no]]`",
        "$5 [[a]] #t or $6",
        "<b>[[a]]</b> #t",
        "```\nx\n```\t\n[[a]] #t",
        "It is $5 ([x](a)), or ($10). #t",
        "$5 and `[[no]]` and [x](a) #t or x$10",
        "$$ is the PID\n\n[[a]] #t\n\n```\necho $$ [[no]]\n```",
        "- $$\n  x\n  + y\n  $$\n\n[[a]] #t\n\n$$\nz\n$$",
        "$$\n\n    x\n    $$\n\n[[a]] #t\n\n$$\nz\n$$",
        "Cheap: $$\n\n[[a]] #t\n\nDear: $$$",
        "| x |\n|-|\n| y | [x](a) `[[no]]` #t |",
        "> [x](\n> a) #t",
        "---\ntags: [\n  \"t\"\n]\nup: [\n  \"[[a|\\ud83d\\ude00]]\"\n]\n---\n",
        "```\nx\n```\n[[a]] #t",
        "$$\nx\n\ny\n$$\n[[a]] #t",
    ] {
        check(links, &[(text, &["a"])]);
        check(tags, &[(text, &["t"])]);
    }
}

#[test]
fn link_forms() {
    check(
        links,
        &[
            ("[[a#H#I|x]] ![[b.png|30]] [[ c ]] [[d#^id]] [[e%20f]]", &["a", "b.png", "c", "d", "e%20f"]),
            ("[[#H]] [[]] [[|x]] \\[[a]] [[b\nc]] [x](#H) [y]()", &[]),
            ("[[[a]]] [[x [[b]] [[c]](aside)", &["a", "b", "c"]),
            ("[[a$b]] and [[c$d]], [[e`f]] and [[g`h]], $1/[[i]]/$2", &["a$b", "c$d", "e`f", "g`h", "i"]),
            (
                "[x](a%20b.md#H \"t\") [x](<c d.md>) ![](e.png) [x](f(1).md) [x](g\\).md)",
                &["a b.md", "c d.md", "e.png", "f(1).md", "g).md"],
            ),
            ("[![alt](a.png)](b.md) [`](no)`](c.md) [a [b] c]( d.md )", &["a.png", "b.md", "c.md", "d.md"]),
            ("[x](https://a.md) [x](obsidian://open) [x](mailto:a@b.md) [x](//a/b.md) <https://a.md>", &[]),
        ],
    );
}

#[test]
fn a_property_is_a_link_only_as_a_whole_string() {
    check(
        links,
        &[
            (
                "---\nup: \"[[a]]\"\nall: ['[[b|x]]', \"[x](c%20d.md)\"]\nnested:\n  k: '[[e]]'\n---\n",
                &["a", "b", "c d.md", "e"],
            ),
            ("---\nbare: [[a]]\nprose: see [[b]]\n\"[[key]]\": 1\n# \"[[c]]\"\n---\n", &[]),
            ("---\nup: \"[[a]]\"\nbroken: \"\n---\n[[b]]", &["b"]),
        ],
    );
}

#[test]
fn retargeting_changes_only_the_target_and_keeps_the_file_valid() {
    for (text, target, expected) in [
        ("![[ a #H\\|x]]", "n m", "![[ n m #H\\|x]]"),
        ("[x](a.md#H%20I 't')", "d/n (1) 5%.md", "[x](d/n%20(1)%205%25.md#H%20I 't')"),
        ("[x](a(1).md)", "n).md", "[x](n%29.md)"),
        ("[x](<a b.md#H I>)", "n m.md", "[x](<n m.md#H I>)"),
        ("---\né: '[[a''s|it''s]]' # c\n---\n", "n's", "---\né: '[[n''s|it''s]]' # c\n---\n"),
        ("---\nk: \"[[\\u00e9\\U0001F345|\\\"x\\\"]]\"\n---\n", "n", "---\nk: \"[[n|\\\"x\\\"]]\"\n---\n"),
        ("---\nk: '[[a long\n  name|x]]'\n---\n", "n", "---\nk: '[[n|x]]'\n---\n"),
        ("---\nk: \"[[a long\\\n  \\ name|x]]\"\n---\n", "n", "---\nk: \"[[n|x]]\"\n---\n"),
        ("---\nk: |\n  [[#H]]\n  [[a]]\n---\n", "n", "---\nk: |\n  [[#H]]\n  [[n]]\n---\n"),
        ("---\nk: \"[[#H]]  \\n \\\"[[a]]\"\n---\n", "n", "---\nk: \"[[#H]]  \\n \\\"[[n]]\"\n---\n"),
        ("> [x](\n> a.md)", "n.md", "> [x](\n> n.md)"),
        ("x\n\n\t- y\n\t- [x](a.md)", "n.md", "x\n\n\t- y\n\t- [x](n.md)"),
        ("---\nk: |-\n  [[a]]\n---\n", "n", "---\nk: |-\n  [[n]]\n---\n"),
    ] {
        let edited = applied(text, &[Note::parse(text).links[0].retarget(target)]);
        assert_eq!(edited, expected);
        assert_eq!(links(&Note::parse(&edited)), [target]);
    }
}

#[test]
fn a_canvas_links_by_file_background_and_text() {
    let text = r#"{"nodes":[{"text":"\ud83c\udf45\n[[a]] `[[no]]`"},{"file":"d\/b.md"},{"label":"[[no]]","background":"c.png"},{"file":7}]}"#;
    let found = canvas::links(text);
    assert_eq!(found.iter().map(|link| &link.target).collect::<Vec<_>>(), ["a", "/d/b.md", "/c.png"]);
    let edited = applied(text, &[found[0].retarget("n"), found[1].retarget("/e/\"q\".md")]);
    assert_eq!(edited, text.replace("[[a]]", "[[n]]").replace(r"d\/b.md", r#"e/\"q\".md"#));
    assert_eq!(canvas::links("{\"nodes\": ["), []);
}

#[test]
fn what_is_a_tag() {
    check(
        tags,
        &[
            (
                "#a\t#b_c-d/e, #1990s. #ffa500 #料理。 #हिन्दी #👩‍🔬x #e\u{301}",
                &["a", "b_c-d/e", "1990s", "ffa500", "料理", "हिन्दी", "👩‍🔬x", "e\u{301}"],
            ),
            ("C# page#top \\#x (#x) #1990 [[a #x]] [t](<a #x>) [t](a \"b #x\") # ##x", &[]),
            ("---\nTags: [a, \"#b\", ~]\ntag: c\nother: \"x #d\"\n---\n#e", &["a", "b", "e"]),
            ("---\ntags:\n- a\n-\n- 'b'\n---\n", &["a", "b"]),
            ("---\ntags: a\n---", &["a"]),
            ("---\ntags: a, b\n---\n", &[]),
            ("---\n{\"tags\": [\"a\"]}\n---\n", &["a"]),
            ("\n---\ntags: [a]\n---\n", &[]),
            ("---\ntags: [a]\n  ---\n", &[]),
        ],
    );
}

#[test]
fn what_is_a_heading() {
    check(
        headings,
        &[
            ("   ## A ##\n# C#\n###### 🍅 <b>x</b> #t\n", &["2 A", "1 C#", "6 🍅 <b>x</b> #t"]),
            ("#word\n\n####### seven\n\n#\n\n    # code\n\n> # quoted\n\n- # item", &[]),
            ("A\n===\n\ntext\nB\n---\n\n---\n", &["1 A", "2 B"]),
            ("---\n# comment\nkey: value\n---\n", &[]),
            ("---\n---\n# A", &["1 A"]),
            ("- item\n  ## A\n", &["2 A"]),
            ("$$\nx\n$$\n---\n$y$ z\n===", &["1 $y$ z"]),
            ("So $$a\n\nb\n$$\n\n# B\n\n$$\nc\n$$\n", &["1 B"]),
            ("So: $$\na\n=\nb\n$$\n$$ each\n# B\n$$ each", &["1 B"]),
        ],
    );
}

#[test]
fn what_is_a_task() {
    check(
        tasks,
        &[
            ("* [ ] a\n+ [x] b\n1. [X] c\n22) [-] d\n- [/] e", &["false a", "true b", "true c", "true d", "true e"]),
            (
                "> [!todo]\n> - [ ] a 📅 2026-01-01 #t ^id \n\n- x\n\t\t\t- [✓] b\n- - [ ] c",
                &["false a 📅 2026-01-01 #t ^id", "true b", "false c"],
            ),
            ("[ ] a\n-[ ] b\n- [] c\n- [xx] d\n- [x](e.md)\n- f [ ] g", &[]),
            ("---\nlist:\n- [x] a\n---\n", &[]),
        ],
    );
}

#[test]
fn spans_fit_a_file_that_is_not_utf8() {
    let bytes = b"caf\xe9 \xff\xfe [[a]]";
    let link = &Note::parse(&readable(bytes)).links[0];
    assert_eq!(&bytes[link.span.clone()], b"a");
}

#[test]
fn deep_or_repetitive_input_is_no_danger() {
    let bomb: String = (1..40).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let runs =
        ["[", "[[", "![", "[a](", "> ", "- ", "$$ ", "`` ", "<!--", "\\[[", " #"].map(|unit| unit.repeat(20_000));
    let yaml =
        ["[".repeat(20_000), "- ".repeat(20_000), format!("k0: &a0 x\n{bomb}")].map(|yaml| format!("---\n{yaml}\n---"));
    for text in runs.into_iter().chain(yaml) {
        assert_eq!(tags(&Note::parse(&format!("{text}\n\n--> $$ `` \n\n#end"))), ["end"], "after {:?}", &text[..12]);
    }
}

/// Text made of the pieces that mean something to the reader.
pub fn markup() -> impl Strategy<Value = String> {
    let pieces = &[
        "[[", "]]", "[", "](", ")", "<", ">", "#", "# ", "|", "\\", "`", "```", "$", "$$", "\n", "\r\n", "\r", "\n\n",
        " ", "    ", "\t", "- ", "- [ ] ", "---\n", "===", "a", "é", "🍅", "tags:", "k: ", "\"", "'", ",", "{", "}",
        "&a ", "*a", "!", "%20", "\u{feff}",
    ][..];
    let soup = || prop::collection::vec(prop::sample::select(pieces), 0..24).prop_map(|pieces| pieces.concat());
    prop_oneof![soup(), (soup(), soup()).prop_map(|(yaml, body)| format!("---\nk: {yaml}\n---\n{body}"))]
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn any_text_reads_into_ordered_spans_of_itself(text in markup()) {
        let note = Note::parse(&text);
        prop_assert!(note.links.is_sorted_by(|one, other| one.span.end <= other.span.start));
        prop_assert!(note.links.iter().all(|link| text.get(link.span.clone()).is_some()));
        prop_assert!(note.inline_tags.iter().all(|tag| text[tag.span.clone()].strip_prefix('#') == Some(tag.name)));
        prop_assert!(note.sections().all(|section| text[section.span.clone()].contains(section.heading.text)));
        prop_assert!(note.tasks().all(|task| text[..task.mark.start].ends_with('[')));
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    /// A long note takes a quicker way through the parser.
    #[test]
    fn a_long_note_reads_like_a_short_one(text in markup()) {
        let text = text.replace("\n[[", "\n- [[");
        prop_assert_eq!(read_padded(&text, 1), read_padded(&text, 5000));
    }
}

fn read_padded(text: &str, padding: usize) -> String {
    let text = format!("{text}\n\n{}", "x".repeat(padding));
    let note = Note::parse(&text);
    format!("{:?} {:?} {:?} {:?}", note.links, note.inner_links, note.inline_tags, note.headings)
}

#[test]
fn the_brackets_of_a_wikilink_count_in_a_long_note_where_they_matter() {
    for text in ["[a\nb [[`]]\nc]: u\n[[`]] `", "- [[c `a ]] `\n](b.md)", "- [[c <a b=']] '> ](b.md)"] {
        assert_eq!(read_padded(text, 1), read_padded(text, 5000));
    }
}
