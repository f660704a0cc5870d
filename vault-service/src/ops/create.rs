//! Creates notes and folders.

use vaultgate_proto::{CreateFolderRequest, CreateNoteRequest, Error, Result};

use super::Call;
use super::locate::Wanted;
use super::write::Planned;
use crate::changeset::{Changeset, Image};
use crate::store::{Kind, Stamp};

pub fn note(call: &Call, changes: &mut Changeset<'_>, request: &CreateNoteRequest) -> Result<Planned> {
    let path = call.note_name("", call.path(request.folder.as_deref(), &request.filename)?)?;
    let taken = |path: &str| format!("Note already exists: {path}. Change it with edit-note, or choose another name.");
    let path = call.vacant(&path, None, taken)?;
    changes.create(&path, Image::of(request.content().into()))?;
    Ok(Planned::about(&path, Stamp::default()))
}

pub fn folder(call: &Call, changes: &mut Changeset<'_>, request: &CreateFolderRequest) -> Result<Planned> {
    let mut path = call.locate(&call.gate().check(&request.folder)?, Wanted::File)?;
    if path.is_empty() {
        return Err(Error::invalid("folder is required"));
    }
    if call.store().stat(&path)?.is_none_or(|(kind, _)| kind != Kind::Folder) {
        path = call.vacant(&path, None, |path| format!("'{path}' already exists. Choose another name."))?;
        changes.create_folder(&path)?;
    }
    Ok(Planned { path: path.to_string(), ..Planned::default() })
}
