//! The tools that are about the connection, not about a vault.

use rmcp::model::ContentBlock;
use vaultgate_proto::{ListVaultsRequest, Result, Role};
use vaultgate_runtime::text::one_line;

use super::render;
use super::tool::{Call, Effect, Tool};
use crate::VERSION;

/// Each is named for the tool that it helps, and lives in `deploy/plugin/skills`.
const SKILLS: [(&str, &str); 3] = [
    ("read-file", "Checks that your client can show you an attachment before you ask for it."),
    ("upload-file", "Sends a file from your disk to the vault, and verifies what arrived."),
    ("replace-file", "Swaps a file in the vault for a new version, and verifies the swap."),
];

const ADVICE: &str = "\
A skill is current if its metadata.version is this server's version. Tell the user of one that is missing or older \
only when their task needs it.

Which client are you in?
- With a shell and plugins (Claude Code): the user runs `/plugin marketplace add <their clone of vaultgate>` and \
`/plugin install vaultgate@vaultgate`.
- With a shell and a skills folder (an editor or another agent): the user copies the folders in deploy/plugin/skills there.
- In a chat app with a code sandbox: the user zips one of those folders and uploads it as a skill. The sandbox must be \
allowed to reach this server.
- With no shell: upload-file and replace-file cannot work. Use fetch-file, or create-file for something small.

Every tool works without the skills. To upload, get the size with `wc -c` and the hash with `sha256sum`, call the tool, \
and run the curl command that it returns. If read-file gives you a name and a hash but no content, your client dropped \
the file: say so, and do not guess at it.";

pub fn tools() -> [Tool; 3] {
    [
        Tool::custom(
            "list-vaults",
            Effect::Reads,
            "List your Obsidian vaults. If there are several, other tools need `vault`.",
            list_vaults,
        ),
        Tool::custom(
            "get-setup-status",
            Effect::Reads,
            "Give the server's version and its optional skills. Call it before your first upload.",
            status,
        ),
        Tool::custom("whoami", Effect::Reads, "Give your user, role, client, and access to each vault.", whoami),
    ]
    .map(Tool::without_vault)
}

async fn list_vaults(Call { shared, caller, .. }: Call, _: ListVaultsRequest) -> Result<Vec<ContentBlock>> {
    let names = shared.vaults.vaults(&caller).await?.into_iter().map(|vault| format!("  - {}", vault.name));
    Ok(render::list(["Available vaults:".to_owned()].into_iter().chain(names), None, ""))
}

async fn whoami(Call { shared, caller, .. }: Call, _: ListVaultsRequest) -> Result<Vec<ContentBlock>> {
    let vaults = shared.vaults.vaults(&caller).await?;
    let named = |name: &str, otherwise: &str| one_line(if name.is_empty() { otherwise } else { name }).into_owned();
    let facts = [
        format!("User: {}", named(&caller.user, "anyone (this server has no sign-in)")),
        format!("Role: {}", if caller.role() == Role::Full { "full" } else { "read-only" }),
        format!("Client: {}", named(&caller.client, "unnamed")),
        format!("Vaults: {}", vaults.len()),
    ];
    let vaults =
        vaults.iter().map(|vault| format!("  - {} ({})", vault.name, if vault.writable { "write" } else { "read" }));
    Ok(render::list(facts.into_iter().chain(vaults), None, ""))
}

async fn status(_: Call, _: ListVaultsRequest) -> Result<Vec<ContentBlock>> {
    let skills = SKILLS.map(|(name, purpose)| format!("- skill {name}: {purpose} Helps: {name}.\n")).concat();
    Ok(render::text(format!("vaultgate {VERSION}.\n{skills}\n{ADVICE}")))
}
