//! Lists files, from the catalog alone.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use vaultgate_proto::{
    Error, FileInfo, FileList, ListFilesRequest, ListNotesRequest, NameList, RecentNotesRequest, Result,
};
use vaultgate_runtime::fold::fold;
use wildmatch::WildMatch;

use super::Call;
use super::page::{Page, name_width};
use crate::catalog::Entry;
use crate::policy::{extension, is_note, is_trash};
use crate::store::{Birth, nearest_millisecond};

/// An mtime, a size and their tabs.
const COLUMNS_WIDTH: usize = 40;
const MAX_INLINE_OFFSET: usize = 1000;
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn notes(call: &Call, request: &ListNotesRequest) -> Result<FileList> {
    list(call, request.path.as_deref(), Page::new(request.limit, request.offset)?, is_note)
}

pub fn files(call: &Call, request: &ListFilesRequest) -> Result<FileList> {
    let (folder, page) = (request.path.as_deref(), Page::new(request.limit, request.offset)?);
    let Some(pattern) = request.extension.as_deref().filter(|pattern| *pattern != "*") else {
        return list(call, folder, page, |_| true);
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
    list(call, folder, page, |path| extension(path).is_some_and(|written| pattern.matches(&fold(written))))
}

fn list(call: &Call, folder: Option<&str>, page: Page, wanted: impl Fn(&str) -> bool) -> Result<FileList> {
    let width = |file: &FileInfo| {
        let origin =
            file.origin.as_ref().map_or(0, |origin| name_width(&file.path) + name_width(origin) + COLUMNS_WIDTH);
        name_width(&file.path) + COLUMNS_WIDTH + origin
    };
    let (files, next_offset) = if folder.is_some_and(is_trash) {
        call.may_take_long()?;
        let trashed = &call.vault.folder.trashed;
        let present = |path: String| {
            let file = call.store().open(&call.trashed(&path)?).ok()?;
            let stamp = call.restriction(&file).ok().filter(|it| !it.hidden).map(|_| file.stamp)?;
            Some(FileInfo { origin: trashed.origin(&path), ..stamp.info(&path) })
        };
        page.take(trashed.paths().into_iter().filter(|path| wanted(path)).filter_map(present), width)
    } else {
        if page.offset > MAX_INLINE_OFFSET {
            call.may_take_long()?;
        }
        let (folder, catalog) = (call.scope(folder)?, call.catalog());
        page.take(
            catalog.files_in(&folder).filter(|file| wanted(&file.path)).map(|file| file.stamp.info(&file.path)),
            width,
        )
    };
    Ok(FileList { files, next_offset })
}

pub fn new_notes(call: &Call, request: &RecentNotesRequest) -> Result<NameList> {
    call.may_take_long()?;
    let first_births = call.history().first_births()?;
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
    let since = request.since.as_deref().map_or(Ok(Timestamp::now() - RECENT), parse_since)?;
    let catalog = call.catalog();
    Ok(page
        .names(catalog.notes_in(&folder).filter(|note| time(note) >= since.as_millisecond()).map(|note| &*note.path)))
}

/// Without an offset it is UTC, like every time that callers are shown.
pub(super) fn parse_since(text: &str) -> Result<Timestamp> {
    let time = text.trim().parse().or_else(|_| TimeZone::UTC.to_timestamp(text.trim().parse::<DateTime>()?));
    time.map_err(|_| Error::invalid(format!("Invalid since timestamp: {text}")))
}
