//! Moves a file, so that every link still reaches what it reached before.

use std::collections::BTreeSet;

use vaultgate_proto::{Error, MoveRequest, Result};

use super::Call;
use super::locate::{Wanted, restricted};
use super::relink::Relinker;
use super::write::Planned;
use crate::catalog::can_link;
use crate::changeset::Changeset;
use crate::policy::{CheckedPath, is_in_trash, is_note};

pub fn note(call: &Call, changes: &mut Changeset<'_>, request: &MoveRequest) -> Result<Planned> {
    relocate(call, changes, request, Wanted::Note)
}

pub fn file(call: &Call, changes: &mut Changeset<'_>, request: &MoveRequest) -> Result<Planned> {
    relocate(call, changes, request, Wanted::File)
}

fn relocate(call: &Call, changes: &mut Changeset<'_>, request: &MoveRequest, wanted: Wanted) -> Result<Planned> {
    let from = call.source("source ", request.folder.as_deref(), &request.filename)?;
    let mut to = call.path_as("destination ", request.new_folder.as_deref(), &request.new_filename)?;
    call.vault.index.catch_up();
    call.refuse_folder(&from, wanted, "move")?;
    let file = call.open_unchanged(&from, wanted, request.expected_mtime.as_deref())?;
    let from = &file.path;

    if wanted == Wanted::Note && is_note(from) {
        to = call.note_name("destination ", to)?;
    } else if call.is_protected(from) && !call.is_protected(&to) {
        let why = if is_note(&to) { "is a note" } else { "is not protected" };
        return Err(restricted(from, &format!(" and the destination {why}")));
    } else if wanted == Wanted::File && is_note(from) != is_note(&to) {
        let advice = "Keep the extension, or use move-note if that is really meant";
        return Err(Error::invalid(format!(
            "move-file cannot turn a note into another kind of file, or the reverse. {advice}"
        )));
    }
    let to = call.vacant(&to, Some(from), |path| format!("Destination already exists: {path}"))?;
    changes.rename(&file, &to)?;
    // Deleting left the links as they were, so restoring does too.
    if !is_in_trash(from) {
        // The watcher may not have told of a file that is this new.
        call.vault.index.update(from.scan_path().as_slice());
        keep_links(call, changes, from, &to)?;
    }
    Ok(Planned { path: from.to_string(), ..Planned::about(&to, file.stamp) })
}

fn keep_links(call: &Call, changes: &mut Changeset<'_>, from: &CheckedPath, to: &CheckedPath) -> Result<()> {
    let catalog = call.catalog();
    let relinker = Relinker::new(&catalog, call.gate(), from, to)?;
    // Only a link that spells the old name or the new one can change its meaning, or one in the moved file.
    let linkers = catalog.linkers(from).union(catalog.linkers(to)).filter(|linker| relinker.affects(linker));
    let mut sources: BTreeSet<&CheckedPath> = linkers.map(|linker| &linker.path).collect();
    sources.remove(from);
    sources.extend(catalog.get(from).filter(|moved| can_link(to) && !moved.facts.links.is_empty()).map(|_| from));

    for source in sources {
        let Some(original) = call.read_if_present(source)? else { continue };
        let edited = relinker.rewrite(&original)?;
        changes.replace(original, edited)?;
    }
    Ok(())
}
