//! Replaces exact pieces of a note's text: all of them, or none.

use std::cell::LazyCell;

use memchr::memmem;
use vaultgate_proto::{Error, PatchNoteRequest, Replacement, Result};
use vaultgate_runtime::fold::normalize;

use super::locate::Wanted;
use super::write::{Planned, editable};
use super::{Call, check_count};
use crate::changeset::Changeset;
use crate::markdown::{self, Span, Splice, lines};

const MAX_REPLACEMENTS: usize = 200;
const MAX_LINES_NAMED: usize = 10;

pub fn note(call: &Call, changes: &mut Changeset<'_>, request: &PatchNoteRequest) -> Result<Planned> {
    let path = call.path(request.folder.as_deref(), &request.filename)?;
    // The counts tell what the text holds.
    call.check_readable(&path, Wanted::Note)?;
    check_count("replacements", request.replacements.len(), MAX_REPLACEMENTS)?;
    if request.replacements.is_empty() {
        return Err(Error::invalid(r#"replacements array is required, as in [{"oldText": "a", "newText": "b"}]"#));
    }
    let (original, _) = call.read(call.open_unchanged(&path, Wanted::Note, request.expected_mtime.as_deref())?)?;
    let splices = splices(&editable(&original)?, &request.replacements)
        .map_err(|faults| Error::invalid(format!("Nothing was changed in '{}':\n{faults}", original.path)))?;
    let (planned, edited) =
        (Planned::about(&original.path, original.stamp), markdown::apply(&original.bytes, &splices));
    changes.replace(original, edited)?;
    Ok(Planned { dry_run: request.dry_run(), ..planned })
}

/// The error has a line for each replacement.
fn splices(text: &str, replacements: &[Replacement]) -> std::result::Result<Vec<Splice>, String> {
    // Line endings are matched in their LF form. `dropped` has the place in that form of each CR that it lacks.
    let plain = text.replace("\r\n", "\n");
    let dropped: Vec<usize> =
        memmem::find_iter(text.as_bytes(), "\r\n").enumerate().map(|(earlier, at)| at - earlier).collect();
    let normal = LazyCell::new(|| normalize(&plain));
    let in_text = |at: usize| at + dropped.partition_point(|place| *place < at);

    let (mut found, mut report, mut is_sound) = (Vec::<(Span, usize)>::new(), Vec::new(), true);
    for (index, replacement) in replacements.iter().enumerate() {
        let (old, expected) =
            (replacement.old_text.replace("\r\n", "\n"), replacement.expected_matches.unwrap_or(1) as usize);
        let starts: Vec<usize> =
            if old.is_empty() { Vec::new() } else { memmem::find_iter(plain.as_bytes(), &old).collect() };
        let twin = replacements[..index].iter().position(|earlier| earlier.old_text.replace("\r\n", "\n") == old);
        // `aa` is found once in `aaa`, but could be either of two.
        let overlaps_itself = |start: &usize| {
            memmem::find(&plain.as_bytes()[start + 1..plain.len().min(start + 2 * old.len() - 1)], old.as_bytes())
                .is_some()
        };
        let mut numbering = lines::Numbering::new(&plain);
        let places: Vec<String> =
            starts.iter().take(MAX_LINES_NAMED).map(|start| numbering.at(*start).to_string()).collect();
        let count = format!("expected {expected} match(es), found {}", starts.len());
        let fault = match twin {
            _ if old.is_empty() => Some("oldText is empty. To add text, use edit-note".to_owned()),
            _ if expected == 0 => Some("expectedMatches must be 1 or more".to_owned()),
            Some(twin) => {
                Some(format!("it has the same oldText as replacement {}. Send it once, with expectedMatches", twin + 1))
            }
            None if starts.is_empty() && normal.contains(&normalize(&old)) => Some(format!(
                "{count}. The note has it with no-break spaces or accents of another form. Copy them, or match a part without any"
            )),
            None if starts.is_empty() => {
                Some(format!("{count}. Read the note again, and copy the text with its case and spaces"))
            }
            None if starts.len() != expected => {
                Some(format!("{count}, on line {}. Add text around it, or set expectedMatches", places.join(", ")))
            }
            None if starts.iter().any(overlaps_itself) => {
                Some("its matches overlap each other. Add text around it".to_owned())
            }
            None => None,
        };
        is_sound &= fault.is_none();
        found.extend(starts.iter().filter(|_| fault.is_none()).map(|start| (*start..start + old.len(), index)));
        report.push(format!("replacement {}: {}", index + 1, fault.unwrap_or(count)));
    }
    found.sort_by_key(|(span, _)| span.start);
    if let Some([(_, one), (_, other)]) = found.array_windows().find(|[one, other]| one.0.end > other.0.start) {
        report.push(format!("replacements {} and {} overlap. Merge them into one", one + 1, other + 1));
    } else if is_sound {
        let splice = |(span, index): &(Span, usize)| {
            Splice::replace(
                in_text(span.start)..in_text(span.end),
                lines::matching(text, &replacements[*index].new_text),
            )
        };
        return Ok(found.iter().map(splice).collect());
    }
    Err(report.join("\n"))
}
