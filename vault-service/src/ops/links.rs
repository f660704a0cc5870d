//! Follows links, in both directions.

use std::sync::Arc;

use vaultgate_proto::{FindBacklinksRequest, NameList, ResolveWikilinkRequest, Result};

use super::locate::Wanted;
use super::page::Page;
use super::{Call, required};
use crate::catalog::{Entry, LinkKey};
use crate::policy::{extension, is_note};

/// With more candidates than this, a call leaves the async thread.
const MAX_INLINE_LINKERS: usize = 64;

pub fn backlinks(call: &Call, request: &FindBacklinksRequest) -> Result<NameList> {
    let typed = call.path(request.folder.as_deref(), &request.filename)?;
    let page = Page::new(request.limit, request.offset)?;
    let located = call.locate(&typed, Wanted::Note)?;
    let catalog = call.catalog();
    // Links ignore case, so this does too.
    let known = catalog.get_in_any_case(&located);
    let key = LinkKey::of(&located);
    let linkers = catalog.linkers(key);
    if linkers.len() > MAX_INLINE_LINKERS {
        call.may_take_long()?;
    }

    let resolver = catalog.file_names.resolver();
    if let Some(file) = known {
        return Ok(page.names(catalog.backlinks(&resolver, file).map(|(linker, _)| &*linker.path)));
    }
    // A missing file is linked by the broken links that would reach it: as a note, or under the name as typed.
    let imagined = [Some(&located), Some(&typed).filter(|path| extension(path).is_some() && !is_note(path))];
    let imagined: Vec<_> =
        imagined.into_iter().flatten().map(|path| catalog.file_names.resolver_after([], [path])).collect();
    let would_reach = |target: &str, source: &str| {
        resolver.resolve(target, source).is_none()
            && imagined.iter().any(|resolver| resolver.resolve(target, source).is_some())
    };
    let links_here =
        |linker: &&Arc<Entry>| linker.facts.links.with_key(key).any(|link| would_reach(link.target, &linker.path));
    Ok(page.names(linkers.iter().filter(links_here).map(|linker| &*linker.path)))
}

pub fn resolve(call: &Call, request: &ResolveWikilinkRequest) -> Result<NameList> {
    let target = call.gate().check(required(Some(&request.target), "target is required")?.trim())?;
    let page = Page::new(request.limit, request.offset)?;
    let catalog = call.catalog();
    let resolver = catalog.file_names.resolver();
    let mut paths = resolver.ending_with(&target, |path| catalog.get(path).is_some());
    paths.sort_unstable();
    Ok(page.names(paths.into_iter()))
}
