use proptest::prelude::*;
use serde_json::{Value, json};

use super::reading::markup;
use super::{applied, check};
use crate::markdown::properties::Editor;
use crate::markdown::{Frontmatter, Refusal, Splice};
use crate::testing::seeded;

fn set(name: &str, value: Value) -> impl Fn(&str) -> Result<Vec<Splice>, Refusal> {
    move |text| Editor::new(text)?.set(name, &serde_json::from_value(value.clone()).unwrap())
}

fn remove(text: &str) -> Result<Vec<Splice>, Refusal> {
    Editor::new(text)?.remove("k")
}

#[test]
fn a_string_is_quoted_only_if_it_would_read_back_as_something_else() {
    let written = |text: &str| applied("", &set("k", json!(text))("").unwrap()).lines().nth(1).unwrap()[3..].to_owned();
    for plain in [
        "a b",
        "2024-05-17",
        "2024-05-17T08:15:00",
        "it's",
        "a:b",
        "a#b",
        "https://a.example/?x=1",
        "yes",
        "1.2.3",
        "a, [b]",
        "料理",
    ] {
        assert_eq!(written(plain), plain);
    }
    for other in [
        "[[a]]", "a: b", "a #b", "true", "NULL", "~", "", "007", "1.10", "1e3", "0x1F", " a", "a ", "a:", "- a", "*a",
        "&a b", "!a", "'a'", "\"", "|", "@a", "{a}", "a\nb", "a\tb",
    ] {
        assert_eq!(written(other), json!(other).to_string());
    }
}

#[test]
fn setting_covers_the_whole_value_and_nothing_else() {
    check(
        set("k", json!("new")),
        &[
            ("---\nk:   'old' # why\nz: 007\n---\n", Some("---\nk:   new # why\nz: 007\n---\n")),
            ("---\nk: |\n  a\n\n  b\n\n# why\nz: 1\n---\n", Some("---\nk: new\n\n# why\nz: 1\n---\n")),
            ("---\nk:\n- a\n-\nz: 1\n---\n", Some("---\nk: new\nz: 1\n---\n")),
            ("---\nk:\n  a:\n    - b\n  c:\nz: 1\n---\n", Some("---\nk: new\nz: 1\n---\n")),
            ("---\nk: [a,\n  b] # why\n---\n", Some("---\nk: new # why\n---\n")),
            ("---\nk: # why\n  - x # item\n---\n", Some("---\nk: new # why\n---\n")),
            ("---\nk: [\n  \"a\"\n]\nz: 1\n---\n", Some("---\nk: new\nz: 1\n---\n")),
            ("---\nk: one\n  two\n---\n", Some("---\nk: new\n---\n")),
            ("---\né: 🍅\n\"K\":\n---", Some("---\né: 🍅\n\"K\": new\n---")),
            ("---\nK: a\nk: b\n---\n", Some("---\nK: a\nk: new\n---\n")),
            ("---\n---\nbody", Some("---\nk: new\n---\nbody")),
            ("---\n# only a comment\n---\n", Some("---\n# only a comment\nk: new\n---\n")),
            ("---\n  a: 1\n---\n", Some("---\n  a: 1\n  k: new\n---\n")),
            ("---\n{\n  \"a\": 1\n}\n---\n", Some("---\n{\n  \"a\": 1,\n  \"k\": \"new\"\n}\n---\n")),
            ("---\ncreated: {{date}}\n---\n", Some("---\ncreated: {{date}}\nk: new\n---\n")),
        ],
    );
    check(set("due: date", json!(1.5)), &[("x\n", Some("---\n\"due: date\": 1.5\n---\nx\n"))]);
}

#[test]
fn a_list_takes_the_style_of_the_one_it_replaces() {
    check(
        set("k", json!(["a, b", 2, false])),
        &[
            ("---\nk: x # why\n---\n", Some("---\nk: # why\n  - a, b\n  - 2\n  - false\n---\n")),
            ("---\nk:\n    - x\nz: 1\n---\n", Some("---\nk:\n    - a, b\n    - 2\n    - false\nz: 1\n---\n")),
            ("---\nk: [x]\n---\n", Some("---\nk: [\"a, b\", 2, false]\n---\n")),
        ],
    );
    check(set("k", json!([])), &[("---\nk:\n  - x\n---\n", Some("---\nk: []\n---\n"))]);
}

#[test]
fn removing_takes_the_lines_of_the_property_only() {
    check(
        remove,
        &[
            ("---\n# above\nk: >\n  a\n  b\n\n# below\nz: 1\n---\n", Some("---\n# above\n\n# below\nz: 1\n---\n")),
            ("---\nk:\n---\nx", Some("---\n---\nx")),
            ("---\n{\"k\": [1, 2], \"z\": 1}\n---\n", Some("---\n{\"z\": 1}\n---\n")),
            ("---\nz:\n  k: 1\n---\n", Some("---\nz:\n  k: 1\n---\n")),
        ],
    );
}

#[test]
fn an_edit_that_could_lose_something_is_refused() {
    let cases = ["k: \"open", "k: 1\nk: 2", "- k", "just text", "k: &a 1\nz: *a", "k: 1\n\tz: 2"]
        .map(|yaml| format!("---\n{yaml}\n---\n"));
    let cases = cases.each_ref().map(|text| (text.as_str(), None));
    check(set("k", json!("new")), &cases);
    check(remove, &cases);
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_string_reads_back_and_removing_it_restores_the_note(value in prop_oneof![markup(), any::<String>()]) {
        let text = "---\na: 1 # one\n---\nbody\n";
        for sent in [json!(value), json!([value])] {
            let with = applied(text, &set("k", sent)(text).unwrap());
            prop_assert_eq!(Frontmatter::parse(&with).unwrap().values("k").map(str::to_owned).collect::<Vec<_>>(), [value.clone()]);
            prop_assert_eq!(applied(&with, &remove(&with).unwrap()), text);
        }
    }

    #[test]
    fn an_edit_of_any_frontmatter_leaves_the_body(text in markup()) {
        let body = |text: &str| Frontmatter::parse(text).map(|_| text[Frontmatter::body_start(text)..].to_owned());
        for splices in [set("k", json!(["x"]))(&text), set("k", json!(1))(&text), remove(&text)].into_iter().flatten() {
            prop_assert!(body(&text).is_none() || body(&applied(&text, &splices)) == body(&text));
        }
    }
}
