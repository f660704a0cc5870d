//! Edits as replacements of byte spans.

use super::{Span, encoding, readable};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Splice {
    pub span: Span,
    pub text: String,
}

impl Splice {
    pub fn replace(span: Span, text: impl Into<String>) -> Self {
        Self { span, text: text.into() }
    }

    pub fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::replace(at..at, text)
    }

    pub fn remove(span: Span) -> Self {
        Self::replace(span, "")
    }
}

/// Applies splices, which all refer to the original. Removals may overlap.
pub fn apply(original: &[u8], splices: &[Splice]) -> Vec<u8> {
    encoding::transform(original, |bytes| spliced(bytes, splices))
}

fn spliced(original: &[u8], splices: &[Splice]) -> Vec<u8> {
    let mut ordered: Vec<&Splice> = splices.iter().collect();
    ordered.sort_by_key(|splice| splice.span.start);
    let mut result = Vec::with_capacity(original.len() + splices.iter().map(|splice| splice.text.len()).sum::<usize>());
    let mut done = 0;
    for splice in ordered {
        result.extend_from_slice(&original[done..splice.span.start.max(done)]);
        result.extend_from_slice(splice.text.as_bytes());
        done = done.max(splice.span.end);
    }
    result.extend_from_slice(&original[done..]);
    result
}

/// What the text would be, for an edit that checks its own result.
pub(super) fn preview(text: &str, splices: &[Splice]) -> String {
    readable(&apply(text.as_bytes(), splices)).into_owned()
}
