//! Finds the one heading or task that a call means, or says what to send instead.

use std::fmt::Display;

use vaultgate_proto::{Error, ErrorCode, Result};
use vaultgate_runtime::fold::normalize;
use vaultgate_runtime::text::likeness;

use crate::markdown::sections::Section;
use crate::markdown::tasks::Task;
use crate::markdown::{Note, lines};

const NEAREST: &str = "Nearest matches: ";
const SUGGESTIONS: usize = 3;
const MIN_LIKENESS: f64 = 0.5;
const MAX_LISTED: usize = 50;

pub fn section<'a>(note: &'a Note<'a>, heading: &str, occurrence: Option<u32>) -> Result<Section<'a>> {
    let choice = Choice { text: note.text, missing: "Heading", ambiguous: "heading", wanted: heading, occurrence };
    choice.among(note.sections(), |it| (it.heading.text, it.span.start, format!("level {}", it.heading.level)))
}

pub fn task<'a>(note: &Note<'a>, text: &str, occurrence: Option<u32>) -> Result<Task<'a>> {
    let choice = Choice { text: note.text, missing: "Checkbox", ambiguous: "task", wanted: text, occurrence };
    let state = |task: &Task<'_>| if task.done { "currently checked" } else { "currently unchecked" };
    choice.among(note.tasks(), |task| (task.text, task.mark.start, state(task).to_owned()))
}

/// The same error for a caller who may not see the note's text.
pub fn without_quotes(error: Error) -> Error {
    Error::new(error.code, error.message.split(NEAREST).next().unwrap_or_default().trim_end())
}

struct Choice<'a> {
    text: &'a str,
    missing: &'a str,
    ambiguous: &'a str,
    wanted: &'a str,
    occurrence: Option<u32>,
}

impl Choice<'_> {
    /// `describe` gives an item's name, its position, and what tells it from its namesakes.
    fn among<'a, T>(
        &self,
        items: impl Iterator<Item = T>,
        describe: impl Fn(&T) -> (&'a str, usize, String),
    ) -> Result<T> {
        let (wanted, key) = (self.wanted.trim(), normalize(self.wanted.trim()));
        let (mut matches, others): (Vec<T>, Vec<T>) = items.partition(|item| normalize(describe(item).0) == key);
        let count = matches.len();
        match self.occurrence {
            _ if count == 0 => {
                let names = others.iter().map(|item| describe(item).0).map(|name| (name, format!("\"{name}\"")));
                let advice = nearest(wanted.trim_start_matches(['#', ' ']), names)
                    .map(|nearest| format!("\n{nearest}"))
                    .unwrap_or_default();
                Err(Error::new(ErrorCode::NotFound, format!("{} not found: {wanted}{advice}", self.missing)))
            }
            Some(number) if (1..=count as u32).contains(&number) => Ok(matches.swap_remove(number as usize - 1)),
            Some(number) => Err(Error::invalid(format!(
                "Invalid occurrence {number}: \"{wanted}\" has {count} match(es), so send 1-{count}."
            ))),
            None if count == 1 => Ok(matches.swap_remove(0)),
            None => {
                let mut message = format!("Ambiguous {} \"{wanted}\" — {count} matches:\n", self.ambiguous);
                let mut numbering = lines::Numbering::new(self.text);
                for (number, (_, position, detail)) in (1..=MAX_LISTED).zip(matches.iter().map(describe)) {
                    message += &format!("{number}. line {} ({detail})\n", numbering.at(position));
                }
                Err(Error::invalid(format!("{message}Retry with an occurrence parameter (1-{count}).")))
            }
        }
    }
}

/// A sentence with the candidates whose names are most like `wanted`, if any is close.
pub fn nearest(wanted: &str, candidates: impl Iterator<Item = (impl AsRef<str>, impl Display)>) -> Option<String> {
    let scored = candidates.map(|(name, shown)| (likeness(wanted, name.as_ref()), shown));
    let mut close: Vec<_> = scored.filter(|(score, _)| *score >= MIN_LIKENESS).collect();
    close.sort_by(|one, other| other.0.total_cmp(&one.0));
    let mut shown: Vec<String> = close.iter().take(SUGGESTIONS).map(|(_, shown)| shown.to_string()).collect();
    shown.dedup();
    (!shown.is_empty()).then(|| format!("{NEAREST}{}", shown.join(", ")))
}
