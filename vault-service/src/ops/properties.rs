//! Sets and removes a property.

use vaultgate_proto::{Error, RemoveFrontmatterFieldRequest, Result, SetFrontmatterFieldRequest};

use super::locate::Wanted;
use super::write::{Planned, edit_markdown};
use super::{Call, required};
use crate::changeset::Changeset;
use crate::markdown::properties::Editor;
use crate::markdown::{Refusal, Splice};
use crate::policy::CheckedPath;

pub fn set(call: &Call, changes: &mut Changeset<'_>, request: &SetFrontmatterFieldRequest) -> Result<Planned> {
    let path = call.path(request.folder.as_deref(), &request.filename)?;
    let (field, value) =
        (field_name(&request.field)?, request.value.as_ref().ok_or(Error::invalid("value is required"))?);
    edit(call, changes, &path, request.expected_mtime.as_deref(), |editor| editor.set(field, value))
}

pub fn remove(call: &Call, changes: &mut Changeset<'_>, request: &RemoveFrontmatterFieldRequest) -> Result<Planned> {
    let path = call.path(request.folder.as_deref(), &request.filename)?;
    let field = field_name(&request.field)?;
    edit(call, changes, &path, request.expected_mtime.as_deref(), |editor| editor.remove(field))
}

fn edit(
    call: &Call,
    changes: &mut Changeset<'_>,
    path: &CheckedPath,
    expected_mtime: Option<&str>,
    edit: impl FnOnce(&Editor<'_>) -> std::result::Result<Vec<Splice>, Refusal>,
) -> Result<Planned> {
    let (original, _) = call.read(call.open_unchanged(path, Wanted::Note, expected_mtime)?)?;
    let edited = call.without_residue(&original, edit_markdown(&original, |text| edit(&Editor::new(text)?))?)?;
    let planned = Planned::about(&original.path, original.stamp);
    changes.replace(original, edited)?;
    Ok(planned)
}

fn field_name(field: &str) -> Result<&str> {
    let field = required(Some(field), "field is required")?.trim();
    if field.eq_ignore_ascii_case("tags") {
        Err(Error::invalid("field must not be tags. Use add-tags or remove-tags"))
    } else if field.contains(char::is_control) || field.chars().count() > 256 {
        Err(Error::invalid("field must be one line of at most 256 characters"))
    } else {
        Ok(field)
    }
}
