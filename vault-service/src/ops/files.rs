//! Puts a whole file in place. Each check is made twice: before any byte is sent, and at the commit.

use vaultgate_proto::{Error, ErrorCode, NewFile, Previous, ReplaceFileRequest, Result, Upload, UploadFileRequest};

use super::Call;
use super::locate::Wanted;
use super::write::Planned;
use crate::changeset::{Changeset, Image};
use crate::policy::CheckedPath;
use crate::store::{Opened, Stamp};

pub struct Placement {
    pub path: String,
    pub replaces: Option<Previous>,
    pub image: Image,
}

/// The path as it will be on disk.
pub fn check_new(call: &Call, file: &NewFile) -> Result<String> {
    Ok(free_path(call, file.folder.as_deref(), &file.filename, "")?.to_string())
}

pub fn check_upload(call: &Call, request: &UploadFileRequest) -> Result<Upload> {
    let advice = ". Choose another name, or use replace-file.";
    let path = free_path(call, request.folder.as_deref(), &request.filename, advice)?;
    upload(call, &path, request.size, &request.sha256)
}

pub fn check_replacement(call: &Call, request: &ReplaceFileRequest) -> Result<Upload> {
    call.may_take_long()?;
    let path = call.locate(&call.path(request.folder.as_deref(), &request.filename)?, Wanted::File)?;
    call.check_readable(&path, Wanted::File)?;
    let upload = upload(call, &path, request.size, &request.sha256)?;
    let previous =
        Previous { sha256: hash("expectedSha256", &request.expected_sha256)?, mtime: request.expected_mtime.clone() };
    open_previous(call, &path, &previous)?;
    if previous.sha256 == upload.sha256 {
        return Err(Error::invalid(
            "sha256 equals expectedSha256: the file has this content already, so there is nothing to send",
        ));
    }
    Ok(Upload { replaces: Some(previous), ..upload })
}

pub fn place(call: &Call, changes: &mut Changeset<'_>, placement: &Placement) -> Result<Planned> {
    let Some(previous) = &placement.replaces else {
        let path = free_path(call, None, &placement.path, "")?;
        changes.create(&path, placement.image.clone())?;
        return Ok(Planned::about(&path, Stamp::default()));
    };
    let path = call.gate().check(&placement.path)?;
    let (file, image) = open_previous(call, &path, previous)?;
    let trashed_as = Some(changes.supersede(&file, image, placement.image.clone())?.to_string());
    Ok(Planned { trashed_as, ..Planned::about(&path, file.stamp) })
}

fn free_path(call: &Call, folder: Option<&str>, filename: &str, advice: &str) -> Result<CheckedPath> {
    let path =
        call.vacant(&call.path(folder, filename)?, None, |path| format!("File already exists: {path}{advice}"))?;
    // A file may stand where a folder must.
    Changeset::new(call.store()).create_folder(&path.parent())?;
    call.gate().restriction(&path).check_writable(&path)?;
    Ok(path)
}

fn open_previous(call: &Call, path: &CheckedPath, previous: &Previous) -> Result<(Opened, Image)> {
    if call.store().stat(path)?.is_none() {
        return Err(Error::new(
            ErrorCode::NotFound,
            format!("File does not exist: {path}. Use upload-file to create it."),
        ));
    }
    let file = call.open_unchanged(path, Wanted::File, Some(&previous.mtime))?;
    call.restriction(&file)?.check_writable(path).and(file.check_writable())?;
    let image = Image::of_file(&file)?;
    let (expected, actual) = (&previous.sha256, hex::encode(image.hash));
    if actual != *expected {
        let why = format!("file content differs (expected sha256 {expected}, actual {actual}). Re-read and retry.");
        return Err(Error::new(ErrorCode::Conflict, format!("Precondition failed: {why}")));
    }
    Ok((file, image))
}

fn upload(call: &Call, path: &CheckedPath, size: u32, sha256: &str) -> Result<Upload> {
    let limit = call.limits.upload_bytes;
    if !(1..=limit).contains(&size.into()) {
        return Err(Error::invalid(format!(
            "Invalid size {size}: send the file's length in bytes, from 1 to {limit} (uploadMaxBytes)"
        )));
    }
    Ok(Upload { path: path.to_string(), size: size.into(), sha256: hash("sha256", sha256)?, ..Upload::default() })
}

fn hash(argument: &str, text: &str) -> Result<String> {
    let invalid = |_| Error::invalid(format!("Invalid {argument}: send the SHA-256 as 64 hex digits"));
    hex::decode_to_slice(text, &mut [0; 32]).map(|()| text.to_ascii_lowercase()).map_err(invalid)
}
