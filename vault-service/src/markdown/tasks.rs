//! Tasks: list items that start with one character in brackets.

use super::{Note, Span, Splice, covers, lines};

#[derive(Debug)]
pub struct Task<'a> {
    pub text: &'a str,
    pub done: bool,
    /// The character between the brackets.
    pub mark: Span,
}

impl<'a> Note<'a> {
    pub fn tasks(&self) -> impl Iterator<Item = Task<'a>> {
        let tasks = lines::each(self.text, self.body).filter_map(|(start, line)| Task::read(start, line));
        tasks.filter(|task| !covers(&self.opaque, task.mark.start))
    }
}

impl<'a> Task<'a> {
    fn read(start: usize, line: &'a str) -> Option<Self> {
        let item = |text: &'a str| after_list_marker(text.trim_start_matches([' ', '\t', '>']));
        let inside = std::iter::successors(item(line), |rest| item(rest)).last()?.strip_prefix('[')?;
        let mark = inside.chars().next()?;
        let text = inside[mark.len_utf8()..].strip_prefix(']')?;
        let at = start + line.len() - inside.len();
        let task = Self { text: text.trim(), done: mark != ' ', mark: at..at + mark.len_utf8() };
        (text.is_empty() || text.starts_with([' ', '\t'])).then_some(task)
    }

    /// A task that is done already keeps its own mark, such as `-` or `/`.
    pub fn set(&self, done: bool) -> Option<Splice> {
        (done != self.done).then(|| Splice::replace(self.mark.clone(), if done { "x" } else { " " }))
    }
}

/// What follows the `-`, `*`, `+`, `1.` or `1)` that `text` starts with.
pub(super) fn after_list_marker(text: &str) -> Option<&str> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers: &[char] = if after_digits.len() < text.len() { &['.', ')'] } else { &['-', '*', '+'] };
    Some(after_digits.strip_prefix(markers)?.strip_prefix([' ', '\t'])?.trim_start_matches([' ', '\t']))
}
