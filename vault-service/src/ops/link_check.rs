//! Finds the links that lead nowhere, and the notes that no link leads to.

use std::sync::Arc;

use rayon::prelude::*;
use vaultgate_proto::{CheckLinksRequest, LinkCheck, Result, Table};

use super::Call;
use super::page::Page;
use crate::catalog::{Catalog, Entry, Resolver, can_link};
use crate::markdown::anchors;
use crate::policy::{is_note, split};
use crate::search::excerpt;

const DEFAULT_ROWS: u32 = 100;
/// How many files are checked side by side before the page may be full.
const BATCH: usize = 256;
const MAX_TARGET_BYTES: usize = 500;

pub fn check(call: &Call, request: &CheckLinksRequest) -> Result<Table> {
    call.may_take_long()?;
    let (scope, page) = (
        call.scope_or_note(request.path.as_deref())?,
        Page::new(request.limit.or(Some(DEFAULT_ROWS)), request.offset)?,
    );
    let catalog = call.catalog();
    let resolver = catalog.file_names.resolver();
    let files = Vec::from_iter(catalog.get(&scope).into_iter().chain(catalog.files_in(&scope)));
    let rows = |file: &&Arc<Entry>| match request.kind() {
        _ if !call.shows(file.restriction) => Vec::new(),
        LinkCheck::Broken if can_link(&file.path) => {
            broken(&catalog, &resolver, file).into_iter().map(|[link, why]| vec![file.label(), link, why]).collect()
        }
        LinkCheck::Orphans if is_note(&file.path) && catalog.backlinks(&resolver, file).next().is_none() => {
            vec![vec![file.label()]]
        }
        _ => Vec::new(),
    };
    Ok(page.table(files.chunks(BATCH).flat_map(|batch| batch.par_iter().flat_map_iter(rows).collect::<Vec<_>>())))
}

/// Each link, and what it lacks. One to a denied or hidden file is taken to be sound.
fn broken(catalog: &Catalog, resolver: &Resolver<'_>, file: &Entry) -> Vec<[String; 2]> {
    let shown = |link: &str| format!("[[{}]]", excerpt(link, 0, MAX_TARGET_BYTES));
    let unresolved =
        file.facts.links.iter().filter(|target| resolver.resolve(target, &file.path).is_none()).map(|target| {
            let namesakes = resolver.ending_with(split(target).1, |path| catalog.get(path).is_some());
            [
                shown(target),
                namesakes
                    .iter()
                    .min()
                    .map_or("no such file".into(), |path| format!("no such file, but there is {path}")),
            ]
        });
    let lacks_anchor = |(target, subpath): &&(Box<str>, Box<str>)| {
        let linked = if target.is_empty() {
            Some(file)
        } else {
            resolver.resolve(target, &file.path).and_then(|it| catalog.get(it.path)).map(|it| &**it)
        };
        linked
            .is_some_and(|linked| linked.document_key().is_some() && !anchors::has_all(&linked.facts.anchors, subpath))
    };
    let adrift = file.facts.deep_links.iter().filter(lacks_anchor).map(|(target, subpath)| {
        [
            shown(&format!("{target}#{subpath}")),
            if subpath.starts_with('^') { "no such block" } else { "no such heading" }.into(),
        ]
    });
    unresolved.chain(adrift).collect()
}
