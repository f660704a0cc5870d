//! Ranked and exact search. Neither index holds text: what a hit shows is read from the note.

pub mod exact;
mod passages;
mod query;
mod ranked;
mod ranking;
mod schema;
mod trigrams;
mod words;

pub use self::passages::Highlighter;
pub use self::query::Query;
pub use self::ranked::{Ranked, THREADS};
pub use self::ranking::{Ranking, rank};
pub use self::schema::Document;
pub use self::trigrams::Trigrams;

/// At most `limit` bytes of a line around the byte `focus`, with `…` where it is cut.
pub fn excerpt(line: &str, focus: usize, limit: usize) -> String {
    if line.trim().len() <= limit {
        return line.trim().to_owned();
    }
    let start = line.ceil_char_boundary(focus.saturating_sub(limit / 3).min(line.len() - limit));
    let end = line.floor_char_boundary(start + limit);
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    [mark(start > 0), line[start..end].trim(), mark(end < line.len())].concat()
}
