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
    /// Path with extension.
    filename: String,
    /// Prefix for filename.
    folder: Option<String>,
    /// Padded base64.
    content: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FetchFile {
    /// Path with extension.
    filename: String,
    /// Prefix for filename.
    folder: Option<String>,
    /// http or https.
    url: String,
    /// Lowers the size limit.
    max_bytes: Option<u64>,
    /// Lowers the time limit.
    timeout_ms: Option<u64>,
}

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::custom(
            "create-file",
            Adds,
            "Create a small file from base64. Never overwrites. Past a few KB, use fetch-file or upload-file.",
            create,
        ),
        Tool::custom(
            "fetch-file",
            Adds,
            "Download a public URL into the vault. Never overwrites. Use only a URL that the user wants, and never put \
             vault text in one.",
            fetch,
        )
        .reaching_outside(),
        Tool::custom(
            "upload-file",
            Adds,
            "Add a file from your disk: reserves a one-time URL to PUT it to with curl. Never overwrites.",
            |call, request| {
                reserve(call, request, |mut vault, request| async move { vault.upload_file(request).await })
            },
        ),
        Tool::custom(
            "replace-file",
            Alters,
            "Like upload-file, over an existing file, which moves to .trash. Call read-file first.",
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
