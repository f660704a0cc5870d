//! The query language of ranked search. Whatever is not an operator is words, so no query is a syntax error.

use vaultgate_runtime::fold::fold;

use super::words::{Words, term};

const QUOTES: [char; 4] = ['"', '“', '”', '„'];

/// Alternatives joined by `OR`. As in Obsidian, `a b OR c` means `(a b) OR c`.
#[derive(Debug, PartialEq)]
pub struct Query(pub Vec<Vec<Clause>>);

#[derive(Debug, Clone, PartialEq)]
pub struct Clause {
    pub negated: bool,
    pub test: Test,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    /// These terms in a row. Without quotes that is one word, or words with nothing between them.
    Terms {
        terms: Vec<String>,
        quoted: bool,
    },
    /// Any one of these terms, in place of a word that no note has.
    Spellings(Vec<String>),
    Tag(String),
    /// Part of the folded path.
    Path(String),
    /// Part of the folded name.
    File(String),
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let mut inside_quotes = false;
        let chunks = text.split(|c: char| {
            inside_quotes ^= QUOTES.contains(&c);
            c.is_whitespace() && !inside_quotes
        });
        let chunks: Vec<&str> = chunks.collect();
        let alternatives =
            chunks.split(|chunk| *chunk == "OR").map(|chunks| chunks.iter().flat_map(|chunk| clauses(chunk)));
        Self(alternatives.map(Vec::from_iter).filter(|clauses| !clauses.is_empty()).collect())
    }

    /// The terms that a hit may show, in order.
    pub fn terms(&self) -> Vec<&str> {
        self.0.iter().flatten().flat_map(Clause::wanted_terms).map(String::as_str).collect()
    }
}

impl Clause {
    pub fn wanted_terms(&self) -> &[String] {
        match &self.test {
            Test::Terms { terms, .. } | Test::Spellings(terms) if !self.negated => terms,
            _ => &[],
        }
    }
}

fn clauses(chunk: &str) -> Vec<Clause> {
    let (negated, chunk) = chunk.strip_prefix('-').map_or((false, chunk), |rest| (true, rest));
    let (operator, value) = chunk.split_once(':').unwrap_or_default();
    let value = value.trim_matches(QUOTES);
    let tests = match operator.to_ascii_lowercase().as_str() {
        "tag" if !value.is_empty() => vec![Test::Tag(value.to_owned())],
        "path" if !value.is_empty() => vec![Test::Path(fold(value))],
        "file" if !value.is_empty() => vec![Test::File(fold(value))],
        _ => {
            let quoted = chunk.contains(QUOTES);
            let words: Vec<_> = Words::new(chunk).collect();
            let runs = words.chunk_by(|word, next| quoted || negated || word.end == next.start);
            runs.map(|run| Test::Terms { terms: run.iter().map(|word| term(&chunk[word.clone()])).collect(), quoted })
                .collect()
        }
    };
    tests.into_iter().map(|test| Clause { negated, test }).collect()
}
