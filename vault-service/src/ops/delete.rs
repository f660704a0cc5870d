//! Deletes a file: into the vault's trash, or into the journal alone.

use vaultgate_proto::{DeleteRequest, Result};

use super::Call;
use super::locate::Wanted;
use super::write::Planned;
use crate::changeset::Changeset;

pub fn note(call: &Call, changes: &mut Changeset<'_>, request: &DeleteRequest) -> Result<Planned> {
    delete(call, changes, request, Wanted::Note)
}

pub fn file(call: &Call, changes: &mut Changeset<'_>, request: &DeleteRequest) -> Result<Planned> {
    delete(call, changes, request, Wanted::File)
}

fn delete(call: &Call, changes: &mut Changeset<'_>, request: &DeleteRequest, wanted: Wanted) -> Result<Planned> {
    let path = call.path(request.folder.as_deref(), &request.filename)?;
    call.refuse_folder(&path, wanted, "delete")?;
    let file = call.open_unchanged(&path, wanted, request.expected_mtime.as_deref())?;
    let trashed_as = if request.permanent() {
        changes.remove(&file).map(|()| None)?
    } else {
        Some(changes.trash(&file)?.to_string())
    };
    Ok(Planned { path: file.path.to_string(), trashed_as, ..Planned::default() })
}
