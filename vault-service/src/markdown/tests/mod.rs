mod edits;
mod properties;
mod reading;

use super::{Refusal, Splice, apply};

fn applied(text: &str, splices: &[Splice]) -> String {
    String::from_utf8(apply(text.as_bytes(), splices)).unwrap()
}

/// Checks each `(before, after)` as written, and as Windows saves it. An `after` of `None` is a refusal.
#[track_caller]
fn check(edit: impl Fn(&str) -> Result<Vec<Splice>, Refusal>, cases: &[(&str, Option<&str>)]) {
    let on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (before, after) in cases {
        let run = |text: &str| edit(text).ok().map(|splices| applied(text, &splices));
        assert_eq!(run(before).as_deref(), *after, "from {before:?}");
        if before.contains('\n') {
            assert_eq!(run(&on_windows(before)), after.map(on_windows), "from {before:?} with BOM and CRLF");
        }
    }
}
