//! Tasks: list items that start with one character in brackets.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Note, Span, Splice, covers, dates, lines};

#[derive(Debug)]
pub struct Task<'a> {
    pub text: &'a str,
    pub done: bool,
    /// The character between the brackets.
    pub mark: Span,
}

/// Where a task is and what it is listed by, without its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskMark {
    /// Of its opening bracket.
    pub position: u32,
    pub done: bool,
    /// Year, month and day.
    pub due: Option<(i16, i8, i8)>,
}

impl TaskMark {
    pub fn all(note: &Note<'_>) -> Box<[Self]> {
        let mark = |task: Task<'_>| Self {
            position: task.mark.start as u32 - 1,
            done: task.done,
            due: task.due().map(|date| (date.year(), date.month(), date.day())),
        };
        note.tasks().map(mark).collect()
    }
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

    /// As the Tasks plugin writes it, `📅 2026-09-20`, or as Dataview does, `[due:: 2026-09-20]`.
    fn due(&self) -> Option<Date> {
        let text = self.text.to_ascii_lowercase();
        let after = |sign: &str| {
            let starts_word =
                |at: &usize| !sign.is_ascii() || !text[..*at].ends_with(|c: char| c.is_alphanumeric() || c == '-');
            let date = |at: usize| {
                Some(
                    dates::leading(text[at + sign.len()..].trim_start_matches(['\u{fe0f}', ' ', '\t', '\u{a0}', '[']))?
                        .0,
                )
            };
            text.match_indices(sign).map(|(at, _)| at).filter(starts_word).find_map(date)
        };
        ["📅", "📆", "🗓", "due::"].into_iter().find_map(after)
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
