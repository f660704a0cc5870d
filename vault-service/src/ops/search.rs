//! Exact and ranked search.

use vaultgate_proto::{
    Error, Hit, HitList, Match, MatchList, Result, SearchNotesRequest, SearchType, SearchVaultRequest,
};

use super::page::{Page, name_width, width};
use super::{Call, required};
use crate::catalog::Entry;
use crate::changeset::Original;
use crate::markdown::{HeadingMarks, Note, readable};
use crate::policy::split;
use crate::search::exact::Needle;
use crate::search::{Highlighter, Query, rank};

const MAX_QUERY_CHARS: usize = 1000;
const DEFAULT_HITS: u32 = 10;
/// A line number or an mtime, and the punctuation around it.
const LABEL_WIDTH: usize = 12;
const HIT_LABEL_WIDTH: usize = 70;

fn check_length(query: &str) -> Result<()> {
    match query.chars().count() {
        0..=MAX_QUERY_CHARS => Ok(()),
        _ => {
            Err(Error::invalid(format!("query is longer than {MAX_QUERY_CHARS} characters. Send a shorter part of it")))
        }
    }
}

pub fn exact(call: &Call, request: &SearchVaultRequest) -> Result<MatchList> {
    call.may_take_long()?;
    let (folder, page) = (call.scope(request.path.as_deref())?, Page::new(request.limit, request.offset)?);
    if request.query.is_empty() {
        return Err(Error::invalid("query is required"));
    }
    check_length(&request.query)?;
    if request.query.contains(['\n', '\r']) {
        return Err(Error::invalid("query must be one line. Send the most distinctive of its lines"));
    }
    let needle = Needle::new(&request.query);
    let notes_where = |unwanted: SearchType, test: &dyn Fn(&Entry) -> bool| match request.search_type() == unwanted {
        true => Vec::new(),
        false => call.catalog().notes_in(&folder).filter(|note| test(note)).cloned().collect(),
    };
    let candidates = notes_where(SearchType::Filename, &|note| needle.may_be_in(note));
    let named = notes_where(SearchType::Content, &|note| needle.is_in(&note.path));

    let by_name = named.iter().map(|note| Match { path: note.path.to_string(), line: None });
    let (matches, next_offset) = page
        .take(needle.scan(call.store(), &candidates, page.reach()).chain(by_name), |found| {
            name_width(&found.path) + found.line.as_ref().map_or(0, |line| width(&line.text) + LABEL_WIDTH)
        });
    Ok(MatchList { matches, next_offset })
}

pub fn ranked(call: &Call, request: &SearchNotesRequest) -> Result<HitList> {
    call.may_take_long()?;
    let folder = call.scope(request.path.as_deref())?;
    let page = Page::new(request.limit.or(Some(DEFAULT_HITS)), request.offset)?;
    check_length(required(Some(&request.query), "query is required")?)?;

    let asked = Query::parse(&request.query);
    let ranking = rank(&call.vault.index, &asked, &folder, page.reach()).map_err(Error::internal)?;
    let highlighter = Highlighter::new(ranking.tolerant.as_ref().unwrap_or(&asked).terms());
    let hit = |note: &Entry| {
        let current = call.store().open(&note.path).and_then(Original::read).ok();
        let text = readable(current.as_ref().map_or(&[], |current| &current.bytes));
        let is_as_indexed = current.as_ref().is_some_and(|current| current.stamp == note.stamp);
        let headings = if is_as_indexed { &note.facts.headings } else { &HeadingMarks::of(&Note::parse(&text)) };
        let (passages, summary_only) = highlighter.passages(split(&note.path).1, &text, headings);
        Hit { file: Some(note.stamp.info(&note.path)), passages, summary_only }
    };
    // Only the notes on the page are read.
    let on_page = page.offset..page.reach() - 1;
    let hits = ranking.notes.iter().enumerate().map(|(place, note)| on_page.contains(&place).then(|| hit(note)));
    let (hits, next_offset) = page.take(hits, |hit| hit.as_ref().map_or(0, hit_width));
    let hits: Vec<Hit> = hits.into_iter().flatten().collect();
    Ok(HitList { approximate: ranking.tolerant.is_some() && !hits.is_empty(), hits, next_offset })
}

fn hit_width(hit: &Hit) -> usize {
    let texts = hit
        .passages
        .iter()
        .flat_map(|passage| passage.headings.iter().chain(passage.line.iter().map(|line| &line.text)));
    let passages: usize = texts.map(|text| width(text) + LABEL_WIDTH).sum();
    hit.file.as_ref().map_or(0, |file| name_width(&file.path)) + HIT_LABEL_WIDTH + passages
}
