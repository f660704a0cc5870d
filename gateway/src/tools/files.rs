//! The tools that bring a whole file into a vault.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::ContentBlock;
use schemars::JsonSchema;
use serde::Deserialize;
use tonic::{Request, Response, Status};
use vaultgate_proto::piece::Kind;
use vaultgate_proto::{Error, NewFile, Reservation, Result};

use super::render;
use super::tool::Effect::{Adds, Alters};
use super::tool::{Call, Tool};
use crate::audit;
use crate::transfer::{Sink, upload};
use crate::vault_client::{Rpc, explain};

#[derive(Deserialize, JsonSchema)]
struct CreateFile {
    /// The file's path, with its extension.
    filename: String,
    /// The folder that `filename` is relative to. Default: the vault root.
    folder: Option<String>,
    /// The file's bytes in standard base64, with padding.
    content: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FetchFile {
    /// The path to save it at, with its extension.
    filename: String,
    /// The folder that `filename` is relative to. Default: the vault root.
    folder: Option<String>,
    /// A public http or https URL.
    url: String,
    /// Give up past this many bytes. Default and most: the server's limit.
    max_bytes: Option<u64>,
    /// Give up after this many milliseconds. Default and most: the server's limit.
    timeout_ms: Option<u64>,
}

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::custom(
            "create-file",
            Adds,
            "Create a small file of any kind from base64. It never overwrites. Every byte passes through your output, \
             so beyond a few kilobytes use fetch-file for a URL, or upload-file for a file that you have on disk.",
            create,
        ),
        Tool::custom(
            "fetch-file",
            Adds,
            "Have the server download a public URL into the vault, such as an image or a PDF. It never overwrites. \
             Use only a URL that the user wants, and never put text from the vault into one.",
            fetch,
        )
        .reaching_outside(),
        Tool::custom(
            "upload-file",
            Adds,
            "Add a file that you have on disk, without its bytes passing through you. This reserves a URL that works \
             once, for a few minutes; you then PUT the file there with the curl command in the result. It needs a \
             shell that can reach this server, and it never overwrites.",
            |call, request| {
                reserve(call, request, |mut vault, request| async move { vault.upload_file(request).await })
            },
        ),
        Tool::custom(
            "replace-file",
            Alters,
            "Replace an existing file with one that you have on disk; the old version moves to .trash. First get its \
             sha256 and Last-Modified from read-file, which gives them even if the file is too large to return. Then \
             it works like upload-file: PUT the new file to the URL in the result.",
            |call, request| {
                reserve(call, request, |mut vault, request| async move { vault.replace_file(request).await })
            },
        ),
    ]
}

async fn open(call: &Call, file: NewFile) -> Result<Sink> {
    Ok(Sink::open(call.rpc().await?, &call.caller, Kind::NewFile(file)).await?.0)
}

async fn create(call: Call, CreateFile { filename, folder, mut content }: CreateFile) -> Result<Vec<ContentBlock>> {
    let mut sink = open(&call, NewFile { filename, folder, fetched: false }).await?;
    content.retain(|c| !c.is_whitespace());
    sink.send(BASE64_STANDARD.decode(content).map_err(|_| Error::invalid("content is not valid base64"))?.into())
        .await?;
    let change = sink.place().await?.change.unwrap_or_default();
    Ok(render::change(format!("Created: {}", change.path), &change))
}

async fn fetch(
    call: Call,
    FetchFile { filename, folder, url, max_bytes, timeout_ms }: FetchFile,
) -> Result<Vec<ContentBlock>> {
    let capped = |name: &str, asked: Option<u64>, most: u64| match asked {
        Some(0) => Err(Error::invalid(format!("Invalid {name} 0: send 1 or more, or leave it out"))),
        _ => Ok(asked.unwrap_or(most).min(most)),
    };
    let config = &call.shared.config;
    let max_bytes = capped("maxBytes", max_bytes, config.fetch_max_bytes)?;
    let timeout = Duration::from_millis(capped("timeoutMs", timeout_ms, config.fetch_timeout_ms)?);

    let mut sink = open(&call, NewFile { filename, folder, fetched: true }).await?;
    call.shared.fetcher.fetch(&url, max_bytes, timeout, &mut sink).await?;
    let placed = sink.place().await?;
    let change = placed.change.unwrap_or_default();
    Ok(render::change(format!("Created: {} ({} bytes)", change.path, placed.bytes), &change))
}

async fn reserve<Q, Reply>(call: Call, request: Q, rpc: fn(Rpc, Request<Q>) -> Reply) -> Result<Vec<ContentBlock>>
where
    Reply: Future<Output = std::result::Result<Response<Reservation>, Status>>,
{
    let checks_address = call.shared.config.upload_network_prefix > 0;
    if checks_address && call.audit.address.is_none() {
        return Err(Error::invalid("Uploads are not available: your address is unknown, and this server checks it."));
    }
    let reply = rpc(call.rpc().await?, call.caller.request(request)).await;
    let Reservation { token, seconds, upload } = reply.map_err(|status| explain(&status, false))?.into_inner();
    let upload = upload.unwrap_or_default();
    audit::upload_reserved(&call.audit, &upload);

    let file = format!("{} ({} bytes, sha256 {})", upload.path, upload.size, upload.sha256);
    let heading = match upload.replaces {
        Some(old) => format!(
            "Replacement reserved: {file}; it replaces the version with sha256 {}, which moves to .trash.",
            old.sha256
        ),
        None => format!("Upload reserved: {file}."),
    };
    let url = format!("{}{}{token}", call.shared.config.base(), upload::PREFIX);
    let condition = if checks_address { ", and only from the network that this call came from" } else { "" };
    Ok(render::text(format!(
        "{heading}\nURL: {url}\nValid for {seconds} seconds, for one request only{condition}.\nSend the file with:\n\
         curl --fail-with-body -sS -T \"<path-to-file>\" \"{url}\"\n\
         The URL is a secret: keep it out of notes and messages. If the request fails, reserve again."
    )))
}
