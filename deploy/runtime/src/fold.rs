//! The one notion of "the same text" for names, tags and exact search.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

const ODD_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];

/// NFC, with the no-break spaces that macOS puts in names as plain ones.
pub fn normalize(text: &str) -> String {
    beyond_ascii(text, |run, normal| *normal += &normal_form(run))
}

/// [`normalize`], ignoring case too. Line breaks stay where they are.
pub fn fold(text: &str) -> String {
    let mut folded = beyond_ascii(text, |run, folded| {
        folded.extend(normal_form(run).chars().flat_map(char::to_lowercase).map(|c| if c == 'ς' { 'σ' } else { c }));
    });
    folded.make_ascii_lowercase();
    folded
}

/// Copies ASCII, which is most of most texts, and has `convert` add each run of other characters.
fn beyond_ascii(text: &str, convert: impl Fn(&str, &mut String)) -> String {
    let (mut result, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(other) = first_non_ascii(rest) {
        // The letter before a combining accent composes with it.
        let start = other.saturating_sub(1);
        let end = rest.as_bytes()[other..].iter().position(u8::is_ascii).map_or(rest.len(), |length| other + length);
        result += &rest[..start];
        convert(&rest[start..end], &mut result);
        rest = &rest[end..];
    }
    result + rest
}

fn normal_form(run: &str) -> Cow<'_, str> {
    if is_nfc_quick(run.chars()) == IsNormalized::Yes && !run.contains(ODD_SPACES) {
        return run.into();
    }
    run.nfc().map(|c| if ODD_SPACES.contains(&c) { ' ' } else { c }).collect()
}

/// What deny rules compare. It is coarser than [`fold`], as some file systems are: to them `ß` is `ss`, and `ſ` is `s`.
pub fn deny_key(path: &str) -> String {
    fold(&fold(path).to_uppercase()).replace('\\', "/")
}

pub fn first_non_ascii(text: &str) -> Option<usize> {
    const STRIDE: usize = 32;
    let from = text.as_bytes().chunks(STRIDE).position(|chunk| !chunk.is_ascii())? * STRIDE;
    text.as_bytes()[from..].iter().position(|byte| !byte.is_ascii()).map(|offset| from + offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_composition_and_odd_spaces_are_ignored() {
        assert_eq!(fold("CAFE\u{301} 9.41\u{202f}AM\nΟΔΟΣ Ёж"), "café 9.41 am\nοδοσ ёж");
        assert_eq!(fold("οδος"), fold("ΟΔΟΣ"));
        assert_ne!(fold("Maße"), fold("Masse"));
    }
}
