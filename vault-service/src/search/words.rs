//! Splits text into words, and words into index terms. Notes and queries go through the same code.

use frostem::{Algorithm, Stemmer};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_properties::UnicodeEmoji;

use crate::markdown::Span;

const MAX_WORD_BYTES: usize = 64;
const MAX_REMEMBERED: usize = 1 << 16;

/// The spans of a text's words. `base64` is two, and in scripts that put no spaces between words each character is
/// one; a query asks for such parts in a row.
pub struct Words<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: 0 }
    }

    /// Steps over the characters that `ascii` or `other` accepts.
    fn skip(&mut self, ascii: impl Fn(&u8) -> bool, other: impl Fn(char) -> bool) {
        loop {
            self.position +=
                self.text.as_bytes()[self.position..].iter().take_while(|byte| byte.is_ascii() && ascii(byte)).count();
            match self
                .text
                .as_bytes()
                .get(self.position)
                .filter(|byte| !byte.is_ascii())
                .and_then(|_| self.text[self.position..].chars().next())
            {
                Some(c) if other(c) => self.position += c.len_utf8(),
                _ => return,
            }
        }
    }
}

impl Iterator for Words<'_> {
    type Item = Span;

    fn next(&mut self) -> Option<Span> {
        self.skip(|byte| !byte.is_ascii_alphanumeric(), |c| !c.is_alphanumeric() && !c.is_emoji_char());
        let start = self.position;
        let first = self.text[start..].chars().next()?;
        self.position += first.len_utf8();
        if stands_alone(first) {
            self.skip(|_| false, continues);
        } else if first.is_numeric() {
            self.skip(u8::is_ascii_digit, char::is_numeric);
        } else {
            self.skip(u8::is_ascii_alphabetic, |c| continues(c) || (c.is_alphabetic() && !stands_alone(c)));
        }
        Some(start..self.position)
    }
}

/// Thai, Lao, Burmese, Khmer, Korean, Chinese, Japanese, and emoji.
fn stands_alone(c: char) -> bool {
    !c.is_ascii()
        && (!c.is_alphanumeric()
            || matches!(c as u32, 0x0e00..=0x0eff | 0x1000..=0x109f | 0x1100..=0x11ff | 0x1780..=0x17ff
                | 0x2e80..=0x9fff | 0xac00..=0xd7ff | 0xf900..=0xfaff | 0xff66..=0xff9f | 0x20000..=0x3ffff))
}

/// Marks, and the letters that compose with the one before: Korean vowels and finals, half-width voicing.
fn continues(c: char) -> bool {
    is_combining_mark(c) || matches!(c as u32, 0x1160..=0x11ff | 0xff9e..=0xff9f)
}

/// Accents, Hebrew and Arabic vowel points, and emoji style selectors: people type words with and without them.
fn is_optional_mark(c: char) -> bool {
    matches!(c as u32, 0x300..=0x36f | 0x591..=0x5c7 | 0x64b..=0x65f | 0xfe0e..=0xfe0f)
}

/// The word in lower case without accents, stemmed if it could be English.
pub fn term(word: &str) -> String {
    let mut plain = String::new();
    if word.is_ascii() {
        plain = word.to_ascii_lowercase();
    } else {
        for c in word.nfkd().flat_map(char::to_lowercase).filter(|c| !is_optional_mark(*c)) {
            match c {
                'ß' => plain.push_str("ss"),
                'æ' => plain.push_str("ae"),
                'œ' => plain.push_str("oe"),
                'ø' => plain.push('o'),
                'ł' => plain.push('l'),
                'đ' => plain.push('d'),
                'ı' => plain.push('i'),
                'ς' => plain.push('σ'),
                _ => plain.push(c),
            }
        }
    }
    plain.truncate(plain.floor_char_boundary(MAX_WORD_BYTES));
    if plain.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Stemmer::new(Algorithm::English).stem(&plain).into_owned();
    }
    plain
}

/// Feeds [`term`]s to tantivy. It remembers them, because stemming is slow and words repeat.
#[derive(Clone, Default)]
pub struct Analyzer {
    token: Token,
    terms: foldhash::HashMap<Box<str>, Box<str>>,
}

pub struct Terms<'a> {
    words: Words<'a>,
    analyzer: &'a mut Analyzer,
}

impl Tokenizer for Analyzer {
    type TokenStream<'a> = Terms<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Terms<'a> {
        self.token.reset();
        Terms { words: Words::new(text), analyzer: self }
    }
}

impl TokenStream for Terms<'_> {
    fn advance(&mut self) -> bool {
        let Some(span) = self.words.next() else { return false };
        let (word, Analyzer { token, terms }) = (&self.words.text[span], &mut *self.analyzer);
        token.position = token.position.wrapping_add(1);
        token.text.clear();
        if let Some(known) = terms.get(word) {
            token.text.push_str(known);
        } else {
            token.text.push_str(&term(word));
            if terms.len() == MAX_REMEMBERED {
                terms.clear();
            }
            terms.insert(word.into(), token.text.as_str().into());
        }
        true
    }

    fn token(&self) -> &Token {
        &self.analyzer.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.analyzer.token
    }
}
