//! The tools that change nothing.

use futures_util::TryStreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use vaultgate_proto::Match;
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
            "Find notes about a topic, best first. Start here when you do not know a note's path. It searches names, \
             aliases, headings, tags, properties and text, ignoring case, accents and English word endings, and allows \
             for typos if nothing matches. Each hit is a path and its modification time, then passages as \
             `line [heading > subheading]: text`. If nothing is found, use fewer words or OR.",
            rpc!(search_notes),
            |_, reply| render::hits(&reply),
        ),
        Tool::new(
            "search-vault",
            Reads,
            "Find every line in the notes that holds an exact text, ignoring case, like grep. It also matches inside \
             words, code and frontmatter. Returns `path:line: text`, sorted by path. To look for a topic, use \
             search-notes.",
            rpc!(search_vault),
            |_, reply| {
                let line = |Match { path, line }: &Match| match line {
                    Some(line) => format!("{}:{}: {}", one_line(path), line.number, line.text),
                    None => one_line(path).into_owned(),
                };
                render::list(reply.matches.iter().map(line), reply.next_offset, "No results found")
            },
        ),
        Tool::new(
            "read-note",
            Reads,
            "Read a note's Markdown, or any other text file. Returns the text, then a Last-Modified value that you can \
             pass to a write as expectedMtime. A long note is refused, never cut: ask for its `outline` and then one \
             `heading`, or for a range of lines.",
            rpc!(read_note),
            |_, reply| render::note(reply),
        ),
        Tool::new(
            "read-file",
            Reads,
            "Read an attachment. A PNG, JPEG, GIF or WebP comes as an image; anything else, such as a PDF, as a base64 \
             resource, which some clients cannot show you. Also gives its size, SHA-256 and Last-Modified. For text, \
             use read-note.",
            |mut vault, request| async move { vault.read_file(request).await?.into_inner().try_collect().await },
            |_, chunks| render::file(chunks),
        ),
        Tool::new(
            "list-notes",
            Reads,
            "List the notes (.md) in the vault, or in a folder and its subfolders: a path and its modification time \
             per line, sorted by path. In a large vault, narrow it with `path` or search instead.",
            rpc!(list_notes),
            |_, reply| {
                render::files(&reply, |file| format!("{}\t{}", one_line(&file.path), timestamp(file.mtime)), NO_NOTES)
            },
        )
        .refusing("extension", "It lists only notes; use list-files for other files."),
        Tool::new(
            "list-files",
            Reads,
            "List files of every kind (notes, images, PDFs, canvases) in the vault, or in a folder and its subfolders: \
             path, modification time and size in bytes per line, sorted by path. With `path` set to `.trash` it \
             lists the files that these tools deleted or replaced, and where each was.",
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
            "List the paths of notes created since a date, by default in the last 7 days. It goes by when the file \
             appeared on the server, not by a date property.",
            rpc!(new_notes),
            |_, reply| render::names(&reply, NO_NOTES),
        )
        .titled("Recently created notes"),
        Tool::new(
            "changed-notes",
            Reads,
            "List the paths of notes modified since a date, by default in the last 7 days.",
            rpc!(changed_notes),
            |_, reply| render::names(&reply, NO_NOTES),
        )
        .titled("Recently changed notes"),
        Tool::new(
            "list-tags",
            Reads,
            "List every tag in use, without `#`, from both the `tags` property and #tags in the text. Look here before \
             you invent a tag.",
            rpc!(list_tags),
            |_, reply| render::names(&reply, "No tags found"),
        ),
        Tool::new(
            "search-tags",
            Reads,
            "List the paths of notes that have all the given tags, in frontmatter or text, ignoring case. A tag \
             includes those nested in it: `trip` also finds #trip/2024.",
            rpc!(search_tags),
            |_, reply| render::names(&reply, NO_NOTES),
        ),
        Tool::new(
            "find-backlinks",
            Reads,
            "List the paths of notes and canvases that link to or embed a file, by wikilink, Markdown link or \
             property. If the file does not exist, it lists those with a broken link to it.",
            rpc!(find_backlinks),
            |_, reply| render::names(&reply, "No backlinks found"),
        ),
        Tool::new(
            "resolve-wikilink",
            Reads,
            "Find the path of the file that a [[wikilink]] names, so that you can read it. Several lines mean that \
             several files have that name. Aliases do not resolve: use search-notes for those.",
            rpc!(resolve_wikilink),
            |request, reply| render::names(&reply, &format!("No file resolves wikilink target: {}", request.target)),
        ),
        Tool::new(
            "query-graph",
            Reads,
            "Ask the vault's graphify knowledge graph what is connected to a note, heading or concept. It returns nearby \
             nodes with their files and the edges between them, but no note text. It works only if the vault's owner \
             has built a graph, and knows nothing newer than that build.",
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
