//! The one notion of "the same text" for names, tags and exact search.

use unicode_normalization::UnicodeNormalization;

/// NFC, with the no-break spaces that macOS puts in names as plain ones.
pub fn normalize(text: &str) -> String {
    text.nfc().map(plain_space).collect()
}

/// [`normalize`], ignoring case too. Line breaks stay where they are.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(other) = first_non_ascii(rest) {
        // The letter before a combining accent composes with it.
        let start = other.saturating_sub(1);
        let end = rest[other..].find(|c: char| c.is_ascii()).map_or(rest.len(), |length| other + length);
        folded.push_str(&rest[..start]);
        let lower = rest[start..end].nfc().map(plain_space).flat_map(char::to_lowercase);
        folded.extend(lower.map(|c| if c == 'ς' { 'σ' } else { c }));
        rest = &rest[end..];
    }
    folded.push_str(rest);
    folded.make_ascii_lowercase();
    folded
}

/// What deny rules compare. It is coarser than [`fold`], as some file systems are: to them `ß` is `ss`, and `ſ` is `s`.
pub fn deny_key(path: &str) -> String {
    fold(&fold(path).to_uppercase()).replace('\\', "/")
}

fn plain_space(c: char) -> char {
    if matches!(c, '\u{a0}' | '\u{202f}') { ' ' } else { c }
}

fn first_non_ascii(text: &str) -> Option<usize> {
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
