//! The tools that change nothing.

use futures_util::TryStreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use vaultgate_runtime::text::{one_line, timestamp};

use super::render;
use super::tool::Effect::Reads;
use super::tool::{Tool, rpc};

const NO_NOTES: &str = "No notes found";

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "search-notes",
            Reads,
            "Find notes on a topic, best first, with matching passages. Start here if you lack a path. Covers names, \
             aliases, tags, properties and text; forgives accents and typos.",
            rpc!(search_notes),
            |_, reply| render::hits(&reply),
        )
        .showing_text(),
        Tool::new(
            "search-vault",
            Reads,
            "Grep the notes for exact text, ignoring case. Returns `path:line: text`. For topics, use search-notes.",
            rpc!(search_vault),
            |_, reply| render::matches(&reply, "No results found"),
        )
        .showing_text(),
        Tool::new(
            "read-note",
            Reads,
            "Read a note or text file, and its Last-Modified. A long one is refused: get its `outline`, then a part.",
            rpc!(read_note),
            |_, reply| render::note(reply),
        )
        .showing_text(),
        Tool::new(
            "read-file",
            Reads,
            "Read an attachment (an image as such, others as base64), with its SHA-256 and Last-Modified.",
            |mut vault, request| async move { vault.read_file(request).await?.into_inner().try_collect().await },
            |_, chunks| render::file(chunks),
        )
        .showing_text(),
        Tool::new(
            "list-notes",
            Reads,
            "List notes, in subfolders too, with modification times.",
            rpc!(list_notes),
            |_, reply| {
                render::files(&reply, |file| format!("{}\t{}", one_line(&file.path), timestamp(file.mtime)), NO_NOTES)
            },
        )
        .refusing("extension", "It lists only notes; use list-files for other files."),
        Tool::new(
            "list-files",
            Reads,
            "List files of any kind, with times and sizes. `path` .trash lists what these tools deleted.",
            rpc!(list_files),
            |request, reply| {
                let if_empty = match request.extension.as_deref() {
                    None | Some("*") => "No files found".to_owned(),
                    Some(extension) => format!("No files with extension \"{extension}\" found"),
                };
                render::files(
                    &reply,
                    |it| format!("{}\t{}\t{}", one_line(&it.path), timestamp(it.mtime), it.size),
                    &if_empty,
                )
            },
        ),
        Tool::new(
            "new-notes",
            Reads,
            "List notes whose files appeared on the server since a date.",
            rpc!(new_notes),
            |_, reply| render::names(&reply, NO_NOTES),
        )
        .titled("Recently created notes"),
        Tool::new("changed-notes", Reads, "List notes modified since a date.", rpc!(changed_notes), |_, reply| {
            render::names(&reply, NO_NOTES)
        })
        .titled("Recently changed notes"),
        Tool::new(
            "list-tags",
            Reads,
            "List the tags in use. Look here before you invent one.",
            rpc!(list_tags),
            |_, reply| render::names(&reply, "No tags found"),
        ),
        Tool::new(
            "search-tags",
            Reads,
            "List notes with all these tags. `trip` also finds #trip/2024.",
            rpc!(search_tags),
            |_, reply| render::names(&reply, NO_NOTES),
        ),
        Tool::new(
            "find-backlinks",
            Reads,
            "List the notes and canvases that link to or embed a file, even a missing one.",
            rpc!(find_backlinks),
            |_, reply| render::names(&reply, "No backlinks found"),
        ),
        Tool::new(
            "resolve-wikilink",
            Reads,
            "Find the paths that a [[wikilink]] may name. For aliases, use search-notes.",
            rpc!(resolve_wikilink),
            |request, reply| render::names(&reply, &format!("No file resolves wikilink target: {}", request.target)),
        ),
        Tool::new(
            "query-graph",
            Reads,
            "Ask the vault's graphify graph, if one was built, what connects to a note or concept.",
            rpc!(query_graph),
            |_, reply| render::text(reply.text),
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Echo {
    /// Any text.
    text: String,
}

/// The one tool of `--smoke`.
pub fn echo() -> Tool {
    let description = "Return the text that you send. It shows that the connection works; no vault is attached.";
    Tool::custom("echo", Reads, description, |_, echo: Echo| async { Ok(render::text(echo.text)) }).without_vault()
}
