//! Lists files, from the catalog alone.

use std::sync::Arc;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use vaultgate_proto::{Error, FileList, ListFilesRequest, ListNotesRequest, NameList, RecentNotesRequest, Result};
use vaultgate_runtime::fold::fold;
use wildmatch::WildMatch;

use super::Call;
use super::page::{Page, name_width};
use crate::catalog::Entry;
use crate::policy::extension;
use crate::store::{Birth, nearest_millisecond};

/// An mtime, a size and their tabs.
const COLUMNS_WIDTH: usize = 40;
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn notes(call: &Call, request: &ListNotesRequest) -> Result<FileList> {
    let folder = call.scope(request.path.as_deref())?;
    Ok(file_list(Page::new(request.limit, request.offset)?, call.catalog().notes_in(&folder)))
}

pub fn files(call: &Call, request: &ListFilesRequest) -> Result<FileList> {
    let (folder, page) = (call.scope(request.path.as_deref())?, Page::new(request.limit, request.offset)?);
    let Some(pattern) = request.extension.as_deref().filter(|pattern| *pattern != "*") else {
        return Ok(file_list(page, call.catalog().files_in(&folder)));
    };
    if pattern.is_empty()
        || pattern.chars().count() > 64
        || pattern.trim() != pattern
        || pattern.contains(['.', '/', '\\'])
    {
        let form = "send only what follows the last dot, such as pdf or jp*g, in at most 64 characters";
        return Err(Error::invalid(format!("Invalid extension \"{pattern}\": {form}")));
    }
    call.may_take_long()?;
    let pattern = WildMatch::new(&fold(pattern));
    let matches = |entry: &&Arc<Entry>| extension(&entry.path).is_some_and(|written| pattern.matches(&fold(written)));
    Ok(file_list(page, call.catalog().files_in(&folder).filter(matches)))
}

fn file_list<'a>(page: Page, entries: impl Iterator<Item = &'a Arc<Entry>>) -> FileList {
    let (entries, next_offset) = page.take(entries, |entry| name_width(&entry.path) + COLUMNS_WIDTH);
    FileList { files: entries.iter().map(|entry| entry.stamp.info(&entry.path)).collect(), next_offset }
}

pub fn new_notes(call: &Call, request: &RecentNotesRequest) -> Result<NameList> {
    call.may_take_long()?;
    let first_births = call.vault.folder.journal.blocking_lock().first_births()?;
    recent(call, request, |note| {
        let birth = Birth { inode: note.stamp.inode, time: note.born };
        nearest_millisecond(first_births.get(&birth).copied().unwrap_or(note.born))
    })
}

pub fn changed_notes(call: &Call, request: &RecentNotesRequest) -> Result<NameList> {
    call.may_take_long()?;
    recent(call, request, |note| note.stamp.modified())
}

fn recent(call: &Call, request: &RecentNotesRequest, time: impl Fn(&Entry) -> i64) -> Result<NameList> {
    let (folder, page) = (call.scope(request.path.as_deref())?, Page::new(request.limit, request.offset)?);
    let since = match request.since.as_deref() {
        Some(text) => {
            parse_time(text.trim()).ok_or_else(|| Error::invalid(format!("Invalid since timestamp: {text}")))?
        }
        None => Timestamp::now() - RECENT,
    };
    let catalog = call.catalog();
    Ok(page
        .names(catalog.notes_in(&folder).filter(|note| time(note) >= since.as_millisecond()).map(|note| &*note.path)))
}

/// Without an offset it is UTC, like every time that callers are shown.
fn parse_time(text: &str) -> Option<Timestamp> {
    text.parse().or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?)).ok()
}
