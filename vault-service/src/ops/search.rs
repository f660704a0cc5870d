//! Exact and ranked search.

use std::sync::Arc;

use vaultgate_proto::{
    Error, Hit, HitList, Match, MatchList, Result, SearchNotesRequest, SearchType, SearchVaultRequest,
};

use super::page::{Page, name_width, width};
use super::select::owned;
use super::{Call, required};
use crate::catalog::{Entry, labelled};
use crate::markdown::readable;
use crate::policy::{is_within, split};
use crate::search::exact::Needle;
use crate::search::{Highlighter, Query, Ranking, rank};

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
    let page = Page::new(request.limit, request.offset)?;
    if request.query.is_empty() {
        return Err(Error::invalid("query is required"));
    }
    check_length(&request.query)?;
    if request.query.contains(['\n', '\r']) {
        return Err(Error::invalid("query must be one line. Send the most distinctive of its lines"));
    }
    let needle = if request.regex() { Needle::pattern(&request.query)? } else { Needle::new(&request.query) };
    let notes_where =
        |unwanted: SearchType, test: &(dyn Fn(&Entry) -> bool + Sync)| match request.search_type() == unwanted {
            true => Ok(Vec::new()),
            false => call.notes_in(request.path.as_deref(), &[], test, owned),
        };
    let candidates = notes_where(SearchType::Filename, &|note| needle.may_be_in(note))?;
    let named = notes_where(SearchType::Content, &|note| needle.is_in(&note.path))?;

    let by_name = named.iter().map(|note| Match { path: note.label(), line: None });
    let read =
        |note: &Arc<Entry>| call.peek(note).map(|(file, restriction)| (labelled(&file.path, restriction), file.bytes));
    let (matches, next_offset) = page.take(needle.scan(read, &candidates, page.reach()).chain(by_name), match_width);
    Ok(MatchList { matches, next_offset })
}

pub(super) fn match_width(found: &Match) -> usize {
    name_width(&found.path) + found.line.as_ref().map_or(0, |line| width(&line.text) + LABEL_WIDTH)
}

pub(super) fn best(call: &Call, query: &str, folder: Option<&str>, wanted: usize) -> Result<(Query, Ranking)> {
    let folder = call.scope(folder)?;
    check_length(required(Some(query), "query is required")?)?;
    let asked = Query::parse(query);
    let admits = |note: &Entry| is_within(&note.path, &folder) && call.shows(note.restriction);
    rank(&call.vault.index, &asked, &admits, wanted).map(|ranking| (asked, ranking)).map_err(Error::internal)
}

pub fn ranked(call: &Call, request: &SearchNotesRequest) -> Result<HitList> {
    call.may_take_long()?;
    let page = Page::new(request.limit.or(Some(DEFAULT_HITS)), request.offset)?;
    let (asked, ranking) = best(call, &request.query, request.path.as_deref(), page.reach())?;
    let highlighter = Highlighter::new(ranking.tolerant.as_ref().unwrap_or(&asked).terms());
    let hit = |note: &Arc<Entry>| {
        let (note, current) = call.peek_indexed(note)?;
        let (passages, summary_only) =
            highlighter.passages(split(&note.path).1, &readable(&current.bytes), &note.facts.headings);
        Some(Hit { file: Some(note.stamp.info(&note.label())), passages, summary_only })
    };
    // Only the notes on the page are read.
    let on_page = page.offset..page.reach() - 1;
    let hits =
        ranking.notes.iter().enumerate().map(|(place, note)| on_page.contains(&place).then(|| hit(note)).flatten());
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
