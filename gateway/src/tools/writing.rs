//! The tools that change a vault.

use rmcp::model::ContentBlock;
use vaultgate_proto::{Change, DeleteRequest, MoveRequest};

use super::render::{self, change};
use super::tool::Effect::{Adds, Alters, Appends, Edits};
use super::tool::{Tool, rpc};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "create-note",
            Adds,
            "Create a note and its folders. Never overwrites.",
            rpc!(create_note),
            |_, reply| change(format!("Created: {}", reply.path), &reply),
        ),
        Tool::new(
            "edit-note",
            Edits,
            "Add to a note, edit the section under `heading` (with its subsections; omit the heading from `content`), \
             or tick a task. `replace` overwrites it all: prefer patch-note.",
            rpc!(edit_note),
            |request, reply| change(format!("Edited ({}): {}", request.operation().name(), reply.path), &reply),
        ),
        Tool::new(
            "patch-note",
            Edits,
            "Replace exact text in a note, all or nothing. The best way to make small edits.",
            rpc!(patch_note),
            |_, reply| change(format!("Patched: {}", reply.path), &reply),
        )
        .showing_text(),
        Tool::new(
            "daily-note",
            Appends,
            "Read a day's note, or append to it. If missing, it is made from the vault's template.",
            rpc!(daily_note),
            |request, reply| {
                let verb = match (reply.created, &request.append) {
                    (true, _) => "Created",
                    (false, Some(_)) => "Appended to",
                    (false, None) => "Daily note",
                };
                let mut content = change(format!("{verb}: {}", reply.path), &reply);
                content.extend(reply.text.into_iter().flat_map(render::text));
                content
            },
        )
        .showing_text(),
        Tool::new(
            "move-note",
            Alters,
            "Rename, move or restore (from .trash) a note, and update links to it. Never overwrites.",
            rpc!(move_note),
            moved,
        ),
        Tool::new("move-file", Alters, "Like move-note, for an attachment. Give extensions.", rpc!(move_file), moved),
        Tool::new(
            "move-folder",
            Alters,
            "Like move-note, for a folder and all in it.",
            rpc!(move_folder),
            |_, reply| change(format!("Moved: {}", reply.text()), &reply),
        ),
        Tool::new(
            "delete-note",
            Alters,
            "Move a note to .trash. Links to it stay: check find-backlinks first.",
            rpc!(delete_note),
            deleted,
        ),
        Tool::new(
            "delete-file",
            Alters,
            "Like delete-note, for any one file. Give its extension.",
            rpc!(delete_file),
            deleted,
        ),
        Tool::new("create-folder", Adds, "Create an empty folder.", rpc!(create_folder), |_, reply| {
            change(format!("Created directory: {}", reply.path), &reply)
        }),
        Tool::new("add-tags", Adds, "Add tags to notes.", rpc!(add_tags), |_, reply| render::tag_change(&reply)),
        Tool::new(
            "remove-tags",
            Alters,
            "Remove whole tags from notes. Use location `both` for #tags in the text too.",
            rpc!(remove_tags),
            |_, reply| render::tag_change(&reply),
        ),
        Tool::new(
            "rename-tag",
            Edits,
            "Rename or merge a tag, and those nested in it, in every note.",
            rpc!(rename_tag),
            |request, reply| {
                let mut summary =
                    format!("Renamed tag '{}' → '{}' in {} note(s)", request.old_tag, request.new_tag, reply.changed);
                summary.extend(render::skipped(&reply.skipped).map(|skipped| format!("\n{skipped}")));
                change(summary, &reply)
            },
        ),
        Tool::new(
            "set-frontmatter-field",
            Alters,
            "Set one property of a note. For tags, use add-tags.",
            rpc!(set_frontmatter_field),
            |request, reply| change(format!("Set {} on {}", request.field, reply.path), &reply),
        ),
        Tool::new(
            "remove-frontmatter-field",
            Alters,
            "Remove one property of a note.",
            rpc!(remove_frontmatter_field),
            |request, reply| match reply.id {
                Some(_) => change(format!("Removed {} from {}", request.field, reply.path), &reply),
                None => render::text("No changes needed"),
            },
        ),
    ]
}

fn moved(_: &MoveRequest, reply: Change) -> Vec<ContentBlock> {
    change(format!("Moved: {} → {}", reply.path, reply.files.first().map_or("", |file| &file.path)), &reply)
}

fn deleted(request: &DeleteRequest, reply: Change) -> Vec<ContentBlock> {
    change(format!("{}: {}", if request.permanent() { "Deleted" } else { "Moved to trash" }, reply.path), &reply)
}
