//! Reads one file from disk.

use std::borrow::Cow;
use std::collections::HashMap;

use tonic::codegen::Bytes;
use vaultgate_proto::note::View;
use vaultgate_proto::{self as proto, Error, ErrorCode, FileChunk, Outline, ReadFileRequest, ReadNoteRequest, Result};
use vaultgate_runtime::fold::normalize;
use vaultgate_runtime::text::timestamp;

use super::locate::Wanted;
use super::page::width;
use super::{Call, pick};
use crate::changeset::{Image, sha256};
use crate::markdown::{Note, decode, lines, readable, shown};
use crate::policy::{Restriction, is_note};

/// A larger file is read off the async thread.
const MAX_INLINE_BYTES: u64 = 64 << 10;
const CHUNK_BYTES: usize = 256 << 10;

pub fn note(call: &Call, request: &ReadNoteRequest) -> Result<proto::Note> {
    let path = call.source("", request.folder.as_deref(), &request.filename)?;
    call.check_readable(&path, Wanted::Note)?;
    let part = Part::of(request)?;
    let (file, restriction) = match request.version {
        Some(change) => call.version(&call.locate(&path, Wanted::Note)?, change)?,
        None => {
            let file = call.open(&path, Wanted::Note)?;
            if file.stamp.size > MAX_INLINE_BYTES {
                call.may_take_long()?;
            }
            call.read(file)?
        }
    };
    let (bytes, quarantined) = (&file.bytes, call.check_shown(restriction, &file.path)?.quarantined);
    if matches!(part, Part::Outline | Part::Section(_)) && !is_note(&file.path) {
        return Err(Error::invalid(format!("outline and heading need a note (.md), which '{}' is not", file.path)));
    }
    let decoded = shown(bytes);
    let text = &readable(&decoded.as_bytes()[lines::after_bom(&decoded)..]);

    let within_limit = |what: &str, text: &str| {
        let (size, limit) = (width(text), call.limits.note_chars);
        if size as u64 <= limit {
            return Ok(View::Text(text.to_owned()));
        }
        let advice = match (text.lines().count(), &part) {
            (0 | 1, _) => {
                "It is one line, so only a higher readNoteMaxChars in the server's config can show it.".into()
            }
            (_, Part::Lines(..)) => "Ask for fewer lines.".into(),
            (count, _) => format!(
                "Call with outline: true and then a heading, or read its {count} lines in parts with fromLine and toLine. \
                 The server's readNoteMaxChars sets the limit."
            ),
        };
        let fact =
            format!("{what} is {size} characters, which exceeds the {limit}-character read limit: {}.", file.path);
        Err(Error::new(ErrorCode::TooLarge, format!("{fact} {advice}")))
    };
    let view = match part {
        Part::Whole => within_limit("Note", text)?,
        Part::Outline => View::Outline(outline(&Note::parse(text))),
        Part::Section(heading) => {
            let span = pick::section(&Note::parse(text), heading, request.occurrence)?.span;
            within_limit(&format!("Section \"{}\"", heading.trim()), &text[span])?
        }
        Part::Lines(from, to) => within_limit("That range", line_range(text, from, to)?)?,
    };
    let (lossy, is_past) = (matches!(decoded, Cow::Owned(_)) && decode(bytes).is_none(), request.version.is_some());
    Ok(proto::Note { mtime: file.stamp.modified(), view: Some(view), lossy, quarantined, is_past })
}

enum Part<'a> {
    Whole,
    Outline,
    Section(&'a str),
    Lines(usize, usize),
}

impl<'a> Part<'a> {
    fn of(request: &'a ReadNoteRequest) -> Result<Self> {
        let range = request
            .from_line
            .or(request.to_line)
            .map(|_| (request.from_line.unwrap_or(1), request.to_line.unwrap_or(u32::MAX)));
        let complaint = match (request.outline(), request.heading.as_deref(), range) {
            (_, None, _) if request.occurrence.is_some() => "occurrence needs a heading",
            (false, None, None) => return Ok(Self::Whole),
            (true, None, None) => return Ok(Self::Outline),
            (false, Some(heading), None) if heading.trim().is_empty() => {
                "heading must not be empty. Leave it out to read the whole note"
            }
            (false, Some(heading), None) => return Ok(Self::Section(heading)),
            (false, None, Some((from, to))) if from == 0 || to < from => {
                "fromLine counts from 1, and toLine must not be before it"
            }
            (false, None, Some((from, to))) => return Ok(Self::Lines(from as usize, to as usize)),
            _ => "Send only one of outline, heading, and fromLine with toLine",
        };
        Err(Error::invalid(complaint))
    }
}

/// With the last line's break, so that the ranges of a note add up to it.
fn line_range(text: &str, from: usize, to: usize) -> Result<&str> {
    let mut starts = lines::each(text, 0).map(|(start, _)| start);
    match starts.nth(from - 1) {
        Some(start) => Ok(&text[start..starts.nth(to - from).unwrap_or(text.len())]),
        None if from == 1 => Ok(text),
        None => Err(Error::invalid(format!("Invalid fromLine {from}: the note has {} lines", text.lines().count()))),
    }
}

fn outline(note: &Note<'_>) -> Outline {
    let mut namesakes: HashMap<String, u32> = HashMap::new();
    let mut numbering = lines::Numbering::new(note.text);
    let sections = note.sections().map(|section| {
        let (text, from_line) = (&note.text[section.span.clone()], numbering.at(section.span.start) as u32);
        proto::Section {
            heading: section.heading.text.to_owned(),
            level: section.heading.level.into(),
            from_line,
            to_line: from_line + text.matches('\n').count() as u32,
            characters: width(text) as u64,
            occurrence: *namesakes.entry(normalize(section.heading.text)).and_modify(|count| *count += 1).or_insert(1),
            occurrences: 0,
        }
    });
    let mut sections: Vec<_> = sections.collect();
    for section in &mut sections {
        section.occurrences = namesakes.get(&normalize(&section.heading)).copied().unwrap_or(1);
    }
    Outline { characters: width(note.text) as u64, lines: note.text.lines().count() as u32, sections }
}

pub fn file(call: &Call, request: &ReadFileRequest) -> Result<Vec<FileChunk>> {
    let path = call.source("", request.folder.as_deref(), &request.filename)?;
    call.check_readable(&path, Wanted::File)?;
    let file = call.open(&path, Wanted::File)?;
    if file.stamp.size > MAX_INLINE_BYTES {
        call.may_take_long()?;
    }
    let restriction = call.check_shown(call.restriction(&file)?, &file.path)?;
    let mut data = match file.read(call.limits.file_bytes) {
        Ok(bytes) => Bytes::from(bytes),
        Err(error) if error.code == ErrorCode::TooLarge => {
            let (hash, mtime) = (hex::encode(Image::of_file(&file)?.hash), timestamp(file.stamp.modified()));
            return Err(Error::new(error.code, format!("{error} (sha256 {hash}, Last-Modified {mtime})")));
        }
        Err(error) => return Err(error),
    };
    let quarantined =
        call.check_shown(restriction | Restriction::marked_in(&file.path, &data), &file.path)?.quarantined;
    let info = proto::FileInfo { size: data.len() as u64, ..file.stamp.info(&file.path) };
    let mut chunks =
        vec![FileChunk { file: Some(info), sha256: hex::encode(sha256(&data)), data: Bytes::new(), quarantined }];
    while !data.is_empty() {
        chunks.push(FileChunk { data: data.split_to(CHUNK_BYTES.min(data.len())), ..FileChunk::default() });
    }
    Ok(chunks)
}
