//! The tools that change a vault.

use rmcp::model::ContentBlock;
use vaultgate_proto::{Change, DeleteRequest, MoveRequest};

use super::render::{self, change};
use super::tool::Effect::{Adds, Alters, Edits};
use super::tool::{Tool, rpc};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "create-note",
            Adds,
            "Create a note, and any missing folders. It never overwrites: to change an existing note, use edit-note. \
             A name cannot hold # ^ [ ] | \\ : * ? \" < >.",
            rpc!(create_note),
            |_, reply| change(format!("Created: {}", reply.path), &reply),
        ),
        Tool::new(
            "edit-note",
            Edits,
            "Change an existing note. `append` adds `content` at the end and `prepend` below the frontmatter, each on a \
             line of its own. `append-section`, `prepend-section` and `replace-section` put `content` under `heading`; \
             do not repeat the heading in it. `delete-section` removes the heading too. A section includes its \
             subsections. `toggle-checkbox` ticks or unticks the task `taskText`. `replace` overwrites the whole note, \
             frontmatter included: use it last, and with expectedMtime.",
            rpc!(edit_note),
            |request, reply| change(format!("Edited ({}): {}", request.operation().name(), reply.path), &reply),
        ),
        Tool::new(
            "move-note",
            Alters,
            "Rename or move a note, and update every link to it in notes and canvases. It never overwrites. Give the \
             whole new path: a bare new name puts the note in the vault's root. It also restores a note from .trash.",
            rpc!(move_note),
            moved,
        ),
        Tool::new(
            "move-file",
            Alters,
            "Rename or move an attachment, such as an image or a PDF, and update every link and embed. It never \
             overwrites. Give the whole new path, with the extension. It also restores a file from .trash.",
            rpc!(move_file),
            moved,
        ),
        Tool::new(
            "delete-note",
            Alters,
            "Move a note to the vault's .trash folder. Links to it are left as they are, so check find-backlinks first.",
            rpc!(delete_note),
            deleted,
        ),
        Tool::new(
            "delete-file",
            Alters,
            "Move one file of any kind to the vault's .trash folder; give its extension. Links and embeds are left as \
             they are, so check find-backlinks first. It does not delete folders.",
            rpc!(delete_file),
            deleted,
        ),
        Tool::new(
            "create-folder",
            Adds,
            "Create an empty folder, and any missing ones above it. Creating or moving a note does this by itself.",
            rpc!(create_folder),
            |_, reply| change(format!("Created directory: {}", reply.path), &reply),
        ),
        Tool::new(
            "add-tags",
            Adds,
            "Add tags to one or more notes: to the `tags` property, or as a last line of #tags. A tag that is there \
             already is not doubled. A note that cannot be edited is listed as skipped, with the reason.",
            rpc!(add_tags),
            |_, reply| render::tag_change(&reply),
        ),
        Tool::new(
            "remove-tags",
            Alters,
            "Remove tags from one or more notes. It matches whole tags in any case, so `trip` leaves #trip/2024. By \
             default it looks only in the frontmatter: use location `both` to remove #tags from the text too.",
            rpc!(remove_tags),
            |_, reply| render::tag_change(&reply),
        ),
        Tool::new(
            "rename-tag",
            Edits,
            "Rename a tag in every note of the vault, in frontmatter and text, with the tags nested in it: renaming \
             `trip` to `travel` turns #trip/2024 into #travel/2024. If the new tag exists, the two merge.",
            rpc!(rename_tag),
            |request, reply| {
                change(
                    format!("Renamed tag '{}' → '{}' in {} note(s)", request.old_tag, request.new_tag, reply.changed),
                    &reply,
                )
            },
        ),
        Tool::new(
            "set-frontmatter-field",
            Alters,
            "Set one property in a note's YAML frontmatter, replacing any old value and creating the frontmatter if \
             there is none. The rest of the note is untouched. For tags, use add-tags.",
            rpc!(set_frontmatter_field),
            |request, reply| change(format!("Set {} on {}", request.field, reply.path), &reply),
        ),
        Tool::new(
            "remove-frontmatter-field",
            Alters,
            "Remove one property and its whole value from a note's YAML frontmatter. For tags, use remove-tags.",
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
